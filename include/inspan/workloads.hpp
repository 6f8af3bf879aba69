#pragma once

#include <optional>
#include <variant>

#include "inspan/team.hpp"

// Classic workloads, each written once on the skeletons of map.hpp, with the names of scikit-learn and SciPy. Points
// are the rows of a float32 or float64 array, and that is the type computed in. Each throws InputError at a bad shape,
// an index out of range or a value that is not finite. One that iterates throws Error if it has not converged after
// `max_iter` iterations, unless its tolerance is 0.
namespace inspan {

using Matrix = std::variant<AnyArray, SparseMatrix>;

struct KMeansOptions {
  std::int64_t n_clusters = 8;
  std::optional<AnyArray> init{};  ///< The first centres. Otherwise greedy k-means++ draws them.
  std::int64_t n_init = 1;
  std::int64_t max_iter = 300;
  double tol = 1e-4;  ///< Of the centres' squared moves in sum, over the features' mean variance.
  std::uint64_t random_state = 0;
};
struct Clustering {
  AnyArray cluster_centers, labels;
  double inertia;
  std::int64_t n_iter;
  Report report{};
};
Clustering kmeans(Team& team, const AnyArray& points, const KMeansOptions& options = {});

/// A row for each query, from the nearest point on. Of equally near ones the first comes first.
struct Neighbours {
  AnyArray distances, indices;
  Report report{};
};
/// Exact and Euclidean. With no queries, each point gets its neighbours among the others.
Neighbours knn(Team& team, const AnyArray& points, const std::optional<AnyArray>& queries,
               std::int64_t n_neighbors = 5);

struct MdsOptions {
  std::int64_t n_components = 2;
  bool precomputed = false;        ///< Whether the input is a symmetric matrix of dissimilarities, and not points.
  std::optional<AnyArray> init{};  ///< Otherwise it is uniformly random.
  std::int64_t n_init = 1;
  std::int64_t max_iter = 300;
  double eps = 1e-6;  ///< Of the fall in stress, over the sum of squared distances.
  std::uint64_t random_state = 0;
};
struct Embedding {
  AnyArray embedding;
  double stress;
  std::int64_t n_iter;
  Report report{};
};
/// Metric scaling by SMACOF.
Embedding mds(Team& team, const AnyArray& input, const MdsOptions& options = {});

struct LogisticOptions {
  double c = 1;  ///< The inverse of the L2 penalty's strength.
  bool fit_intercept = true;
  std::int64_t max_iter = 1000;
  double tol = 1e-4;  ///< Of each part of the mean loss's gradient.
};
/// In float64, with a row for each class, or one for the second of two.
struct Classifier {
  AnyArray coef, intercept;
  std::int64_t n_iter;
  Report report{};
};
/// The labels number the classes from 0.
Classifier logistic_regression(Team& team, const Matrix& points, const Array<std::int32_t>& labels,
                               const LogisticOptions& options = {});

struct PageRankOptions {
  double alpha = 0.85;
  std::optional<Array<double>> personalization{};  ///< Where jumps land, and those from nodes with no way out.
  std::int64_t max_iter = 1000;
  double tol = 1e-8;        ///< Of the ranks' changes in sum.
  bool transposed = false;  ///< Whether a row has the edges into its node, which saves turning the matrix.
};
struct Solved {
  Array<double> x;
  std::int64_t n_iter;
  Report report{};
};
/// Entry (i, j) is the weight of the edge from i to j. The ranks sum to 1.
Solved pagerank(Team& team, const SparseMatrix& graph, const PageRankOptions& options = {});

struct SolveOptions {
  std::optional<Array<double>> x0{};
  double rtol = 1e-8, atol = 0;           ///< It ends when |b - A x| is within rtol |b| or atol.
  std::optional<std::int64_t> maxiter{};  ///< Otherwise ten times the rows.
};
/// Conjugate gradients under the diagonal, in float64, for a symmetric positive definite matrix.
Solved solve(Team& team, const SparseMatrix& a, const Array<double>& b, const SolveOptions& options = {});

/// The product is the report's one array, or goes `into` this one. Each cell is summed in index order.
Report matmul(Team& team, const Matrix& a, const AnyArray& b, const std::optional<AnyArray>& into = {});

}  // namespace inspan
