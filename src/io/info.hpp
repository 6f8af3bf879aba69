#pragma once

#include "inspan/image.hpp"

// What the formats share in reading and writing an ImageInfo.
namespace inspan::io {

/// The place of z, y or x in a Calibration's arrays.
constexpr int place_of(char axis) { return 'z' - axis; }

/// "zyx", "yx" or "x"
std::string space_axes(std::size_t rank);

/// Puts an axis before the others, unless its extent is 1.
void stack(ImageInfo& info, char axis, std::int64_t extent);

/// The axes whose extent is over 1, and y and x.
std::string essential_axes(const ImageInfo& info);
/// Whether they are some of these, in this order.
bool axes_follow(const ImageInfo& info, std::string_view order);

/// Why a format that holds one grey or RGB picture of these types cannot hold the image, or nothing.
std::string picture_objection(const ImageInfo& info, std::string_view format, std::initializer_list<Sample> samples);

/// "µm" for "um", "micron" and so on. Nothing for "pixel". A unit that it does not know stays as it is.
std::string usual_unit(std::string_view unit);
/// 0 if the unit is not known.
double seconds_in(std::string_view unit);

/// A length from a file: 0, which is unknown, unless it is positive and finite.
double known(double length);
/// The image's own, or else what its spacing comes to. Zeros if either of y and x is not known.
std::array<double, 3> printed_density(const Calibration& calibration);
/// With the origin at the crop's first cell, and the unknown spacings filled in.
Calibration placed(const ImageInfo& info);

const Tag* find_tag(const ImageInfo& info, std::string_view format, std::string_view name);
inline std::string_view text_of(const Tag& tag) {
  return {reinterpret_cast<const char*>(tag.bytes.data()), tag.bytes.size()};
}
void add_tag(ImageInfo& info, std::string_view format, std::string_view name, std::string_view bytes);

}  // namespace inspan::io
