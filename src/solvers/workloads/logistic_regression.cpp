// It minimises the mean of log(sum_c exp(z_c)) - z_label, with z = W x + b, plus |W|^2 / (2 C n). Of two classes, the
// first has z = 0.
#include <cmath>
#include <ranges>

#include "inspan/maths.hpp"
#include "solvers/workloads/lbfgs.hpp"
#include "solvers/workloads/whitening.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// A row of the model has a class's weights, and then its intercept.
Expr score(const AnyMatrixRow& x, const AnyWhole& model, const Expr& c) {
  return x.dot([&](const Expr& k) { return model[c, k]; }) + model[c, model.extent(1) - 1];
}

/// The loss's derivative by z, the loss, and the derivatives' sum.
Kernel record_binary(Type type, bool sparse) {
  Tracer tracer;
  const AnyMatrixRow x(tracer, type, sparse);
  const AnyWhole model(tracer, type);
  const Expr positive = tracer.field(Type::int32, Boundary::clamp) > 0, z = score(x, model, 0);
  const Expr against = select(positive, -z, z), small = exp(-abs(z)),
             doubt = select(against > 0, 1, small) / (1 + small);
  const Expr error = select(positive, -doubt, doubt);
  return finish_map(tracer, {SideBySide{{error}}, sum(max(against, 0) + log(1 + small)), sum(error)});
}

Kernel record_scores(Type type, bool sparse) {
  Tracer tracer;
  const AnyMatrixRow x(tracer, type, sparse);
  const AnyWhole model(tracer, type);
  return finish_map(tracer, {score(x, model, column(model.extent(0)))});
}

template <class T>
Kernel record_softmax() {
  return map([](const Row<T>& z, const Field<int>& label) {
    const Expr most = loop(1, z.size(), z[0], [&](const Expr& c, const Expr& so_far) { return max(so_far, z[c]); });
    const Expr total = Pairs{0, z.size(), [&](const Expr& c) { return exp(z[c] - most); }}.sum(), c = column(z.size());
    return std::tuple(exp(z[c] - most) * (1 / total) - cast<T>(cast<int>(c) == label),
                      sum(log(total) + (most - z[label])));
  });
}

/// The items are the features, and each column is some classes' sums over a part of the points.
template <class T>
Kernel record_partial_gradient(int group) {
  return map(
      [=](const Row<T>& /*features*/, const Whole<T>& x, const Whole<T>& errors, const Param<std::int64_t>& length) {
        const Expr groups = (errors.extent(1) + group - 1) / group,
                   piece = column((x.extent(0) + length - 1) / length * groups);
        const Expr first = piece / groups * length;
        return SideBySide{
            loop(first, min(first + length, x.extent(0)), Values(group, 0), [&](const Expr& i, Values so_far) {
              for (const auto [c, total] : std::views::enumerate(so_far))
                total += x[i, index(0)] * errors[i, min(piece % groups * group + c, errors.extent(1) - 1)];
              return so_far;
            })};
      });
}

/// Adds the columns that are `width` apart.
template <class T>
Kernel record_fold() {
  return map([](const Row<T>& partial, const Param<std::int64_t>& width) {
    const Expr c = column(width);
    return Pairs{0, (partial.size() - c + width - 1) / width,
                 [&](const Expr& part) { return cast<double>(partial[part * width + c]); }}
        .sum();
  });
}

template <class T>
Kernel record_sparse_gradient() {
  return map([](const Sparse<T>& feature, const Whole<T>& errors) {
    const Expr c = column(errors.extent(1));
    return feature.sum([&](const Expr& value, const Expr& i) { return cast<double>(value) * errors[i, c]; });
  });
}

template <class T>
class LogisticLoss {
 public:
  LogisticLoss(Workload& run, const Matrix& x, const AnyArray& labels, std::int64_t rows,
               const LogisticOptions& options)
      : run_(run), x_(x), labels_(labels), options_(options), rows_(rows) {
    if (sparse_) features_ = std::get<SparseMatrix>(x).transposed();
    std::ranges::fill(ones_.write(), 1);
  }

  double operator()(std::span<const double> model, std::span<double> gradient) {
    std::ranges::copy(model, model_.write().begin());
    if (rows_ > 1)
      scores_ = run_(recorded_once<record_scores>(type_of<T>, sparse_), with_matrix(x_, model_), scores_).arrays;
    const std::vector<double> sums =
        (rows_ > 1
             ? run_(recorded_once<record_softmax<T>>(), {scores_[0], labels_}, {errors_})
             : run_(recorded_once<record_binary>(type_of<T>, sparse_), with_matrix(x_, model_, labels_), {errors_}))
            .reductions;
    const std::vector<double> of_weights =
        features_ ? doubles_of(run_(recorded_once<record_sparse_gradient<T>>(), {*features_, errors_}).arrays[0])
                  : inner_products(std::get<AnyArray>(x_), errors_, buffers_[0]);
    const std::vector<double> of_intercepts =
        rows_ > 1 ? inner_products(errors_, ones_, buffers_[1]) : std::vector{sums[1]};
    double value = sums[0];
    for (std::int64_t c = 0; c < rows_; ++c) {
      for (std::int64_t k = 0, at = c * (d_ + 1); k < d_; ++k, ++at) {
        gradient[at] = (of_weights[k * rows_ + c] + model[at] / options_.c) / static_cast<double>(n_);
        value += model[at] * model[at] / (2 * options_.c);
      }
      gradient[c * (d_ + 1) + d_] = options_.fit_intercept ? of_intercepts[c] / static_cast<double>(n_) : 0;
    }
    return value / static_cast<double>(n_);
  }

 private:
  using Buffers = std::array<std::vector<AnyArray>, 2>;

  /// Of each column of one array with each of another. The parts depend on the shapes alone.
  std::vector<double> inner_products(const AnyArray& a, const AnyArray& b, Buffers& buffers) {
    constexpr std::int64_t most_in_a_group = 12, folds = 16;
    const std::int64_t items = a.shape()[1], width = b.shape()[1], groups = (width - 1) / most_in_a_group + 1,
                       group = (width - 1) / groups + 1;
    const std::int64_t length = std::max({std::int64_t{256}, n_ / 2048, 8 * width}), padded = groups * group,
                       kept = n_ > 16 * folds * length ? folds : 1;
    buffers[0] = run_(recorded_once<record_partial_gradient<T>>(static_cast<int>(group)),
                      {Array<T>({items, 0}), a, b, length}, buffers[0])
                     .arrays;
    buffers[1] = run_(recorded_once<record_fold<T>>(), {buffers[0][0], kept * padded}, buffers[1]).arrays;
    std::vector<double> products(items * width);
    const std::span folded = Array<double>(buffers[1][0]).read();
    for (std::int64_t part = 0; part < items * kept; ++part) {
      for (std::int64_t c = 0; c < width; ++c) products[part / kept * width + c] += folded[part * padded + c];
    }
    return products;
  }

  Workload& run_;
  const Matrix& x_;
  const AnyArray& labels_;
  const LogisticOptions& options_;
  bool sparse_ = x_.index() == 1;
  std::int64_t rows_, n_ = labels_.size(), d_ = std::visit([](const auto& matrix) { return matrix.shape()[1]; }, x_);
  std::optional<SparseMatrix> features_;
  Array<T> model_{rows_, d_ + 1}, errors_{n_, rows_}, ones_{rows_ > 1 ? n_ : 0, 1};
  std::vector<AnyArray> scores_;
  std::array<Buffers, 2> buffers_;
};

}  // namespace

Classifier logistic_regression(Team& team, const Matrix& points, const Array<std::int32_t>& labels,
                               const LogisticOptions& options) {
  /// Of the loss by z. It starts at 1/4, and falls as the fit improves.
  constexpr double usual_curvature = 0.1;
  Workload run(team, "logistic_regression");
  const auto* sparse = std::get_if<SparseMatrix>(&points);
  const Matrix x = sparse != nullptr ? Matrix(run.finite("X", *sparse)) : run.points("X", std::get<AnyArray>(points));
  const Shape shape = std::visit([](const auto& matrix) { return matrix.shape(); }, x);
  run.require_shape("y", labels, Type::int32, {shape[0]});
  run.require(options.c > 0, "C is {}; give a positive number", options.c);
  run.require_range("max_iter", options.max_iter, 1);
  run.require_tolerance("tol", options.tol);
  run.require(shape[0] > 0, "there are no points");
  const auto [least, most] = std::ranges::minmax(labels.read());
  run.require(least < most, "all points are in one class");
  run.require(least >= 0 && most < shape[0], "y has the label {}; number the classes from 0", least < 0 ? least : most);

  const std::int64_t rows = most > 1 ? most + 1 : 1;
  const Whitening whitening(run, x, options.fit_intercept,
                            std::max(1 / (usual_curvature * options.c * static_cast<double>(shape[0])), 1e-30));
  const auto precondition = [&](std::span<double> gradient) {
    whitening(gradient);
    for (double& part : gradient) part *= rows > 1 ? static_cast<double>(rows) : 4;
  };
  const Minimum found = in_type((sparse != nullptr ? sparse->data : std::get<AnyArray>(x)).type(), [&]<class T>(T) {
    const AnyArray y = kept(labels);
    LogisticLoss<T> loss(run, x, y, rows, options);
    return lbfgs(rows * (shape[1] + 1), std::ref(loss), precondition, options.tol, options.max_iter);
  });
  if (found.exhausted) run.give_up(found.iterations, "tol", options.tol, found.gradient);
  Array<double> coef({rows, shape[1]}), intercept({rows});
  for (const auto [c, row] : std::views::enumerate(found.x | std::views::chunk(shape[1] + 1))) {
    std::copy_n(row.begin(), shape[1], coef.write().begin() + c * shape[1]);
    intercept.write()[c] = row.back();
  }
  return {coef, intercept, found.iterations, run.report()};
}

}  // namespace inspan
