// Chains and trees, on which conjugate gradients would take a step for each node, are eliminated exactly first.
#include "solvers/circuit/network.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "inspan/workloads.hpp"

namespace inspan::circuit {
namespace {

class Elimination {
 public:
  explicit Elimination(Network network)
      : network_(std::move(network)), starts_(network_.leaks.size() + 1), degrees_(network_.leaks.size()) {
    for (const auto& [a, b, conductance] : network_.links) ++degrees_[a], ++degrees_[b];
    std::inclusive_scan(degrees_.begin(), degrees_.end(), starts_.begin() + 1);
    ends_.resize(starts_.back());
    std::vector<std::int64_t> next = starts_;
    for (const auto& [a, b, conductance] : network_.links) join(a, next[a]++, b, next[b]++, conductance);
    for (std::int32_t node = 0; node < std::ssize(degrees_); ++node) {
      for (std::vector pending{node}; !pending.empty();) {
        const std::int32_t last = pending.back();
        pending.pop_back();
        if (degrees_[last] >= 0 && degrees_[last] <= 2) eliminate(last, pending);
      }
    }
  }

  /// Each row is scaled to a diagonal of 1, so that strong links do not hide the residual of weak ones.
  std::vector<double> solve(Team& team, Report& report) const {
    std::vector<std::int32_t> kept, numbers(degrees_.size());
    std::vector<double> scales(degrees_.size()), volts(degrees_.size());
    std::int64_t entries = 0;
    for (std::int32_t node = 0; node < std::ssize(degrees_); ++node) {
      if (degrees_[node] < 0) continue;
      numbers[node] = static_cast<std::int32_t>(kept.size());
      kept.push_back(node);
      scales[node] = 1 / std::sqrt(std::ranges::fold_left(ends_of(node) | std::views::transform(&End::conductance),
                                                          network_.leaks[node], std::plus()));
      entries += degrees_[node] + 1;
    }
    SparseMatrix matrix{Array<std::int64_t>({std::ssize(kept) + 1}), Array<std::int32_t>({entries}),
                        Array<double>({entries}), std::ssize(kept)};
    Array<double> load({std::ssize(kept)});
    const std::span columns = matrix.indices.write();
    const std::span values = Array<double>(matrix.data).write();
    std::int64_t at = 0;
    for (const auto [node, offset, current] : std::views::zip(kept, matrix.indptr.write().subspan(1), load.write())) {
      columns[at] = numbers[node], values[at++] = 1;
      for (const End& end : ends_of(node)) {
        if (end.conductance > 0)
          columns[at] = numbers[end.other], values[at++] = -end.conductance * (scales[node] * scales[end.other]);
      }
      offset = at, current = network_.currents[node] * scales[node];
    }
    const Solved solved = inspan::solve(team, matrix, load, {.rtol = 1e-11});
    report = solved.report;
    report.parameters["unknowns"] = std::ssize(kept);
    for (const auto [node, scaled] : std::views::zip(kept, solved.x.read())) volts[node] = scaled * scales[node];
    for (const Gone& gone : gone_ | std::views::reverse)
      volts[gone.node] = (network_.currents[gone.node] + gone.ends[0].conductance * volts[gone.ends[0].other] +
                          gone.ends[1].conductance * volts[gone.ends[1].other]) /
                         gone.total;
    return volts;
  }

 private:
  /// A link as one of its nodes has it. One that is gone conducts nothing.
  struct End {
    std::int32_t other = 0;
    std::int64_t twin = -1;
    double conductance = 0;
  };
  struct Gone {
    std::int32_t node;
    std::array<End, 2> ends{};
    double total = 0;
  };

  std::span<const End> ends_of(std::int32_t node) const {
    return std::span(ends_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

  void join(std::int32_t a, std::int64_t at_a, std::int32_t b, std::int64_t at_b, double conductance) {
    ends_[at_a] = {b, at_b, conductance}, ends_[at_b] = {a, at_a, conductance};
  }

  /// Its neighbours share its leak and its current, and get a link to each other.
  void eliminate(std::int32_t node, std::vector<std::int32_t>& pending) {
    Gone& gone = gone_.emplace_back(node);
    std::ranges::copy_if(ends_of(node), gone.ends.begin(), [](const End& end) { return end.conductance > 0; });
    const auto [a, b] = gone.ends;
    gone.total = network_.leaks[node] + a.conductance + b.conductance;
    const double between = a.other != b.other ? a.conductance / gone.total * b.conductance : 0;
    for (const End& end : std::span(gone.ends).first(std::exchange(degrees_[node], -1))) {
      network_.leaks[end.other] += end.conductance / gone.total * network_.leaks[node];
      network_.currents[end.other] += end.conductance / gone.total * network_.currents[node];
      if (between == 0) ends_[end.twin] = {}, --degrees_[end.other], pending.push_back(end.other);
    }
    if (between > 0) join(a.other, a.twin, b.other, b.twin, between);
  }

  Network network_;
  std::vector<std::int64_t> starts_, degrees_;  ///< The latter is -1 for a node that is gone.
  std::vector<End> ends_;
  std::vector<Gone> gone_;
};

}  // namespace

std::vector<double> voltages_of(Team& team, Network network, Report& report) {
  return Elimination(std::move(network)).solve(team, report);
}

}  // namespace inspan::circuit
