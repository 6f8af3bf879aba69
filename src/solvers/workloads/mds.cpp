// SMACOF: x_i <- sum_j (delta_ij / d_ij) (x_i - x_j) / n, which never raises the stress sum_(i < j) (d_ij -
// delta_ij)^2.
#include <ranges>

#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// A point's sum over the others is taken in parts of this many, so that few points still fill a GPU.
constexpr int part_length = 128;

template <class T>
Kernel record_dissimilarities() {
  return map(
      [](const Row<T>& own, const Whole<T>& all) { return sqrt(all_pairs(own, all, squared_difference).row()); });
}

/// The greatest difference from the transpose, and the least and greatest value.
template <class T>
Kernel record_asymmetry() {
  return map([](const Row<T>& own, const Whole<T>& all) {
    const Values found = loop(0, own.size(), Values{0, 0, 0}, [&](const Expr& j, const Values& so_far) {
      return Values{max(so_far[0], abs(own[j] - all[j, index(0)])), min(so_far[1], own[j]), max(so_far[2], own[j])};
    });
    return std::tuple(max(found[0]), min(found[1]), max(found[2]));
  });
}

/// It also gives twice the stress and twice the sum of squared distances. As delta is symmetric, adjacent items can
/// read adjacent cells of it.
template <class T>
Kernel record_pulls(int components) {
  return map([=](const Row<T>& own, const Whole<T>& all, const Whole<T>& delta) {
    const Expr first = column((extent(0) + part_length - 1) / part_length) * part_length;
    const Values sums =
        loop(first, min(first + part_length, extent(0)), Values(components + 2, 0), [&](const Expr& j, Values so_far) {
          Expr squared = 0;
          for (int k = 0; k < components; ++k) squared += square(own[k] - all[j, k]);
          const Expr distance = sqrt(squared), wanted = delta[j, index(0)],
                     ratio = select(distance > 0, wanted / distance, 0);
          for (int k = 0; k < components; ++k) so_far[k] += ratio * (own[k] - all[j, k]);
          so_far[components] += square(distance - wanted), so_far[components + 1] += squared;
          return so_far;
        });
    return std::tuple(SideBySide{{sums.begin(), sums.end() - 2}}, sum(sums[components]), sum(sums.back()));
  });
}

template <class T>
Kernel record_mean_pull(int components) {
  return map([=](const Row<T>& pulls) {
    const Expr k = column(components);
    return loop(0, pulls.size() / components, 0,
                [&](const Expr& part, const Expr& so_far) { return so_far + pulls[part * components + k]; }) /
           cast<T>(extent(0));
  });
}

template <class T>
Embedding smacof(Workload& run, const AnyArray& delta, const AnyArray& start, const MdsOptions& options) {
  const auto components = static_cast<int>(options.n_components);
  const Kernel& pull = recorded_once<record_pulls<T>>(components);
  const AnyArray x(start.type(), start.shape());
  Report found = run(pull, {start, start, delta});
  for (std::int64_t iterations = 1;; ++iterations) {
    const double before = found.reductions[0];
    run(recorded_once<record_mean_pull<T>>(components), {found.arrays[0]}, {x});
    found = run(pull, {x, x, delta}, found.arrays);
    const double fall = found.reductions[1] > 0 ? (before - found.reductions[0]) / found.reductions[1] : 0;
    const bool settled = iterations > 1 && options.eps > 0 && fall < options.eps;
    if (!settled && iterations == options.max_iter) run.give_up(iterations, "eps", options.eps, fall);
    if (settled || iterations == options.max_iter) return {x, found.reductions[0] / 2, iterations};
  }
}

}  // namespace

Embedding mds(Team& team, const AnyArray& input, const MdsOptions& options) {
  constexpr int most_components = 64;
  Workload run(team, "mds");
  AnyArray delta = run.points("X", input);
  const Shape shape{delta.shape()[0], options.n_components};
  run.require(shape[0] > 0, "there are no points");
  run.require_range("n_components", options.n_components, 1, most_components);
  run.require_range("n_init", options.n_init, 1);
  run.require_range("max_iter", options.max_iter, 1);
  run.require_tolerance("eps", options.eps);
  if (options.init) run.require_shape("init", *options.init, delta.type(), shape);
  return in_type(delta.type(), [&]<class T>(T) {
    if (options.precomputed) {
      run.require_shape("a matrix of dissimilarities", delta, delta.type(), {shape[0], shape[0]});
      const std::vector<double> found = run(recorded_once<record_asymmetry<T>>(), {delta, delta}).reductions;
      run.require(found[0] <= 1e-5 * found[2], "the dissimilarities are not symmetric, by up to {:.3g}", found[0]);
      run.require(found[1] >= 0, "a dissimilarity is {:.3g}; none may be negative", found[1]);
    } else {
      require_memory(static_cast<double>(shape[0]) * static_cast<double>(shape[0]) * sizeof(T),
                     "mds: the matrix of distances");
      delta = run(recorded_once<record_dissimilarities<T>>(), {delta, delta}).arrays[0];
    }
    std::mt19937_64 random(options.random_state);
    const auto attempt = [&] {
      Array<T> drawn(shape);
      for (T& cell : drawn.write()) cell = static_cast<T>(uniform(random));
      return smacof<T>(run, delta, options.init ? run.points("init", *options.init) : drawn, options);
    };
    Embedding best = attempt();
    for (std::int64_t start = 1; start < options.n_init && !options.init; ++start)
      best = std::min(best, attempt(), [](const auto& a, const auto& b) { return a.stress < b.stress; });
    best.embedding.leave_devices();
    best.report = run.report();
    return best;
  });
}

}  // namespace inspan
