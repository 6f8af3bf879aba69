// rank <- alpha (what comes along the edges + what the nodes with no way out have, spread) + (1 - alpha) spread
#include <cmath>
#include <numeric>
#include <ranges>

#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// A longer row is summed in pieces, or one of a GPU's threads would keep all others waiting.
constexpr std::int64_t longest_row = 256;

/// What a row's entries are: edges that weigh the same, edges with weights, or the sums of its pieces.
enum class Entries : std::uint8_t { alike, weighted, pieces };

Expr incoming(const Sparse<double>& edges, const Whole<double>& shares, Entries entries) {
  return edges.sum([&](const Expr& value, const Expr& from) {
    return entries == Entries::pieces ? value : entries == Entries::weighted ? value * shares[from] : shares[from];
  });
}

Kernel record_pieces(Entries entries) {
  return map(
      [=](const Sparse<double>& edges, const Whole<double>& shares) { return incoming(edges, shares, entries); });
}

/// A node's share is its rank for each unit of weight that leaves it.
Kernel record_ranking(Entries entries, bool personal) {
  return map([=](const Sparse<double>& edges, const Whole<double>& shares, const Field<double>& old,
                 const Field<double>& per_weight, const Field<double>& landing, const Param<double>& alpha,
                 const Param<double>& jumps) {
    const Expr rank = alpha * incoming(edges, shares, entries) + (personal ? jumps * landing : Expr(jumps));
    return std::tuple(rank, rank * per_weight, sum(abs(rank - old)), sum(select(per_weight == 0, rank, 0)));
  });
}

/// The same entries in more rows, and a matrix whose entries stand for those rows.
std::pair<SparseMatrix, SparseMatrix> cut_rows(const SparseMatrix& matrix) {
  std::vector<std::int64_t> starts;
  Array<std::int64_t> first_pieces({matrix.rows() + 1});
  for (const auto [row, next] :
       std::views::zip(matrix.indptr.read() | std::views::pairwise, first_pieces.write().subspan(1))) {
    for (auto [entry, end] = std::pair(get<0>(row), get<1>(row)); entry < end; entry += longest_row)
      starts.push_back(entry);
    next = std::ssize(starts);
  }
  const Array<double> sums({std::ssize(starts)});
  starts.push_back(matrix.indices.size());
  Array<std::int64_t> offsets({std::ssize(starts)});
  std::ranges::copy(starts, offsets.write().begin());
  return {{offsets, matrix.indices, matrix.data, matrix.columns}, {first_pieces, Array<int>(sums.shape()), sums}};
}

}  // namespace

Solved pagerank(Team& team, const SparseMatrix& graph, const PageRankOptions& options) {
  Workload run(team, "pagerank");
  SparseMatrix edges = run.finite("the graph", graph);
  const std::int64_t n = edges.rows();
  run.require(n == edges.columns, "the graph's matrix is {}; give a square one", to_string(edges.shape()));
  run.require(options.alpha >= 0 && options.alpha <= 1, "alpha is {}; give 0 to 1", options.alpha);
  run.require_range("max_iter", options.max_iter, 1);
  run.require_tolerance("tol", options.tol);
  if (edges.data.type() != Type::float64)
    edges.data = array_of(Type::float64, edges.data.shape(), doubles_of(edges.data));
  const std::span weights = Array<double>(edges.data).read();
  const auto [least, most] = weights.empty() ? std::ranges::minmax_result{1.0, 1.0} : std::ranges::minmax(weights);
  run.require(least >= 0, "an edge weighs {}; none may be negative", least);
  const Entries entries = least == most && most > 0 ? Entries::alike : Entries::weighted;

  Array<double> rank({n}), per_weight({n}), shares({n}), next_shares({n}), landing({n});
  const std::span leaving = per_weight.write();
  const std::span offsets = edges.indptr.read();
  const std::span ends = edges.indices.read();
  for (std::int64_t row = 0; row < n; ++row) {
    for (std::int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry)
      leaving[options.transposed ? ends[entry] : row] += entries == Entries::alike ? 1 : weights[entry];
  }
  double stranded = 0, landings = static_cast<double>(n);
  for (const auto [own, share, weight] : std::views::zip(rank.write(), shares.write(), leaving)) {
    own = 1 / static_cast<double>(n), weight = weight > 0 ? 1 / weight : 0, share = own * weight;
    stranded += weight == 0 ? own : 0;
  }
  if (options.personalization) {
    run.require_shape("personalization", *options.personalization, Type::float64, {n});
    landing = Array<double>(run.finite("personalization", *options.personalization));
    landings = std::ranges::fold_left(landing.read(), 0.0, std::plus());
    run.require(n == 0 || (std::ranges::min(landing.read()) >= 0 && landings > 0),
                "personalization must have a positive value, and no negative one");
  }
  if (!options.transposed) edges = edges.transposed(entries == Entries::weighted);
  const auto is_long = [](const auto& row) { return get<1>(row) - get<0>(row) > 8 * longest_row; };
  const auto cut = std::ranges::any_of(edges.indptr.read() | std::views::pairwise, is_long)
                       ? std::optional(cut_rows(edges))
                       : std::nullopt;

  for (std::int64_t iterations = 1;; ++iterations) {
    if (cut) run(recorded_once<record_pieces>(entries), {cut->first, shares}, {cut->second.data});
    const std::vector<double> found =
        run(recorded_once<record_ranking>(cut ? Entries::pieces : entries, options.personalization.has_value()),
            {cut ? cut->second : edges, shares, rank, per_weight, landing, options.alpha,
             (1 - options.alpha + options.alpha * stranded) / landings},
            {rank, next_shares})
            .reductions;
    std::swap(shares, next_shares);
    stranded = found[1];
    if (found[0] > options.tol && iterations < options.max_iter) continue;
    if (found[0] > options.tol) run.give_up(iterations, "tol", options.tol, found[0]);
    return run.solved(rank, iterations);
  }
}

}  // namespace inspan
