#pragma once

#include "io/tiff/tags.hpp"

// The descriptions that arrange a TIFF's pages into a stack.
//
// A reading function gets the info of one picture, and adds the stack's axes and calibration to it.
// A writing function gets the whole image, and the letters of the axes that count pages.
namespace inspan::io::tiff {

bool is_imagej(std::string_view description);
/// Returns the number of images that it claims, which may be more than the file has directories.
std::int64_t read_imagej(std::string_view description, const Habits& habits, std::int64_t pages, ImageInfo& info);
/// Changes the description that was read, if that was ImageJ's. Puts a description of the image into its tags.
std::string write_imagej(ImageInfo& info, std::string_view page_axes, std::int64_t pages, bool big_endian);

/// tifffile's JSON. It adds nothing if that does not fit the pages.
void read_shaped(std::string_view description, std::int64_t pages, ImageInfo& info);

/// Consecutive planes of an OME image, in consecutive directories.
struct PlaneRun {
  std::string file;  ///< Empty for the one that was opened.
  std::int64_t first_plane = 0;
  std::int64_t first_directory = 0;
  std::int64_t count = 0;
};

struct OmeLayout {
  std::vector<PlaneRun> runs;  ///< None if the description is elsewhere.
  std::string remark;
};

bool is_ome(std::string_view description);
OmeLayout read_ome(std::string_view description, std::int64_t pages, ImageInfo& info);
/// Changes the description that was read, if that was OME's.
std::string write_ome(const ImageInfo& info, std::string_view page_axes, std::int64_t pages, bool big_endian);
/// Nothing if OME has no such type.
std::string_view ome_type(Sample sample);

/// Pages about which nothing is said.
void stack_unnamed(ImageInfo& info, std::int64_t pages);

}  // namespace inspan::io::tiff
