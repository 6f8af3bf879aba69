"""With the inputs on the GPU, beside PyTorch and CuPy in true float32."""

from __future__ import annotations

from functools import partial
from typing import Any

import cupy
import torch
from cupyx.scipy import sparse
from cupyx.scipy.sparse import linalg

import inspan

from .problems import Cases, Work, blobs, labelled, poisson, power_iteration, skeletons, web

wait = torch.cuda.synchronize


def both(values: Any) -> tuple[inspan.Array, Any]:
    return inspan.Array(values), torch.tensor(values, device="cuda")


def copy_of(n: int) -> Work:
    return partial(torch.Tensor.copy_, torch.empty(n, device="cuda"), torch.rand(n, device="cuda"))


def torch_kmeans(x: Any, k: int) -> None:
    centres, old = x[:k], torch.zeros(len(x), device="cuda")
    for _ in range(20):
        labels = torch.addmm((centres**2).sum(1), x, centres.T, alpha=-2).argmin(1)
        centres = torch.zeros_like(centres).index_add_(0, labels, x) / torch.bincount(labels, minlength=k)[:, None]
        if torch.equal(old, old := labels):
            return


def kmeans(team: inspan.Team) -> Cases:
    for n, d, k in [(5000, 8, 10), (10_000_000, 3, 16), (4_000_000, 32, 256), (500_000, 200, 100)]:
        x = blobs(n, d)
        ours, theirs = both(x)
        yield (
            f"{n}x{d}, k {k}",
            partial(inspan.kmeans, ours, init=x[:k], max_iter=20, tol=0, team=team),
            {"PyTorch": partial(torch_kmeans, theirs, k)},
        )


def torch_knn(x: Any, queries: Any) -> None:
    norms = (x**2).sum(1)
    for some in queries.split(2**30 // len(x)):
        torch.addmm(norms, some, x.T, alpha=-2).topk(10, largest=False)


def knn(team: inspan.Team) -> Cases:
    for n, m, d in [(5000, 5000, 8), (1_000_000, 10_000, 3), (1_000_000, 10_000, 32), (200_000, 10_000, 200)]:
        x = blobs(n + m, d)
        ours, theirs = zip(both(x[:n]), both(x[n:]), strict=True)
        yield f"{m} in {n}x{d}", partial(inspan.knn, *ours, 10, team=team), {"PyTorch": partial(torch_knn, *theirs)}


def torch_mds(delta: Any, x: Any) -> None:
    for _ in range(20):
        distances = torch.cdist(x, x)
        ratios = torch.where(distances > 0, delta / distances, 0)
        x = (ratios.sum(1, keepdim=True) * x - ratios @ x) / len(x)
        float(torch.dist(distances, delta))


def mds(team: inspan.Team) -> Cases:
    for n in (1000, 15_000):
        x = blobs(n, 10)
        points = torch.tensor(x, device="cuda")
        ours, theirs = both(torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist").cpu().numpy())
        yield (
            f"{n} points",
            partial(inspan.mds, ours, metric="precomputed", init=x[:, :2], max_iter=20, eps=0, team=team),
            {"PyTorch": partial(torch_mds, theirs, points[:, :2].clone())},
        )


def torch_logistic(x: Any, y: Any, classes: int) -> None:
    model = torch.nn.Linear(x.shape[1], classes if classes > 2 else 1, device="cuda")
    method = torch.optim.LBFGS(
        model.parameters(), max_iter=1000, tolerance_grad=1e-4, history_size=10, line_search_fn="strong_wolfe"
    )
    functions = torch.nn.functional

    def loss() -> Any:
        method.zero_grad()
        z = model(x)
        value = (
            functions.cross_entropy(z, y)
            if classes > 2
            else functions.binary_cross_entropy_with_logits(z[:, 0], y.float())
        )
        value = value + (model.weight**2).sum() / (2 * len(x))
        value.backward()
        return value

    method.step(loss)


def logistic_regression(team: inspan.Team) -> Cases:
    for n, d, classes, mixed in [(2000, 20, 2, True), (2_000_000, 100, 2, False), (500_000, 200, 10, True)]:
        x, y = labelled(n, d, classes, mixed)
        ours, theirs = both(x)
        yield (
            f"{n}x{d}{' mixed' * mixed}, {classes} classes",
            partial(inspan.logistic_regression, ours, y, team=team),
            {"PyTorch": partial(torch_logistic, theirs, torch.tensor(y, device="cuda"), classes)},
        )


def cupy_pagerank(incoming: Any) -> None:
    """A sparse matrix starts on the host, here and in `solve`."""
    matrix = sparse.csr_matrix(incoming)
    power_iteration(cupy, matrix, cupy.bincount(matrix.indices, minlength=matrix.shape[0])).get()


def pagerank(team: inspan.Team) -> Cases:
    for n in (10_000, 2_000_000):
        graph = web(n).tocsc()
        yield f"{n} nodes", partial(inspan.pagerank, graph, team=team), {"CuPy": partial(cupy_pagerank, graph.T)}


def cupy_solve(a: Any, b: Any) -> None:
    linalg.cg(sparse.csr_matrix(a), cupy.asarray(b), rtol=1e-8)[0].get()


def solve(team: inspan.Team) -> Cases:
    for side in (16, 180):
        a, b = poisson(side)
        yield f"Poisson {side}^3", partial(inspan.solve, a, b, team=team), {"CuPy": partial(cupy_solve, a, b)}


def matmul(team: inspan.Team) -> Cases:
    for n in (1000, 4096, 8192):
        (a, x), (b, y), (out, z) = both(blobs(n, n)), both(blobs(n, n, 9)), both(blobs(n, n, 1))
        yield (
            f"{n}x{n}x{n}",
            partial(inspan.matmul, a, b, out, team=team),
            {"cuBLAS": partial(torch.matmul, x, y, out=z)},
        )


ALL = {
    "skeletons": lambda team: skeletons(team, 1 << 29, copy_of),
    **{cases.__name__: cases for cases in (kmeans, knn, mds, logistic_regression, pagerank, solve, matmul)},
}
