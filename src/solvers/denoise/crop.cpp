// The text that names a region.
#include <algorithm>
#include <cctype>
#include <charconv>

#include "solvers/common.hpp"
#include "solvers/denoise/job.hpp"

namespace inspan::solvers {
namespace {

/// "3:9", ":9", "3:" or "3". As in NumPy, the end is not included, and a negative place counts back from it.
bool set_range(Region& region, std::size_t axis, std::string_view text, std::int64_t extent) {
  const auto place = [&](std::string_view number, std::int64_t otherwise) -> std::int64_t {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
    if (error != std::errc() || end != number.data() + number.size()) return number.empty() ? otherwise : -1;
    return std::min(value < 0 ? value + extent : value, extent);
  };
  const std::size_t colon = text.find(':');
  const std::int64_t first = place(text.substr(0, colon), colon == std::string_view::npos ? -1 : 0);
  const std::int64_t end = colon == std::string_view::npos ? first + 1 : place(text.substr(colon + 1), extent);
  if (first < 0 || first >= end || end > extent) return false;
  region.first[axis] = first;
  region.shape[axis] = end - first;
  return true;
}

}  // namespace

Region parse_crop(const ImageInfo& info, std::string_view crop) {
  Region region = Region::all_of(info.shape);
  if (crop.empty()) return region;
  std::string text(crop), letters = info.axes, used;
  std::erase(text, ' ');
  const bool named = text.find('=') != std::string::npos;
  std::erase_if(letters, [&](char axis) { return axis == 'c' || (axis == 't' && !named); });
  bool valid = named || std::ranges::count(text, ',') + 1 == std::ssize(letters);
  for (std::size_t at = 0, end = 0; valid && at <= text.size(); at = end + 1) {
    end = std::min(text.find(',', at), text.size());
    const std::string part = text.substr(at, end - at);
    const char axis = !named                ? letters[used.size()]
                      : part.find('=') == 1 ? static_cast<char>(std::tolower(part[0]))
                                            : '?';
    valid = letters.find(axis) != std::string::npos && used.find(axis) == std::string::npos &&
            set_range(region, info.axes.find(axis), part.substr(named ? 2 : 0), info.extent(axis));
    used += axis;
  }
  if (valid) return region;
  throw InputError(
      fmt::format("denoise: the crop '{}' is no region of {}; give a range such as 0:64 for each axis of space, or "
                  "name some, as in y=0:64",
                  crop, to_string(info)));
}

}  // namespace inspan::solvers
