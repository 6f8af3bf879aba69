#pragma once

#include "io/tiff/page.hpp"

// The first directory's tags, apart from those that say how the samples are stored.
namespace inspan::io::tiff {

/// What an output takes over from a TIFF that was read.
struct Habits {
  std::uint16_t compression = COMPRESSION_NONE;
  std::uint16_t predictor = PREDICTOR_NONE;
  std::uint16_t photometric = UINT16_MAX;
  std::uint16_t samples = 0;
  std::uint16_t alpha_kind = EXTRASAMPLE_UNASSALPHA;
  std::uint16_t resolution_unit = RESUNIT_NONE;
  std::array<double, 2> resolution{};  ///< Along y and x.
  bool planar = false;
  /// ImageJ's own tags are in the file's byte order.
  bool big_endian = false;
};

/// Returns the habits, and gives the info the rest, with the spacing or the density that the resolution states.
Habits read_tags(const Handle& tiff, const Page& page, ImageInfo& info);

/// Once the info has its axes and calibration: keeps the description, and what it was true of.
void remember(ImageInfo& info, const Habits& habits, std::string_view description);
Habits habits_of(const ImageInfo& info);
std::string_view description_read(const ImageInfo& info);
/// Whether the description and the resolution that were read still hold.
bool is_as_read(const ImageInfo& info);

/// A tag's bytes in the host's order, or nothing.
std::string_view kept_tag(const ImageInfo& info, std::uint32_t tag);
void keep_tag(ImageInfo& info, std::uint32_t tag, TIFFDataType type, std::string_view bytes);
/// Those that were kept, and the colour profile. A crop leaves out those that give a position.
void write_tags(Handle& tiff, const ImageInfo& info);

inline constexpr std::uint32_t imagej_lengths_tag = 50838, imagej_blocks_tag = 50839;

}  // namespace inspan::io::tiff
