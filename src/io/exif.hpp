#pragma once

#include "inspan/image.hpp"

// A camera's record, as JPEG and PNG both carry it. Only its orientation is read.
namespace inspan::io {

void read_exif(std::string_view record, ImageInfo& info);
/// The record that was read, or else one with the orientation alone, or nothing if the picture is upright.
std::string exif_of(const ImageInfo& info);

}  // namespace inspan::io
