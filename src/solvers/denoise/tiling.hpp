#pragma once

#include <optional>

#include "inspan/image_store.hpp"

// Cuts an image into overlapping boxes that fit in memory. A cell depends only on those within a model's reach, so
// the inner part of a box gets the bits that it would get in the whole image.
namespace inspan::solvers {

struct Tile {
  Region outer;  ///< What is read and computed.
  Region inner;  ///< What is kept.
};

struct TileNeeds {
  Region wanted;
  Shape reach;  ///< On each axis of space.
  bool colours_together = false;
  double bytes_per_cell = 0;  ///< Of a tile's grid, for all that the computing holds.
  double copies = 0;          ///< Of a tile's samples that are held at once.
  double memory_bytes = 0;
};

class Tiling {
 public:
  /// Nothing if the memory allows only tiles that are mostly margin.
  static std::optional<Tiling> choose(const ImageInfo& info, const TileNeeds& needs);

  std::int64_t count() const;
  /// In the order of the image's samples.
  Tile tile(std::int64_t number) const;
  /// The same for all tiles.
  const Shape& shape() const { return shape_; }
  double bytes() const { return bytes_; }

  /// Consecutive tiles, whose inner regions make one stretch of the result's samples.
  std::int64_t tiles_in_a_band() const;
  Region band(std::int64_t tile_number) const;

 private:
  struct Cut {
    std::int64_t outer_first, first, size;
  };

  Tiling(const ImageInfo& info, const TileNeeds& needs, Shape shape);
  std::size_t band_axis() const;

  Region wanted_;
  Shape shape_;
  double bytes_;
  std::vector<std::vector<Cut>> cuts_;
};

}  // namespace inspan::solvers
