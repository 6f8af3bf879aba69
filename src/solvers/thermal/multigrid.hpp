#pragma once

#include "solvers/thermal/coarsening.hpp"
#include "solvers/thermal/elimination.hpp"
#include "solvers/thermal/grains.hpp"
#include "solvers/thermal/kernels.hpp"

namespace inspan::thermal {

/// An approximate, symmetric inverse of a network, in float32: one V-cycle.
class Multigrid {
 public:
  /// It merges the same cells as `like` does, if that is given. With grains it serves only a shift of 0.
  Multigrid(Runner& run, const Network& network, const Multigrid* like, std::shared_ptr<const Grains> grains);

  const Array<float>& input() const { return levels_[0].r; }
  /// The answer, times unit().
  const Array<float>& output() const { return levels_[0].out; }
  /// Conductances are counted in this, so that they fit float32 at any scale.
  double unit() const { return unit_; }
  bool has_grains() const { return grains_ != nullptr; }

  /// Returns the sum of input * output, and about the largest |output|. It may change the input.
  std::vector<double> cycle(Runner& run, double shift);

 private:
  struct Level {
    Network network;
    Array<float> r{network.layout.shape()}, z{network.layout.shape()}, out{network.layout.shape()};
    std::array<Pairing, 3> pairs{};
    std::vector<Indices> children{};  ///< For the next level to read this one.
    Indices parents{};
  };

  static void link(Level& level);
  std::vector<double> cycle(Runner& run, std::size_t depth, double shift);

  std::shared_ptr<const Grains> grains_;
  double unit_ = 0;
  double capacity_unit_ = 1;
  std::vector<Level> levels_;
  std::optional<Elimination> coarsest_;
  double coarsest_shift_ = 0;
};

}  // namespace inspan::thermal
