#pragma once

#include "inspan/image_store.hpp"

namespace inspan::solvers {

/// Which of an image's cells are to be denoised.
class Mask {
 public:
  /// Throws InputError unless the store's shape fits the image.
  Mask(ImageStore given, const ImageInfo& image);

  /// Once the store can be read anywhere: 1 or 0 for each cell of a region of the grid.
  std::vector<std::uint8_t> inside(std::int64_t frame, const Region& cells) const;

  ImageStore store;

 private:
  /// For each of the store's axes, its place among the frames and the grid's axes, or -1.
  std::vector<int> places_;
  /// A cell of a colour picture is inside unless it is black.
  std::int64_t channels_ = 1, colours_ = 1;
};

}  // namespace inspan::solvers
