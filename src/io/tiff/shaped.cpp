// The description that tifffile writes: {"shape": [5, 2, 512, 512], "axes": "ZCYX"}.
#include <nlohmann/json.hpp>

#include "io/info.hpp"
#include "io/text.hpp"
#include "io/tiff/descriptions.hpp"

namespace inspan::io::tiff {

void read_shaped(std::string_view description, std::int64_t pages, ImageInfo& info) {
  using Json = nlohmann::json;
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) { return depth < 3; };
  const Json json = description.starts_with('{') ? Json::parse(description, shallow, false) : Json();
  if (!json.is_object() || !json.contains("shape") || !json["shape"].is_array()) return;
  if (json.size() == 1 + json.count("axes")) info.description.clear();
  const std::string letters =
      json.contains("axes") && json["axes"].is_string() ? lower_case(json["axes"].get<std::string>()) : "";

  std::vector<std::pair<char, std::int64_t>> axes;
  double count = 1;
  const auto picture_cells = static_cast<double>(cell_count(info.shape));
  for (std::size_t a = json["shape"].size(); a-- > 0;) {
    const Json& extent = json["shape"][a];
    if (!extent.is_number_unsigned() || extent == 0 || extent > INT32_MAX) return;
    if (count > picture_cells || count * extent.get<double>() > picture_cells) {
      if (axes.empty() && count != picture_cells) return;
      if (extent != 1) axes.emplace_back(letters.size() == json["shape"].size() ? letters[a] : '?', extent);
    }
    count *= extent.get<double>();
  }
  if (count != picture_cells * static_cast<double>(pages)) return;
  // Unless it is said otherwise, three or four slices are written as the planes of one colour picture.
  if (pages == 1 && info.axes == "cyx" && (letters == "zyx" || letters == "tyx"))
    info.axes = letters, info.alpha = false;

  ImageInfo named = info;
  for (const auto& [letter, extent] : axes) {
    const bool is_last = &extent == &axes.back().second;
    const bool is_stated = letter == 'z' || letter == 't' || letter == 'c';
    const char axis = is_stated ? letter : is_last && named.frames() == 1 ? 't' : 'c';
    if (named.axes.find(axis) != std::string::npos) return;
    stack(named, axis, extent);
    named.pages_unnamed = named.pages_unnamed || !is_stated;
  }
  info = std::move(named);
}

}  // namespace inspan::io::tiff
