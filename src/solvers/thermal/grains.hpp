#pragma once

#include "solvers/thermal/mesh.hpp"
#include "solvers/thermal/network.hpp"

namespace inspan::thermal {

/// The separate pieces of a part that conduct far better than what surrounds them. Merged cells would join them into a
/// conductor that is not there. So multigrid gets a network in which each conducts only a little better, and its input
/// and output are evened out within each grain to make up for that. This works on the host.
class Grains {
 public:
  Grains(const Mesh& mesh, const Network& network);

  std::size_t size() const { return grains_.size(); }

  /// Scales the conductances within each grain, in a float32 network, by the square of its softness.
  void soften(Network& network) const;
  /// Scales what each cell differs from its grain's mean by the softness.
  void even_out(Array<float> array) const;

 private:
  /// Cells that follow one another along x.
  struct Row {
    std::int64_t first, end;
    std::int64_t grain;
  };
  struct Grain {
    double outward = 0, inward = 0, leak = 0;  ///< Sums of conductances.
    Cell lo{}, hi{};
    double cells = 0, softness = 1;

    /// By a boundary, so that its mean is as stiff as the rest of it.
    bool is_held() const { return leak > outward; }
  };

  void find_rows();
  void weigh(const Network& network);

  const Mesh& mesh_;
  std::vector<Row> rows_;
  std::vector<Grain> grains_;
};

}  // namespace inspan::thermal
