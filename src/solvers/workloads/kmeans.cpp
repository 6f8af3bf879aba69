// Lloyd's iterations. The clusters' sums are integers, so they are exact, and only a point that moves has to touch
// them.
#include <cmath>
#include <numeric>
#include <ranges>

#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// The farthest that any feature lies from the origin, and the squared distances in sum.
template <class T>
Kernel record_extent() {
  return map([](const Row<T>& x, const Whole<T>& origin) {
    const Values found = loop(0, x.size(), Values{0, 0}, [&](const Expr& k, const Values& so_far) {
      return Values{max(so_far[0], abs(x[k] - origin[k])), so_far[1] + square(x[k] - origin[k])};
    });
    return std::tuple(max(found[0]), sum(found[1]));
  });
}

/// With c counted from the origin, `weights` is -2 c and `bias` is c . (c + 2 origin). That is the squared distance
/// less what all centres share, and it loses no digits to a far origin.
template <class T>
Kernel record_assign() {
  return map([](const Field<int>& old, const Row<T>& x, const Whole<T>& weights, const Whole<T>& bias,
                const Whole<T>& origin, const Param<double>& scale) {
    const Expr label = all_pairs(x, weights, product)
                           .then([&](const Expr& dot, const Expr& j) { return dot + bias[j]; })
                           .least(1)
                           .indices[0];
    const Expr k = column(x.size()), clusters = weights.extent(0);
    const Reduction place = sum(cast<std::int64_t>((cast<double>(x[k]) - origin[k]) * scale));
    const Expr joins = select(label != old, label, -1), leaves = select(label != old, old, -1);
    return std::tuple(label, reduce_by_key(joins, clusters, place), reduce_by_key(joins, clusters, sum(1)),
                      reduce_by_key(leaves, clusters, place), reduce_by_key(leaves, clusters, sum(1)));
  });
}

template <class T>
Kernel record_inertia() {
  return map([](const Field<int>& label, const Row<T>& x, const Whole<T>& centres) {
    const Expr distance = loop(0, select(label >= 0, x.size(), 0), 0, [&](const Expr& k, const Expr& so_far) {
      return so_far + square(x[k] - centres[label, k]);
    });
    return std::tuple(distance, sum(distance));
  });
}

/// Each point's squared distance to its nearest centre, if each of some candidates were one.
template <class T>
Values nearest_with(const Field<T>& nearest, const Row<T>& x, const Whole<T>& candidates, int count) {
  Values distances = loop(0, x.size(), Values(count, 0), [&](const Expr& k, Values so_far) {
    for (const auto [c, distance] : std::views::enumerate(so_far)) distance += square(x[k] - candidates[c, k]);
    return so_far;
  });
  for (Expr& distance : distances) distance = min(distance, nearest);
  return distances;
}

template <class T>
Kernel record_add_centre() {
  return map([](const Field<T>& nearest, const Row<T>& x, const Whole<T>& centre) {
    const Expr distance = nearest_with(nearest, x, centre, 1)[0];
    return std::tuple(distance, scan(sum(distance)), sum(distance));
  });
}

template <class T>
Kernel record_try_centres(int count) {
  return map([=](const Field<T>& nearest, const Row<T>& x, const Whole<T>& candidates) {
    return nearest_with(nearest, x, candidates, count) | std::views::transform(sum) | std::ranges::to<std::vector>();
  });
}

/// How many running sums lie below each target.
template <class T>
Kernel record_search(int count) {
  return map([=](const Field<T>& running, const Whole<T>& targets) {
    std::vector<Reduction> below;
    while (std::ssize(below) < count) below.push_back(sum(cast<T>(running <= targets[std::ssize(below)])));
    return below;
  });
}

template <class T>
class KMeans {
 public:
  KMeans(Workload& run, const AnyArray& x, const KMeansOptions& options) : run_(run), x_(x), options_(options) {
    const std::vector<double> some = doubles_of(x_, sample_of(n_, 256));
    std::vector<double> mean(d_);
    for (const auto [i, value] : std::views::enumerate(some))
      mean[i % d_] += value * static_cast<double>(d_) / static_cast<double>(some.size());
    origin_array_ = array_of(type_of<T>, {d_}, mean);
    origin_ = doubles_of(origin_array_);
    const std::vector<double> extent = run_(recorded_once<record_extent<T>>(), {x_, origin_array_}).reductions;
    scale_ = std::ldexp(1.0, 61 - std::ilogb(std::max(extent[0], 1e-200)) -
                                 static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n_))));
    squares_ = extent[1];
  }

  /// Arthur and Vassilvitskii's k-means++, which keeps the best of a few draws for each centre.
  std::vector<double> draw_centres(std::mt19937_64& random) {
    const int draws = 2 + static_cast<int>(std::log(static_cast<double>(k_)));
    Array<T> nearest({n_}), running({n_});
    std::ranges::fill(nearest.write(), std::numeric_limits<T>::infinity());
    std::vector<std::int64_t> chosen{static_cast<std::int64_t>(random() % n_)};
    const auto rows = [&](std::span<const std::int64_t> some) {
      return array_of(type_of<T>, {std::ssize(some), d_}, doubles_of(x_, some));
    };
    while (std::ssize(chosen) < k_) {
      const double total = run_(recorded_once<record_add_centre<T>>(), {nearest, x_, rows(std::span(chosen).last(1))},
                                {nearest, running})
                               .reductions[0];
      std::vector<double> targets(draws);
      for (double& target : targets) target = uniform(random) * total;
      std::vector<std::int64_t> drawn;
      for (const double below :
           run_(recorded_once<record_search<T>>(draws), {running, array_of(type_of<T>, {draws}, targets)}).reductions)
        drawn.push_back(std::min(static_cast<std::int64_t>(below), n_ - 1));
      const std::vector<double> inertias =
          run_(recorded_once<record_try_centres<T>>(draws), {nearest, x_, rows(drawn)}).reductions;
      chosen.push_back(drawn[std::ranges::min_element(inertias) - inertias.begin()]);
    }
    return doubles_of(x_, chosen);
  }

  Clustering settle(std::vector<double> centres) {
    labels_ = Array<int>({n_});
    std::ranges::fill(labels_.write(), -1);
    sums_.assign(k_ * d_, 0), sizes_.assign(k_, 0);
    std::int64_t iterations = 0;
    // The labels are always those of the last centres.
    for (bool moved = assign(centres); moved && iterations < options_.max_iter;) {
      const double change = move(centres);
      moved = assign(centres) && change > options_.tol;
      iterations += !moved && change > options_.tol && iterations + 1 < options_.max_iter ? 2 : 1;
      if (moved && iterations == options_.max_iter) run_.give_up(iterations, "tol", options_.tol, change);
    }
    const AnyArray found = array_of(type_of<T>, {k_, d_}, centres);
    return {found, labels_, distances(centres).reductions[0], iterations};
  }

 private:
  /// Returns whether any point has changed its cluster.
  bool assign(const std::vector<double>& centres) {
    const std::span weights = weights_.write(), bias = bias_.write();
    for (std::int64_t j = 0; j < k_; ++j) {
      double own = 0;
      for (std::int64_t k = 0; k < d_; ++k) {
        const double c = -0.5 * (weights[j * d_ + k] = static_cast<T>(-2 * (centres[j * d_ + k] - origin_[k])));
        own += c * (c + 2 * origin_[k]);
      }
      bias[j] = static_cast<T>(own);
    }
    const std::vector<AnyArray> found =
        run_(recorded_once<record_assign<T>>(), {labels_, x_, weights_, bias_, origin_array_, scale_}, {labels_})
            .arrays;
    const auto table = [&](int number) { return Array<std::int64_t>(found[number]).read(); };
    for (const auto [all, joined, left] : std::views::zip(sums_, table(1), table(3))) all += joined - left;
    for (const auto [all, joined, left] : std::views::zip(sizes_, table(2), table(4))) all += joined - left;
    return std::ranges::max(table(2)) > 0;
  }

  Report distances(const std::vector<double>& centres) {
    return run_(recorded_once<record_inertia<T>>(), {labels_, x_, array_of(type_of<T>, {k_, d_}, centres)});
  }

  /// Each empty cluster takes one of the points that are farthest from their centres.
  void refill(const std::vector<double>& centres, std::vector<double>& sums, std::vector<std::int64_t>& sizes) {
    const Array<T> found(distances(centres).arrays[0]);
    std::vector<std::int64_t> far(std::from_range, std::views::iota(std::int64_t{0}, n_));
    std::ranges::partial_sort(far, far.begin() + std::ranges::count(sizes, 0), {},
                              [all = found.read()](std::int64_t i) { return std::pair(-all[i], i); });
    auto next = far.begin();
    for (std::int64_t j = 0; j < k_; ++j) {
      if (sizes_[j] > 0 || found.read()[*next] == 0) continue;
      const std::int64_t from = labels_.read()[*next];
      for (const auto [k, value] : std::views::enumerate(doubles_of(x_, std::span(next++, 1))))
        sums[from * d_ + k] -= sums[j * d_ + k] = value - origin_[k];
      --sizes[from], sizes[j] = 1;
    }
  }

  /// Returns the squared moves in sum, over the features' mean variance.
  double move(std::vector<double>& centres) {
    std::vector<double> sums(sums_.size()), mean(d_);
    for (std::int64_t i = 0; i < k_ * d_; ++i)
      mean[i % d_] += (sums[i] = static_cast<double>(sums_[i]) / scale_) / static_cast<double>(n_);
    std::vector<std::int64_t> sizes = sizes_;
    if (std::ranges::contains(sizes, 0)) refill(centres, sums, sizes);
    double moves = 0;
    for (std::int64_t j = 0; j < k_; ++j) {
      for (std::int64_t k = 0; k < d_ && sizes[j] > 0; ++k) {
        const double next = origin_[k] + sums[j * d_ + k] / static_cast<double>(sizes[j]),
                     step = next - std::exchange(centres[j * d_ + k], next);
        moves += step * step;
      }
    }
    const double variance =
        squares_ / static_cast<double>(n_) - std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0);
    return variance > 0 ? moves * static_cast<double>(d_) / variance : 0;
  }

  Workload& run_;
  const AnyArray& x_;
  const KMeansOptions& options_;
  std::int64_t n_ = x_.shape()[0], d_ = x_.shape()[1], k_ = options_.n_clusters;
  AnyArray origin_array_{type_of<T>, {d_}};  ///< Near the points' mean.
  std::vector<double> origin_;
  double scale_ = 1;  ///< From a feature to an integer, of which n cannot overflow.
  double squares_ = 0;
  Array<T> weights_{k_, d_}, bias_{k_};
  Array<int> labels_{0};
  std::vector<std::int64_t> sums_, sizes_;
};

}  // namespace

Clustering kmeans(Team& team, const AnyArray& points, const KMeansOptions& options) {
  Workload run(team, "kmeans");
  const AnyArray x = run.points("X", points);
  run.require_range("n_clusters", options.n_clusters, 1);
  run.require(options.n_clusters <= x.shape()[0], "{} points cannot form {} clusters", x.shape()[0],
              options.n_clusters);
  run.require_range("n_init", options.n_init, 1);
  run.require_range("max_iter", options.max_iter, 1);
  run.require_tolerance("tol", options.tol);
  if (options.init) run.require_shape("init", *options.init, x.type(), {options.n_clusters, x.shape()[1]});
  return in_type(x.type(), [&]<class T>(T) {
    KMeans<T> method(run, x, options);
    std::mt19937_64 random(options.random_state);
    Clustering best =
        method.settle(options.init ? doubles_of(run.points("init", *options.init)) : method.draw_centres(random));
    for (std::int64_t start = 1; start < options.n_init && !options.init; ++start)
      best = std::min(best, method.settle(method.draw_centres(random)),
                      [](const auto& a, const auto& b) { return a.inertia < b.inertia; });
    best.labels.leave_devices();
    best.report = run.report();
    return best;
  });
}

}  // namespace inspan
