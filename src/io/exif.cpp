#include "io/exif.hpp"

#include "io/info.hpp"

namespace inspan::io {

void read_exif(std::string_view record, ImageInfo& info) {
  if (find_tag(info, "Exif", "record") != nullptr) return;
  add_tag(info, "Exif", "record", record);
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= record.size(); ++i)
      value = value << 8 | static_cast<unsigned char>(record[at + (record.starts_with("MM") ? i : bytes - 1 - i)]);
    return value;
  };
  constexpr std::size_t orientation_tag = 274, entry_bytes = 12;
  const std::size_t directory = number(4, 4);
  for (std::size_t entry = 0; entry < number(directory, 2); ++entry) {
    const std::size_t at = directory + 2 + entry * entry_bytes, value = number(at + 8, 2);
    if (number(at, 2) == orientation_tag && value >= 1 && value <= 8)
      info.calibration.orientation = static_cast<int>(value);
  }
}

std::string exif_of(const ImageInfo& info) {
  using namespace std::string_literals;
  if (const Tag* tag = find_tag(info, "Exif", "record")) return std::string(text_of(*tag));
  if (info.calibration.orientation == 1) return {};
  return "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + static_cast<char>(info.calibration.orientation) +
         std::string(7, '\0');
}

}  // namespace inspan::io
