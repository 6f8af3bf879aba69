#pragma once

#include <optional>

#include "inspan/image_store.hpp"
#include "inspan/output_file.hpp"

namespace inspan {

/// An image's file, of which each rank writes its own parts, on a file system that all share. It appears whole or not
/// at all. A .npy file is written in place. Another format is put together beside it, and the first rank encodes that.
class SharedWriter {
 public:
  /// All ranks call it. Throws InputError if one cannot reach the file.
  SharedWriter(Ranks ranks, std::filesystem::path path, ImageInfo info);

  /// Samples in C order, from a byte of the image on.
  void write(std::int64_t offset, std::span<const std::byte> samples);
  /// Copies a region of an image to the samples from `first` on.
  void write(const Shape& first, const Image& from, const Region& region);
  /// All ranks call it, once they have written every sample between them.
  void commit();

 private:
  Ranks ranks_;
  std::filesystem::path path_;
  ImageInfo info_;
  std::int64_t header_bytes_ = 0;
  std::optional<OutputFile> file_;
};

}  // namespace inspan
