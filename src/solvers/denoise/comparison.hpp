#pragma once

#include "solvers/denoise/denoiser.hpp"

namespace inspan::solvers {

/// Gathers the middle of the result as the tiles go by, if the job asks for a comparison, and draws it.
class Comparison {
 public:
  explicit Comparison(const Job& job);

  void take_before(const ImageStore& samples, const Tile& tile) { take(before_, samples, tile); }
  void take_after(const ImageStore& samples, const Tile& tile) { take(after_, samples, tile); }
  void write(const Denoiser& denoiser) const;

 private:
  void take(std::optional<ImageStore>& into, const ImageStore& samples, const Tile& tile) const;

  const Job& job_;
  Region region_;
  std::optional<ImageStore> before_, after_;
};

}  // namespace inspan::solvers
