"""Classic workloads, with the parameters of scikit-learn and SciPy. Each also takes a team's options.

They raise InputError at a bad shape, an index out of range or a value that is not finite, and Error if they have not
converged in time, unless the tolerance is 0.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ._core import Cells, InputError
from ._fields import check_out
from ._iterate import whole
from ._operands import Operands, is_sparse

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._teams import JobOptions


class Clustering(NamedTuple):
    cluster_centers: Any
    labels: Any
    inertia: float
    n_iter: int


class Neighbours(NamedTuple):
    distances: Any
    indices: Any


class Embedding(NamedTuple):
    embedding: Any
    stress: float
    n_iter: int


class Classifier(NamedTuple):
    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    classes: NDArray[Any]
    n_iter: int

    def decision_function(self, X: Any) -> Any:
        scores = (X if is_sparse(X) else np.asarray(X)) @ self.coef.T + self.intercept
        return scores[:, 0] if len(self.coef) == 1 else scores

    def predict_proba(self, X: Any) -> Any:
        scores = self.decision_function(X)
        scores = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def predict(self, X: Any) -> Any:
        return self.classes[self.predict_proba(X).argmax(1)]


def dense(points: Any) -> Any:
    return points.toarray() if is_sparse(points) else points


def seed(random_state: int) -> int:
    return whole("random_state", random_state or 0) % 2**64


def like(points: Any, start: Any) -> Any:
    """A start takes the points' type, and does not widen them."""
    narrow = start is not None and str(getattr(points, "dtype", "")).endswith("float32")
    return np.asarray(start, np.float32) if narrow and isinstance(start, np.ndarray | list) else start


def kmeans(
    X: Any,
    n_clusters: int | None = None,
    *,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    random_state: int = 0,
    **options: Unpack[JobOptions],
) -> Any:
    """Lloyd's k-means. Returns the `cluster_centers`, the `labels`, the `inertia` and `n_iter`.

    Args:
        n_clusters: By default as many as `init` has, or else 8.
        init: "k-means++", or the first centres.
        tol: Of the centres' squared moves in sum, over the features' mean variance.
    """
    if isinstance(init, str) and init != "k-means++":
        raise InputError(f"init: expected 'k-means++' or an array of centres, not {init!r}")
    start = None if isinstance(init, str) else like(X, init)
    count = whole("n_clusters", (8 if start is None else len(start)) if n_clusters is None else n_clusters)
    with Operands(options, [dense(X), start], floating=True) as given:
        centres, labels, inertia, n_iter, report = given.team.kmeans(
            given[0], count, given[1], whole("n_init", n_init), whole("max_iter", max_iter), tol, seed(random_state)
        )
        return given.outcome(Clustering(given.result(centres), given.result(labels), inertia, n_iter), report)


def knn(X: Any, queries: Any = None, n_neighbors: int = 5, **options: Unpack[JobOptions]) -> Any:
    """The `distances` and `indices` of each query's nearest rows of X, exactly and in order.

    With no queries, each row gets its neighbours among the others.
    """
    with Operands(options, [dense(X), dense(queries)], floating=True) as given:
        distances, indices, report = given.team.knn(given[0], given[1], whole("n_neighbors", n_neighbors))
        return given.outcome(Neighbours(given.result(distances), given.result(indices)), report)


def mds(
    X: Any,
    n_components: int = 2,
    *,
    metric: Literal["euclidean", "precomputed"] = "euclidean",
    init: Any = None,
    n_init: int = 1,
    max_iter: int = 300,
    eps: float = 1e-6,
    random_state: int = 0,
    **options: Unpack[JobOptions],
) -> Any:
    """Metric multidimensional scaling by SMACOF. Returns the `embedding`, its `stress` and `n_iter`.

    Args:
        X: Points, or with `metric="precomputed"` a symmetric matrix of dissimilarities.
        init: The first embedding. By default it is random.
        eps: Of the fall in stress, over the sum of squared distances.
    """
    if metric not in ("euclidean", "precomputed"):
        raise InputError(f"metric: expected 'euclidean' or 'precomputed', not {metric!r}")
    components = whole("n_components", n_components if np.ndim(init) != 2 else np.shape(init)[1])
    with Operands(options, [dense(X), like(X, init)], floating=True) as given:
        found, stress, n_iter, report = given.team.mds(
            given[0],
            components,
            metric == "precomputed",
            given[1],
            whole("n_init", n_init),
            whole("max_iter", max_iter),
            eps,
            seed(random_state),
        )
        return given.outcome(Embedding(given.result(found), stress, n_iter), report)


def numbered(y: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
    y = np.asarray(y)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError("logistic_regression: y has a NaN or an infinity")
    if y.dtype.kind == "f" and (y % 1).any():
        raise InputError("logistic_regression: y has fractions, but must name classes")
    # Labels that already number their classes need no sorting.
    if y.dtype.kind in "iu" and y.ndim == 1 and y.size and y.min() == 0 and (last := int(y.max())) < y.size:
        labels = y.astype(np.int32)
        if last == 1 or np.bincount(labels).all():
            return np.arange(last + 1, dtype=y.dtype), labels
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y).astype(np.int32)


def logistic_regression(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    fit_intercept: bool = True,
    max_iter: int = 1000,
    tol: float = 1e-4,
    **options: Unpack[JobOptions],
) -> Any:
    """Binary or multinomial, with an L2 penalty of 1 / C. The result has `coef`, `intercept`, `classes` and `predict`.

    Args:
        tol: Of each part of the mean loss's gradient.
    """
    classes, labels = numbered(y)
    with Operands(options, [X], floating=True) as given:
        coef, intercept, n_iter, report = given.team.logistic_regression(
            given[0], Cells.borrow("int32", labels), C, bool(fit_intercept), whole("max_iter", max_iter), tol
        )
        return given.outcome(Classifier(coef.release(), intercept.release(), classes, n_iter), report)


def require_sparse(what: str, matrix: Any) -> None:
    if not is_sparse(matrix):
        raise InputError(f"{what} must be a scipy.sparse matrix, not a {type(matrix).__name__}")


def pagerank(
    A: Any,
    alpha: float = 0.85,
    *,
    personalization: Any = None,
    max_iter: int = 1000,
    tol: float = 1e-8,
    **options: Unpack[JobOptions],
) -> Any:
    """Each node's rank, where `A[i, j]` is the weight of the edge from i to j. A matrix in CSC form is the quickest.

    Args:
        personalization: Where jumps land, and those from nodes with no way out. By default, anywhere.
        tol: Of the ranks' changes in sum.
    """
    require_sparse("pagerank: A", A)
    turned = A.format != "csr"
    with Operands(options, [A.T if turned else A, personalization], floating=True, precision="float64") as given:
        rank, _, report = given.team.pagerank(given[0], alpha, given[1], whole("max_iter", max_iter), tol, turned)
        return given.outcome(given.result(rank), report)


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-8,
    atol: float = 0.0,
    maxiter: int | None = None,
    **options: Unpack[JobOptions],
) -> Any:
    """The x for which |b - A x| is within rtol |b| or atol, for a sparse symmetric positive definite A."""
    require_sparse("solve: A", A)
    with Operands(options, [A.T if A.format == "csc" else A, b, x0], floating=True, precision="float64") as given:
        x, _, report = given.team.solve(given[0], given[1], given[2], rtol, atol, maxiter and whole("maxiter", maxiter))
        return given.outcome(given.result(x), report)


def matmul(a: Any, b: Any, out: Any = None, **options: Unpack[JobOptions]) -> Any:
    """The product of two matrices, of which the first may be sparse. Each cell is summed in index order."""
    with Operands(options, [a, dense(b)], floating=True) as given:
        if out is not None:
            check_out(out, (*np.shape(a)[:1], *np.shape(b)[1:]), given.type_of(0) or "")
        (product,), report = given.team.matmul(given[0], given[1], None if out is None else given.place_for(out))
        return given.outcome(given.result(product, out), report)
