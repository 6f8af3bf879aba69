#pragma once

#include "inspan/team.hpp"
#include "solvers/thermal/network.hpp"

namespace inspan::thermal {

/// Runs a job's kernels on its team, and adds up their reports.
class Runner {
 public:
  explicit Runner(Team& team) : team(team) {}

  /// Returns the reductions.
  std::vector<double> operator()(const Kernel& kernel, const std::vector<Argument>& arguments, std::int64_t steps = 1) {
    report += team.run(kernel, {.steps = steps}, arguments);
    return report.reductions;
  }
  /// For a kernel whose last arguments are a network's, with `shift` times its capacities added to its leaks.
  std::vector<double> operator()(const Kernel& kernel, std::vector<Argument> arguments, const Network& network,
                                 double shift, std::int64_t steps = 1) {
    arguments.append_range(network.conductances);
    arguments.emplace_back(network.leak);
    if (network.capacity) arguments.insert(arguments.end(), {*network.capacity, shift});
    return (*this)(kernel, arguments, steps);
  }

  Team& team;
  Report report;
};

// Each comment gives a kernel's arguments, with those that it writes first, and then its reductions. Those that end
// with a network are for ones like `form`, whose operator is A.
namespace kernels {

/// (z, rest; r; network): smooths A z = r from zero, and leaves rest = r - A z.
const Kernel& descend(const Network& form);
/// (out; z, r; network): smooths z further. The sum of r out, and the largest |out|.
const Kernel& ascend(const Network& form);
/// (coarse; each child as an Indexed): their sum.
const Kernel& restrict(int children);
/// (fine; coarse as an Indexed): adds it.
const Kernel& prolong();

/// (array): the largest cell.
const Kernel& largest(Type type);
/// (out32; array; scale): their product.
const Kernel& narrow(Type type);
/// (sums32; conductances): the sum of each cell's.
const Kernel& links(int rank);
/// (flaw; as Indexed: the sums of links here and in the next cell, and the link between them): Notay's measure of the
/// pair (2010), at most `worst_flaw`. It is 1 for a chain of cells, the rank for even cubes, and 0 for no pair.
const Kernel& flaw();
inline constexpr float worst_flaw = 64;
/// (link, leak; as Indexed: the links before, within and after a merged cell and within the next; its two leaks;
/// whether it is a pair, and whether the next is): a coarse cell's, along the axis of merging.
const Kernel& merge();

/// (r, r32; x, load, base if there are capacities; scale; network): r = load + shift C base - A x, and r32 = scale r.
/// The sums of r², of (r + the conduction out)², of (x * diagonal)², of r, and of the leaks.
const Kernel& residual(const Network& form);
/// (p32, q; z32; beta; network): p = z + beta p, and q = A p. The sum of p q.
const Kernel& direct(const Network& form);
/// (x, r, r32; p32, q; alpha, scale): x += alpha p, r -= alpha q, r32 = scale r. The sum of r32².
const Kernel& advance(Type type);

/// (out; offset, then each array and its weight): their sum. With `itself`, out is the first array, and is given once.
const Kernel& combine(Type type, int arrays, bool itself = false);
/// (x, load, leak): the sum of load - leak x.
const Kernel& inflow(Type type);
/// (a, b, capacity): the largest |a - b| in the solid.
const Kernel& distance(Type type);
/// (r32; each of three arrays and its weight; capacity): their sum times the capacity.
const Kernel& weigh(Type type);

/// (rate; x, load, 1 / C; network without capacities): rate = (load - A x) / C. The largest (2 diagonal - leak) / C,
/// and the sum of load - leak x.
const Kernel& rate(const Network& form);
/// (d, older, mean; rate, 1 / C, drift if it drifts; mu, nu, own, first, later, share, keep; network without
/// capacities): a stage of Runge-Kutta-Legendre, with d the change since the step's start and drift that of the load
/// over the step.
const Kernel& stage(const Network& form, bool drifts);
/// (d, mean, rate at the start, rate at the end, leak; dt): the largest error of the step, and the sum of
/// leak mean.
const Kernel& judge(Type type);

}  // namespace kernels

/// The sum of `offset` and some arrays times their weights. The first may be `out`.
void combine(Runner& run, const AnyArray& out, const std::vector<std::pair<AnyArray, double>>& terms,
             double offset = 0);

}  // namespace inspan::thermal
