"""From NumPy's arrays to NumPy's, beside scikit-learn, SciPy, faiss, igraph, OpenBLAS and ngspice."""

from __future__ import annotations

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import igraph
import numpy as np
from scipy import spatial
from scipy.sparse import linalg
from sklearn import cluster, datasets, linear_model, manifold, metrics, neighbors

import inspan

from .problems import Cases, Work, blobs, labelled, poisson, power_iteration, skeletons, web

ROOT = Path(__file__).parents[3]
DATA = ROOT / os.environ.get("INSPAN_TEST_DATA", "../shared/data")


def wait() -> None:
    """Nothing runs behind the caller's back."""


def copy_of(n: int) -> Work:
    """On all cores."""
    cores = len(os.sched_getaffinity(0))
    sources, targets, threads = (
        np.ones((cores, n // cores), np.float32),
        np.ones((cores, n // cores), np.float32),
        ThreadPoolExecutor(cores),
    )
    return lambda: list(threads.map(np.copyto, targets, sources))


def faiss_kmeans(x: Any, start: Any) -> None:
    faiss.Kmeans(x.shape[1], len(start), niter=20, max_points_per_centroid=len(x), min_points_per_centroid=1).train(
        x, init_centroids=start
    )


def kmeans(team: inspan.Team) -> Cases:
    for n, d, k in [(5000, 8, 10), (1_000_000, 3, 16), (500_000, 16, 100), (200_000, 32, 256), (50_000, 200, 100)]:
        x = blobs(n, d)
        peers = {
            method: partial(cluster.KMeans(k, init=x[:k], n_init=1, max_iter=20, tol=0, algorithm=method).fit, x)
            for method in ("lloyd", "elkan")
        }
        yield (
            f"{n}x{d}, k {k}",
            partial(inspan.kmeans, x, init=x[:k], max_iter=20, tol=0, team=team),
            {**peers, "faiss": partial(faiss_kmeans, x, x[:k])},
        )


def scikit_knn(method: str, x: Any, queries: Any) -> None:
    neighbors.NearestNeighbors(n_neighbors=10, algorithm=method, n_jobs=-1).fit(x).kneighbors(queries)


def scipy_knn(x: Any, queries: Any) -> None:
    spatial.KDTree(x).query(queries, 10, workers=-1)


def knn(team: inspan.Team) -> Cases:
    for n, m, d in [
        (2000, 2000, 8),
        (100_000, 10_000, 3),
        (100_000, 5000, 12),
        (100_000, 5000, 32),
        (50_000, 2000, 200),
    ]:
        x, queries = np.split(blobs(n + m, d), [n])
        peers: dict[str, Work] = {
            method: partial(scikit_knn, method, x, queries) for method in ["brute", "kd_tree"][: 1 + (d < 10)]
        }
        if d < 16:
            peers["SciPy"] = partial(scipy_knn, x, queries)
        yield (
            f"{m} in {n}x{d}",
            partial(inspan.knn, x, queries, 10, team=team),
            {**peers, "faiss": partial(faiss.knn, queries, x, 10)},
        )


def mds(team: inspan.Team) -> Cases:
    for n in (300, 3000):
        x = blobs(n, 10).astype(float)
        delta = metrics.euclidean_distances(x)
        theirs = partial(manifold.smacof, delta, init=x[:, :2], n_init=1, max_iter=20, eps=0)
        yield (
            f"{n} points",
            partial(inspan.mds, delta, metric="precomputed", init=x[:, :2], max_iter=20, eps=0, team=team),
            {"scikit-learn": theirs},
        )


def logistic_regression(team: inspan.Team) -> Cases:
    digits, truth = datasets.load_digits(return_X_y=True)
    cases = {"digits": (digits / 16, truth)}
    for n, d, classes, mixed in [
        (2000, 20, 2, True),
        (500_000, 100, 2, False),
        (500_000, 100, 2, True),
        (100_000, 200, 10, True),
    ]:
        cases[f"{n}x{d}{' mixed' * mixed}, {classes} classes"] = labelled(n, d, classes, mixed)
    for case, (x, y) in cases.items():
        methods = ["lbfgs", "newton-cg", "newton-cholesky"][: 2 + (y.max() < 2)]
        peers: dict[str, Work] = {
            method: partial(linear_model.LogisticRegression(solver=method, max_iter=1000).fit, x, y)
            for method in methods
        }
        yield case, partial(inspan.logistic_regression, x, y, team=team), peers


def pagerank(team: inspan.Team) -> Cases:
    for n in (10_000, 2_000_000):
        graph = web(n)
        theirs = igraph.Graph(n, np.column_stack(graph.nonzero()), directed=True)
        yield (
            f"{n} nodes",
            partial(inspan.pagerank, graph, team=team),
            {"SciPy": partial(power_iteration, np, graph.T, graph.sum(1)), "igraph": theirs.pagerank},
        )


def solve(team: inspan.Team) -> Cases:
    for side in (16, 100):
        a, b = poisson(side)
        yield (
            f"Poisson {side}^3",
            partial(inspan.solve, a, b, team=team),
            {"SciPy": partial(linalg.cg, a, b, rtol=1e-8)},
        )


def matmul(team: inspan.Team) -> Cases:
    for n, d, m in [(300, 300, 300), (1000, 1000, 1000), (4096, 4096, 4096), (100_000, 100, 100)]:
        a, b, out = blobs(n, d), blobs(d, m), np.zeros((n, m), np.float32)
        yield f"{n}x{d}x{m}", partial(inspan.matmul, a, b, out, team=team), {"OpenBLAS": partial(np.matmul, a, b, out)}


def dc(team: inspan.Team) -> Cases:
    run, netlist = partial(subprocess.run, check=True, capture_output=True), DATA / "powergrid/ibmpg1.spice"
    yield (
        "ibmpg1",
        partial(run, [ROOT / "build/inspan", "dc", netlist, "-o", os.devnull]),
        {"ngspice": partial(run, ["ngspice", "-b", netlist])},
    )


ALL = {
    "skeletons": lambda team: skeletons(team, 1 << 27, copy_of),
    **{cases.__name__: cases for cases in (kmeans, knn, mds, logistic_regression, pagerank, solve, matmul, dc)},
}
