#pragma once

#include "io/format.hpp"

// A folder of slices is a stack along one more axis, in the numeric order of their names.
namespace inspan::io {

std::unique_ptr<Reader> open_folder(const Path& folder, const ReadOptions& options);

/// Whether the image came from a folder, and the path is one, ends with a slash or has no extension.
bool is_folder_output(const Path& path, const ImageInfo& info);
/// The slices keep their names.
std::vector<Path> slice_paths(const Path& folder, const ImageInfo& info);
/// Throws InputError if the slices cannot be written.
void require_slices(const Path& folder, const ImageInfo& info);
std::unique_ptr<Writer> create_folder(const Path& folder, const ImageInfo& info);

}  // namespace inspan::io
