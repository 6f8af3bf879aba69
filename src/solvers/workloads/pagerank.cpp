// rank <- alpha (what comes along the edges + what the nodes with no way out have, spread) + (1 - alpha) spread
#include <cmath>
#include <future>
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

/// From the weight that leaves each node: its rank, its share, the rank of a unit of weight, and what has no way out.
template <class T>
Kernel record_start() {
  return map([](const Field<T>& leaving) {
    const Expr rank = 1.0 / cast<double>(extent(0)), per_weight = select(leaving > 0, 1.0 / cast<double>(leaving), 0);
    return std::tuple(rank, rank * per_weight, per_weight, sum(select(per_weight == 0, rank, 0)));
  });
}

Kernel record_weights() {
  return map([](const Field<double>& weight) { return std::tuple(min(weight), max(weight)); });
}

Kernel record_degrees() {
  return map(
      [](const Field<int>& from, const Param<std::int64_t>& nodes) { return reduce_by_key(from, nodes, sum(1)); });
}

/// `turned` says that a row has the edges that come to a node.
Report start(Workload& run, const SparseMatrix& edges, Entries entries, bool turned) {
  if (turned && entries == Entries::alike) {
    return run(recorded_once<record_start<std::int64_t>>(),
               {run(recorded_once<record_degrees>(), {edges.indices, edges.rows()}).arrays[0]});
  }
  Array<double> all({edges.rows()});
  const std::span leaving = all.write();
  const std::span weights = Array<double>(edges.data).read();
  const std::span offsets = edges.indptr.read();
  const std::span ends = edges.indices.read();
  for (std::int64_t row = 0; row < edges.rows(); ++row) {
    for (std::int64_t entry = offsets[row]; entry < offsets[row + 1] && entries == Entries::weighted; ++entry)
      leaving[turned ? ends[entry] : row] += weights[entry];
    if (entries == Entries::alike) leaving[row] = static_cast<double>(offsets[row + 1] - offsets[row]);
  }
  return run(recorded_once<record_start<double>>(), {all});
}

/// If any row is long: where the pieces start among the entries, and a matrix whose entries stand for the pieces.
std::optional<std::pair<Array<std::int64_t>, SparseMatrix>> cut_rows(std::span<const std::int64_t> rows) {
  const auto is_long = [](const auto& row) { return get<1>(row) - get<0>(row) > 8 * longest_row; };
  if (std::ranges::none_of(rows | std::views::pairwise, is_long)) return {};
  Array<std::int64_t> first_pieces({std::ssize(rows)});
  const std::span firsts = first_pieces.write();
  for (std::int64_t row = 0, pieces = 0; row + 1 < std::ssize(rows); firsts[++row] = pieces)
    pieces += (rows[row + 1] - rows[row] + longest_row - 1) / longest_row;
  Array<std::int64_t> offsets({firsts.back() + 1});
  auto next = offsets.write().begin();
  for (const auto [first, end] : rows | std::views::pairwise) {
    for (std::int64_t entry = first; entry < end; entry += longest_row) *next++ = entry;
  }
  *next = rows.back();
  const Array<double> sums({firsts.back()});
  return std::pair(offsets, SparseMatrix{first_pieces, Array<int>(sums.shape()), sums});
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
  const std::vector<double> weights = run(recorded_once<record_weights>(), {edges.data}).reductions;
  run.require(weights[0] >= 0, "an edge weighs {}; none may be negative", weights[0]);
  const Entries entries = weights[0] == weights[1] && weights[0] > 0 ? Entries::alike : Entries::weighted;

  const SparseMatrix given =
      std::exchange(edges, options.transposed ? edges : edges.transposed(entries == Entries::weighted));
  auto cutting = std::async(n > 100'000 ? std::launch::async : std::launch::deferred, cut_rows, edges.indptr.read());
  const Report first = start(run, given, entries, options.transposed);
  const Array<double> rank(first.arrays[0]), per_weight(first.arrays[2]);
  Array<double> shares(first.arrays[1]), next_shares({n}), landing({n});
  double stranded = first.reductions[0], landings = static_cast<double>(n);
  if (options.personalization) {
    run.require_shape("personalization", *options.personalization, Type::float64, {n});
    landing = Array<double>(run.finite("personalization", *options.personalization));
    landings = std::ranges::fold_left(landing.read(), 0.0, std::plus());
    run.require(n == 0 || (std::ranges::min(landing.read()) >= 0 && landings > 0),
                "personalization must have a positive value, and no negative one");
  }
  const auto cut = cutting.get();

  for (std::int64_t iterations = 1;; ++iterations) {
    if (cut)
      run(recorded_once<record_pieces>(entries), {SparseMatrix{cut->first, edges.indices, edges.data, n}, shares},
          {cut->second.data});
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
