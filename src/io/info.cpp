// An image's axes and calibration.
#include "io/info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "inspan/error.hpp"
#include "io/text.hpp"

namespace inspan {
namespace {

using io::place_of;

/// A last axis of 1, 3 or 4 after two or three others is grey, RGB or RGBA, as imaging libraries have it.
std::string suggested_axes(const Shape& shape) {
  const std::size_t rank = shape.size();
  if (rank == 3 || rank == 4) {
    if (shape.back() == 1 || shape.back() == 3) return io::space_axes(rank - 1) + 'c';
    if (shape.back() == 4) return io::space_axes(rank - 1) + 'a';
  }
  if (rank > max_rank) {
    throw InputError(fmt::format("nothing says what the axes of {} are; name them, as in axes '{}'", to_string(shape),
                                 rank == 4 ? "tzyx" : "tzyxc"));
  }
  return io::space_axes(rank);
}

/// In a file that names its axes, only those before a picture's own may be renamed.
void name_axes(ImageInfo& info, std::string axes) {
  if (axes.empty() && !info.axes.empty()) return;
  if (axes.empty()) axes = suggested_axes(info.shape);
  const bool alpha = axes.find('a') != std::string::npos;
  std::ranges::replace(axes, 'a', 'c');
  if (!info.axes.empty()) {
    const std::size_t picture = std::min(info.axes.find_first_of("yx"), info.axes.size());
    // A lone picture is a stack of one.
    const bool lone = picture == 0 && axes.size() == info.axes.size() + 1 && axes.ends_with(info.axes);
    if (lone) info.shape.insert(info.shape.begin(), 1);
    if (!lone && (axes.size() != info.axes.size() || !axes.ends_with(info.axes.substr(picture))))
      throw InputError(fmt::format("its axes are '{}', not '{}'", info.axes, axes));
  }
  info.alpha = alpha || (info.alpha && axes.find('c') != std::string::npos);
  info.axes = std::move(axes);
  info.pages_unnamed = false;
}

void set_spacing(ImageInfo& info, std::vector<double> spacing) {
  const std::size_t rank = info.grid().size();
  const std::string given = fmt::format("{}", fmt::join(spacing, ","));
  if (spacing.size() == 1) spacing.resize(rank, spacing[0]);
  if (spacing.size() != rank || !std::ranges::all_of(spacing, [](double h) { return h > 1e-100 && h < 1e100; })) {
    throw InputError(fmt::format("the spacing is {}; give a positive distance for each of the {} axes of space{}",
                                 given, rank,
                                 info.pages_unnamed ? ", or axes such as 'zyx' if the pages are depth" : ""));
  }
  auto next = spacing.begin();
  for (const char axis : info.axes) {
    if (is_space(axis)) info.calibration.spacing[place_of(axis)] = *next++;
  }
}

double look_up(const std::map<std::string, double, std::less<>>& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? 0 : found->second;
}

}  // namespace

std::int64_t ImageInfo::extent(char axis) const {
  const std::size_t place = axes.find(axis);
  return place < shape.size() ? shape[place] : 1;
}

Shape ImageInfo::grid() const {
  Shape extents;
  for (const char axis : axes) {
    if (is_space(axis)) extents.push_back(extent(axis));
  }
  return extents;
}

std::int64_t ImageInfo::frames() const { return extent('t'); }
std::int64_t ImageInfo::channels() const { return extent('c'); }
double ImageInfo::bytes() const { return static_cast<double>(cell_count(shape)) * size_of(sample); }

std::vector<double> ImageInfo::spacing() const {
  std::vector<double> lengths;
  double least = 0;
  for (const char axis : axes) {
    if (!is_space(axis)) continue;
    const double length = lengths.emplace_back(calibration.spacing[place_of(axis)]);
    if (length > 0 && (least == 0 || length < least)) least = length;
  }
  std::ranges::replace(lengths, 0.0, least > 0 ? least : 1);
  return lengths;
}

void ImageInfo::validate() const {
  if (shape.empty()) throw InputError("a single value with no axes is not an image");
  if (cell_count(shape) == 0) throw InputError(fmt::format("the shape {} holds no values", to_string(shape)));
  const auto is_valid = [&](char axis) {
    return (is_space(axis) || axis == 'c' || axis == 't') && std::ranges::count(axes, axis) == 1;
  };
  if (axes.size() != shape.size() || !std::ranges::all_of(axes, is_valid) || grid().empty()) {
    throw InputError(fmt::format(
        "the axes '{}' do not fit the shape {}; give each axis its own letter: z, y or x for space (at least one), "
        "c for channels, t for frames",
        axes, to_string(shape)));
  }
  if (alpha && channels() < 2) throw InputError("an image with alpha needs another channel too");
}

std::string to_string(const ImageInfo& info) {
  std::string text = fmt::format("{} {}", to_string(info.grid()), name_of(info.sample));
  if (info.frames() > 1) text += fmt::format(", {} {}", info.frames(), info.pages_unnamed ? "pages" : "frames");
  if (info.channels() > 1) text += fmt::format(", {} channel{}", info.colours(), info.colours() > 1 ? "s" : "");
  return fmt::format("{}{} (axes {})", text, info.alpha ? " and alpha" : "", info.axes);
}

std::string calibration_of(const ImageInfo& info) {
  const Calibration& stated = info.calibration;
  std::vector<std::string> lengths, parts;
  for (const char axis : info.axes) {
    const double length = is_space(axis) ? stated.spacing[place_of(axis)] : -1;
    if (length >= 0) lengths.push_back(length > 0 ? fmt::format("{:.6g}", length) : "unknown");
  }
  if (stated.has_spacing())
    parts.push_back(fmt::format("{}{}{}", fmt::join(lengths, " x "), stated.unit.empty() ? "" : " ", stated.unit));
  if (stated.frame_seconds > 0 && info.frames() > 1)
    parts.push_back(fmt::format("{:.6g} s between frames", stated.frame_seconds));
  if (stated.has_scaling())
    parts.push_back(fmt::format("value = {:.6g} * sample {:+.6g}", stated.slope, stated.intercept));
  return fmt::format("{}", fmt::join(parts, ", "));
}

ImageInfo amended(ImageInfo info, const ReadOptions& options) {
  name_axes(info, io::lower_case(options.axes));
  info.validate();
  if (!options.spacing.empty()) set_spacing(info, options.spacing);
  if (options.unit.empty()) return info;
  if (metres_in(options.unit) == 0)
    throw InputError(
        fmt::format("the unit is '{}'; give one of km, m, cm, mm, um, nm, angstrom, pm or inch", options.unit));
  if (!info.calibration.has_spacing()) throw InputError("a unit needs a spacing, and the image has none");
  // What stays of the old calibration keeps its size.
  Calibration& calibration = info.calibration;
  const double old_unit = options.spacing.empty() ? 0 : metres_in(calibration.unit) / metres_in(options.unit);
  for (int i = 0; i < 3 && old_unit > 0; ++i) {
    if (info.axes.find("zyx"[i]) == std::string::npos) calibration.spacing[i] *= old_unit;
    if (calibration.pose) calibration.pose->origin[i] *= old_unit;
  }
  calibration.unit = io::usual_unit(options.unit);
  return info;
}

ImageInfo array_info(Sample sample, const Shape& shape, std::string_view axes) {
  return amended({sample, shape}, {.axes = std::string(axes)});
}

namespace io {

std::string space_axes(std::size_t rank) { return std::string("zyx").substr(max_rank - rank); }

void stack(ImageInfo& info, char axis, std::int64_t extent) {
  if (extent == 1) return;
  info.axes.insert(info.axes.begin(), axis);
  info.shape.insert(info.shape.begin(), extent);
}

std::string essential_axes(const ImageInfo& info) {
  std::string axes = info.axes;
  std::erase_if(axes, [&](char axis) { return axis != 'y' && axis != 'x' && info.extent(axis) == 1; });
  return axes;
}

bool axes_follow(const ImageInfo& info, std::string_view order) {
  return std::ranges::all_of(essential_axes(info), [&](char axis) {
    const std::size_t place = order.find(axis);
    order.remove_prefix(std::min(place, order.size()));
    return place != std::string_view::npos;
  });
}

std::string picture_objection(const ImageInfo& info, std::string_view format, std::initializer_list<Sample> samples) {
  if (std::ranges::count(samples, info.sample) == 0) {
    std::vector<std::string_view> names;
    for (const Sample sample : samples) names.push_back(name_of(sample));
    return fmt::format("{} holds {}, not {}", format, fmt::join(names, " or "), name_of(info.sample));
  }
  const std::string axes = essential_axes(info);
  if ((axes == "yx" || axes == "yxc") && (info.colours() == 1 || info.colours() == 3 || info.tones == Tones::cmyk))
    return {};
  return fmt::format("{} holds one grey or RGB picture, not {}", format, to_string(info));
}

std::string usual_unit(std::string_view unit) {
  static const std::map<std::string, std::string, std::less<>> others{
      {"um", "µm"},      {"μm", "µm"},         {"\\u00b5m", "µm"},   {"\xb5m", "µm"},        {"micron", "µm"},
      {"microns", "µm"}, {"micrometer", "µm"}, {"micrometre", "µm"}, {"millimeter", "mm"},   {"nanometer", "nm"},
      {"meter", "m"},    {"angstrom", "Å"},    {"\\u00c5", "Å"},     {"in", "inch"},         {"inches", "inch"},
      {"pixel", ""},     {"pixels", ""},       {"px", ""},           {"reference frame", ""}};
  const auto found = others.find(lower_case(unit));
  return found == others.end() ? std::string(unit) : found->second;
}

double seconds_in(std::string_view unit) {
  static const std::map<std::string, double, std::less<>> times{
      {"h", 3600},  {"hour", 3600}, {"min", 60},  {"s", 1},     {"sec", 1},
      {"ms", 1e-3}, {"msec", 1e-3}, {"µs", 1e-6}, {"us", 1e-6}, {"ns", 1e-9}};
  return look_up(times, unit);
}

double known(double length) { return length > 1e-100 && length < 1e100 ? length : 0; }

std::array<double, 3> printed_density(const Calibration& calibration) {
  const auto [z, y, x] = calibration.spacing;
  const double inches = metres_in(calibration.unit) / metres_in("inch");
  if (y > 0 && x > 0 && inches > 0) return {0, 1 / (y * inches), 1 / (x * inches)};
  return calibration.dots_per_inch;
}

Calibration placed(const ImageInfo& info) {
  Calibration calibration = info.calibration;
  std::ranges::replace(calibration.spacing, 0.0, std::ranges::min(info.spacing()));
  for (int axis = 0; axis < 3 && calibration.pose; ++axis) {
    const double distance = static_cast<double>(calibration.first_cell[axis]) * calibration.spacing[axis];
    for (int i = 0; i < 3; ++i) calibration.pose->origin[i] += distance * calibration.pose->directions[axis][i];
  }
  calibration.first_cell = {};
  return calibration;
}

const Tag* find_tag(const ImageInfo& info, std::string_view format, std::string_view name) {
  const auto found =
      std::ranges::find_if(info.metadata, [&](const Tag& tag) { return tag.format == format && tag.name == name; });
  return found == info.metadata.end() ? nullptr : &*found;
}

void add_tag(ImageInfo& info, std::string_view format, std::string_view name, std::string_view bytes) {
  info.metadata.push_back({std::string(format), std::string(name), {bytes.begin(), bytes.end()}});
}

}  // namespace io

double metres_in(std::string_view unit) {
  static const std::map<std::string, double, std::less<>> lengths{{"km", 1e3},  {"m", 1},      {"cm", 1e-2},
                                                                  {"mm", 1e-3}, {"µm", 1e-6},  {"nm", 1e-9},
                                                                  {"Å", 1e-10}, {"pm", 1e-12}, {"inch", 0.0254}};
  return look_up(lengths, io::usual_unit(unit));
}

}  // namespace inspan
