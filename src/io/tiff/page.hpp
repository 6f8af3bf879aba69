#pragma once

#include "io/tiff/handle.hpp"

namespace inspan::io::tiff {

/// How one directory stores its picture.
struct Page {
  /// Of the handle's present directory.
  explicit Page(const Handle& tiff);

  /// What it decodes to: "yx", "yxc", or "cyx" if it is planar. Throws InputError if it cannot be decoded.
  ImageInfo picture() const;
  /// Throws InputError unless a file of this size could hold so many such pages.
  void require_plausible(const InputFile& file, std::int64_t pages) const;
  /// Whether its stored samples are those of `target`, in the same order.
  bool is_stored_as(const ImageInfo& target) const;
  std::int64_t band_bytes(const ImageInfo& target) const;

  /// Decodes bytes of `target`: a picture of the same size, which may order its channels in the other way or have
  /// wider samples. The handle is at this directory.
  void decode(Handle& tiff, const ImageInfo& target, std::int64_t offset, std::span<std::byte> samples) const;

  std::uint64_t directory;  ///< Its offset in the file.
  /// Where its samples lie, if they are bare and in one piece, or else -1.
  std::int64_t bare_offset = -1;
  std::uint32_t height, width;
  /// Of a strip or a tile. A band is a row of them.
  std::uint32_t unit_height, unit_width;
  std::uint16_t samples, bits, format, photometric, compression;
  bool planar, tiled, alpha = false;
  bool reduced;  ///< A thumbnail or a mask of another page.
  /// The palette only tints what are measurements, so it is not applied.
  bool tinted = false;
};

}  // namespace inspan::io::tiff
