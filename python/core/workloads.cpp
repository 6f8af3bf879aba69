// Maps and workloads on a team. Each returns a tuple that ends with its report.
#include "inspan/workloads.hpp"

#include "crew.hpp"

namespace inspan::python {
namespace {

const AnyArray& array_in(nb::handle cells) { return nb::cast<Cells&>(cells).get(); }

template <class T>
std::optional<T> if_given(nb::handle cells) {
  return cells.is_none() ? std::nullopt : std::optional(T(array_in(cells)));
}

/// From its indptr, indices, data and columns.
SparseMatrix sparse_in(nb::handle parts) {
  return {Array<std::int64_t>(array_in(parts[0])), Array<int>(array_in(parts[1])), array_in(parts[2]),
          nb::cast<std::int64_t>(parts[3])};
}

Matrix matrix_in(nb::handle given) { return nb::isinstance<Cells>(given) ? Matrix(array_in(given)) : sparse_in(given); }

/// Python's report does not keep the arrays.
nb::tuple with_arrays(Report report) {
  nb::list arrays;
  for (const AnyArray& array : std::exchange(report.arrays, {})) arrays.append(Cells(array));
  return nb::make_tuple(arrays, report);
}

nb::tuple parts_of(const Solved& solved) { return nb::make_tuple(Cells(solved.x), solved.n_iter, solved.report); }

void bind_learning(nb::class_<Crew>& type) {
  using Count = std::int64_t;
  type.def(
      "kmeans",
      [](Crew& self, const Cells& x, Count n_clusters, nb::handle init, Count n_init, Count max_iter, double tol,
         std::uint64_t seed) {
        const KMeansOptions options{n_clusters, if_given<AnyArray>(init), n_init, max_iter, tol, seed};
        const Clustering found = self.run(nb::none(), [&](Team& team) { return kmeans(team, x.get(), options); });
        return nb::make_tuple(Cells(found.cluster_centers), Cells(found.labels), found.inertia, found.n_iter,
                              found.report);
      },
      "x"_a, "n_clusters"_a, "init"_a.none(), "n_init"_a, "max_iter"_a, "tol"_a, "seed"_a);
  type.def(
      "knn",
      [](Crew& self, const Cells& x, nb::handle given, Count n_neighbors) {
        const auto queries = if_given<AnyArray>(given);
        const Neighbours found =
            self.run(nb::none(), [&](Team& team) { return knn(team, x.get(), queries, n_neighbors); });
        return nb::make_tuple(Cells(found.distances), Cells(found.indices), found.report);
      },
      "x"_a, "queries"_a.none(), "n_neighbors"_a);
  type.def(
      "mds",
      [](Crew& self, const Cells& x, Count n_components, bool precomputed, nb::handle init, Count n_init,
         Count max_iter, double eps, std::uint64_t seed) {
        const MdsOptions options{n_components, precomputed, if_given<AnyArray>(init), n_init, max_iter, eps, seed};
        const Embedding found = self.run(nb::none(), [&](Team& team) { return mds(team, x.get(), options); });
        return nb::make_tuple(Cells(found.embedding), found.stress, found.n_iter, found.report);
      },
      "x"_a, "n_components"_a, "precomputed"_a, "init"_a.none(), "n_init"_a, "max_iter"_a, "eps"_a, "seed"_a);
  type.def("logistic_regression",
           [](Crew& self, nb::handle given, const Cells& y, double c, bool fit_intercept, Count max_iter, double tol) {
             const Matrix x = matrix_in(given);
             const Classifier found = self.run(nb::none(), [&](Team& team) {
               return logistic_regression(team, x, Array<int>(y.get()), {c, fit_intercept, max_iter, tol});
             });
             return nb::make_tuple(Cells(found.coef), Cells(found.intercept), found.n_iter, found.report);
           });
}

void bind_algebra(nb::class_<Crew>& type) {
  type.def(
      "pagerank",
      [](Crew& self, nb::handle given, double alpha, nb::handle personalization, std::int64_t max_iter, double tol,
         bool transposed) {
        const SparseMatrix graph = sparse_in(given);
        const PageRankOptions options{alpha, if_given<Array<double>>(personalization), max_iter, tol, transposed};
        return parts_of(self.run(nb::none(), [&](Team& team) { return pagerank(team, graph, options); }));
      },
      "graph"_a, "alpha"_a, "personalization"_a.none(), "max_iter"_a, "tol"_a, "transposed"_a);
  type.def(
      "solve",
      [](Crew& self, nb::handle given, const Cells& b, nb::handle x0, double rtol, double atol,
         std::optional<std::int64_t> maxiter) {
        const SparseMatrix a = sparse_in(given);
        const SolveOptions options{if_given<Array<double>>(x0), rtol, atol, maxiter};
        return parts_of(
            self.run(nb::none(), [&](Team& team) { return solve(team, a, Array<double>(b.get()), options); }));
      },
      "a"_a, "b"_a, "x0"_a.none(), "rtol"_a, "atol"_a, "maxiter"_a.none());
  type.def(
      "matmul",
      [](Crew& self, nb::handle given, const Cells& b, nb::handle out) {
        const Matrix a = matrix_in(given);
        const auto into = if_given<AnyArray>(out);
        return with_arrays(self.run(nb::none(), [&](Team& team) { return matmul(team, a, b.get(), into); }));
      },
      "a"_a, "b"_a, "into"_a.none());
}

}  // namespace

void bind_workloads(nb::class_<Crew>& type) {
  type.def("apply", [](Crew& self, const Kernel& map, const nb::list& given, const nb::list& out) {
    Arguments arguments;
    arguments.all = arguments_of(given);
    std::vector<AnyArray> into;
    for (const nb::handle cells : out) into.push_back(array_in(cells));
    return with_arrays(self.run(nb::none(), [&](Team& team) { return team.apply(map, arguments, into); }));
  });
  bind_learning(type);
  bind_algebra(type);
}

}  // namespace inspan::python
