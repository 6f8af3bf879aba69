// ImageJ's description, which is lines of key=value, and the text in its own tags.
#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "io/info.hpp"
#include "io/text.hpp"
#include "io/tiff/descriptions.hpp"

namespace inspan::io::tiff {
namespace {

constexpr std::array<std::pair<char, std::string_view>, 3> axis_keys{
    {{'c', "channels"}, {'z', "slices"}, {'t', "frames"}}};

class Keys {
 public:
  explicit Keys(std::string_view text) {
    while (!text.empty()) {
      if (const std::string_view line = take_line(text); !line.empty()) lines_.emplace_back(line);
    }
  }

  std::string_view text(std::string_view key) const {
    const auto line = std::ranges::find_if(lines_, std::bind_front(has_key, key));
    return line == lines_.end() ? "" : trimmed(std::string_view(*line).substr(key.size() + 1));
  }
  double number(std::string_view key, double otherwise = 0) const {
    const auto value = number_in<double>(text(key));
    return value && std::isfinite(*value) ? *value : otherwise;
  }
  std::int64_t count(std::string_view key) const { return std::max(number_in<std::int32_t>(text(key)).value_or(1), 1); }

  template <class Value>
  void set(std::string_view key, const Value& value, bool wanted = true) {
    std::erase_if(lines_, std::bind_front(has_key, key));
    if (wanted) lines_.push_back(fmt::format("{}={}", key, value));
  }
  std::string joined() const { return fmt::format("{}\n", fmt::join(lines_, "\n")); }

 private:
  static bool has_key(std::string_view key, std::string_view line) {
    return line.starts_with(key) && line.substr(key.size()).starts_with('=');
  }

  std::vector<std::string> lines_;
};

const char* wide_encoding(bool big_endian) { return big_endian ? "UTF-16BE" : "UTF-16LE"; }

/// The blocks follow a list of their kinds. If the image's info is among them, it is the first.
std::string info_block(const ImageInfo& info, bool big_endian) {
  const std::string_view lengths = kept_tag(info, imagej_lengths_tag), blocks = kept_tag(info, imagej_blocks_tag);
  std::array<std::uint32_t, 2> sizes{};
  if (lengths.size() < sizeof sizes || !blocks.starts_with(big_endian ? "IJIJinfo" : "JIJIofni")) return {};
  std::memcpy(sizes.data(), lengths.data(), sizeof sizes);
  return recoded(blocks.substr(std::min<std::size_t>(sizes[0], blocks.size()), sizes[1]), wide_encoding(big_endian),
                 "UTF-8");
}

void set_info_block(ImageInfo& info, bool big_endian) {
  using namespace std::string_literals;
  const std::string kinds = big_endian ? "IJIJinfo\0\0\0\1"s : "JIJIofni\1\0\0\0"s;
  const std::string text = recoded(info.description, "UTF-8", wide_encoding(big_endian));
  const std::array sizes{static_cast<std::uint32_t>(kinds.size()), static_cast<std::uint32_t>(text.size())};
  keep_tag(info, imagej_lengths_tag, TIFF_LONG, as_text(sizes.data(), sizeof sizes));
  keep_tag(info, imagej_blocks_tag, TIFF_BYTE, kinds + text);
}

void read_calibration(const Keys& keys, const Habits& habits, Calibration& calibration) {
  // ImageJ calls a length of no unit a pixel.
  const bool calibrated = !keys.text("unit").empty() || habits.resolution_unit == RESUNIT_NONE;
  const auto [down, across] = habits.resolution;
  if (calibrated && (!keys.text("unit").empty() || keys.number("spacing") != 0 || (down > 0 && down * across != 1))) {
    calibration.unit = usual_unit(keys.text("unit"));
    calibration.spacing = {0, down > 0 ? 1 / down : 1, across > 0 ? 1 / across : 1};
    calibration.dots_per_inch = {};
  }
  if (calibration.has_spacing()) calibration.spacing[0] = known(std::abs(keys.number("spacing")));
  for (const auto& [axis, key] : {std::pair{'z', "zunit"}, {'y', "yunit"}}) {
    const double own = metres_in(keys.text(key)), common = metres_in(calibration.unit);
    if (own > 0 && common > 0) calibration.spacing[place_of(axis)] *= own / common;
  }
  calibration.frame_seconds =
      known(keys.number("finterval") * (keys.text("tunit").empty() ? 1 : seconds_in(keys.text("tunit"))));
  if (keys.text("cf") == "0" && known(std::abs(keys.number("c1"))) > 0)
    calibration.intercept = keys.number("c0"), calibration.slope = keys.number("c1");
}

std::string written_unit(std::string unit) {
  std::erase_if(unit, [](char letter) { return letter == '\n' || letter == '\r'; });
  return unit == "µm" ? "micron" : unit == "Å" ? "\\u00C5" : unit.empty() ? "pixel" : unit;
}

void write_calibration(Keys& keys, const ImageInfo& info) {
  const Calibration& stated = info.calibration;
  keys.set("unit", written_unit(stated.unit), stated.has_spacing());
  for (const char* key : {"yunit", "zunit"}) keys.set(key, "", false);
  keys.set("spacing", stated.spacing[0], stated.spacing[0] > 0);
  if (stated.frame_seconds > 0) keys.set("finterval", stated.frame_seconds), keys.set("tunit", "", false);
  if (stated.has_scaling()) {
    keys.set("cf", 0), keys.set("c0", stated.intercept), keys.set("c1", stated.slope);
    if (keys.text("vunit").empty()) keys.set("vunit", "Gray Value");
  }
  for (const char axis : {'x', 'y', 'z'}) {
    const std::string key = fmt::format("{}origin", axis);
    if (const std::int64_t first = stated.first_cell[place_of(axis)]; first != 0)
      keys.set(key, keys.number(key) - static_cast<double>(first));
  }
}

}  // namespace

bool is_imagej(std::string_view description) {
  return description.starts_with("ImageJ=") || description.starts_with("SCIFIO=");
}

std::int64_t read_imagej(std::string_view description, const Habits& habits, std::int64_t pages, ImageInfo& info) {
  const Keys keys(description);
  read_calibration(keys, habits, info.calibration);
  info.description = info_block(info, habits.big_endian);
  // Some programs count a colour picture's samples as channels and as images.
  const std::int64_t samples = info.channels();
  const std::int64_t counted =
      samples > 1 && keys.count("channels") == samples && keys.count("images") != pages ? samples : 1;
  const std::int64_t claimed = keys.count("images") / counted,
                     images = pages == 1 ? std::max<std::int64_t>(claimed, 1) : pages;
  const auto extent = [&](char axis, std::string_view key) { return axis == 'c' && samples > 1 ? 1 : keys.count(key); };
  double named = 1;
  for (const auto& [axis, key] : axis_keys) named *= static_cast<double>(extent(axis, key));
  if (named != static_cast<double>(images)) {
    stack_unnamed(info, images);
  } else {
    for (const auto& [axis, key] : axis_keys) stack(info, axis, extent(axis, key));
  }
  return std::max(images, claimed);
}

std::string write_imagej(ImageInfo& info, std::string_view page_axes, std::int64_t pages, bool big_endian) {
  Keys keys(is_imagej(description_read(info)) ? description_read(info) : "ImageJ=1.54f");
  // ImageJ's tags have a label for each page.
  const bool other_pages = keys.count("images") != pages;
  keys.set("images", pages);
  for (const auto& [axis, key] : axis_keys) {
    const bool counts = page_axes.find(axis) != std::string_view::npos && !(axis == 't' && info.pages_unnamed);
    keys.set(key, info.extent(axis), counts);
  }
  keys.set("hyperstack", "true", page_axes.size() > 1);
  if (page_axes.find('c') != std::string_view::npos && keys.text("mode").empty()) keys.set("mode", "composite");
  write_calibration(keys, info);
  const bool has_blocks = !kept_tag(info, imagej_blocks_tag).empty();
  if (info.description != info_block(info, big_endian) || (has_blocks && other_pages)) set_info_block(info, big_endian);
  return keys.joined();
}

void stack_unnamed(ImageInfo& info, std::int64_t pages) {
  stack(info, 't', pages);
  info.pages_unnamed = pages > 1;
}

}  // namespace inspan::io::tiff
