#include "solvers/workloads/whitening.hpp"

#include <cmath>
#include <ranges>

#include "solvers/workloads/lbfgs.hpp"

namespace inspan::solvers {
namespace {

Kernel record_covariance() {
  return map([](const Row<double>& own, const Whole<double>& all) {
    return all_pairs(own, all, product).row() / cast<double>(own.size());
  });
}

}  // namespace

Whitening::Whitening(Workload& run, const Matrix& points, bool has_intercept, double ridge)
    : has_intercept_(has_intercept),
      features_(std::visit([](const auto& matrix) { return matrix.shape()[1]; }, points)),
      mean_(features_),
      variance_(features_) {
  points.index() == 0 ? measure(run, std::get<AnyArray>(points)) : measure(std::get<SparseMatrix>(points));
  for (double& variance : variance_) variance = (1 + 1e-6) * std::max(variance, 0.0) + ridge;
  if (!root_.empty()) factor();
}

void Whitening::measure(const SparseMatrix& points) {
  const auto n = static_cast<double>(points.rows());
  in_type(points.data.type(), [&]<class T>(T) {
    for (const auto [k, value] : std::views::zip(points.indices.read(), Array<T>(points.data).read()))
      mean_[k] += has_intercept_ ? value / n : 0, variance_[k] += value / n * value;
  });
  for (const auto [variance, mean] : std::views::zip(variance_, mean_)) variance -= mean * mean;
}

void Whitening::measure(Workload& run, const AnyArray& points) {
  constexpr std::size_t most_correlated = 1024;
  const bool correlates = features_ <= most_correlated;
  const std::vector<double> some =
      doubles_of(points, sample_of(points.shape()[0], correlates ? 256 + 6 * std::ssize(mean_) : 1024));
  const std::size_t rows = some.size() / features_;
  Array<double> turned({std::ssize(mean_), static_cast<std::int64_t>(rows)});
  const std::span cells = turned.write();
  for (std::size_t k = 0; k < features_; ++k) {
    const std::span own = cells.subspan(k * rows, rows);
    for (std::size_t i = 0; i < rows; ++i) own[i] = some[i * features_ + k];
    if (has_intercept_) mean_[k] = std::ranges::fold_left(own, 0.0, std::plus()) / static_cast<double>(rows);
    for (double& cell : own) cell -= mean_[k];
    variance_[k] = dot(own, own) / static_cast<double>(rows);
  }
  if (correlates) root_ = doubles_of(run(recorded_once<record_covariance>(), {turned, turned}).arrays[0]);
}

void Whitening::factor() {
  const auto row = [&](std::size_t i, std::size_t length) { return std::span(root_).subspan(i * features_, length); };
  for (std::size_t i = 0; i < features_; ++i) {
    const std::span own = row(i, i + 1);
    for (std::size_t j = 0; j < i; ++j) own[j] = (own[j] - dot(own.first(j), row(j, j))) / row(j, j + 1)[j];
    own[i] = std::sqrt(variance_[i] - dot(own.first(i), own.first(i)));
  }
}

void Whitening::operator()(std::span<double> gradient) const {
  for (const std::span<double> own : gradient | std::views::chunk(features_ + 1)) {
    const std::span u = own.first(features_);
    for (std::size_t k = 0; k < features_; ++k)
      u[k] = (u[k] - mean_[k] * own.back()) / (root_.empty() ? variance_[k] : 1);
    for (std::size_t i = 0; i < features_ && !root_.empty(); ++i)
      u[i] = (u[i] - dot(u.first(i), std::span(root_).subspan(i * features_))) / root_[i * features_ + i];
    for (std::size_t i = root_.empty() ? 0 : features_; i-- > 0;) {
      const double known = u[i] /= root_[i * features_ + i];
      for (std::size_t j = 0; j < i; ++j) u[j] -= known * root_[i * features_ + j];
    }
    own.back() -= dot(mean_, u);
  }
}

}  // namespace inspan::solvers
