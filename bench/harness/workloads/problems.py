"""Seeded inputs, and the skeletons that are timed against a copy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import inspan

Work = Callable[[], object]
# Each case's name, Inspan's call, and the peers' calls.
Cases = Iterator[tuple[str, Work, dict[str, Work]]]


def blobs(n: int, features: int, centres: int = 50) -> Any:
    """They overlap, so that points keep changing their clusters."""
    random = np.random.default_rng(0)
    points = random.standard_normal((n, features), np.float32)
    return points + random.standard_normal((centres, features), np.float32)[random.integers(centres, size=n)]


def labelled(n: int, features: int, classes: int, mixed: bool) -> tuple[Any, Any]:
    """Independent features are the best case for the peers. Mixed ones have singular values that fall as 1 / k."""
    random = np.random.default_rng(0)
    points = random.standard_normal((n, features), np.float32)
    scores = points @ random.normal(0, 2 / features**0.5, (features, classes)) + random.gumbel(size=(n, classes))
    if mixed:
        mixing = np.linalg.qr(random.normal(size=(features, features)))[0] * 10 / np.arange(1, features + 1)[:, None]
        points = points @ mixing.astype(np.float32)
    return points, scores.argmax(1)


def web(n: int) -> Any:
    """Ten edges for a node. Most are to a node nearby, and the others' ends follow a power law."""
    random = np.random.default_rng(0)
    starts = random.integers(n, size=10 * n, dtype=np.int32)
    near = (starts + random.integers(-500, 500, len(starts))) % n
    ends = np.where(
        random.random(len(starts)) < 0.7, near, random.permutation(n)[(n * random.random(len(starts)) ** 3).astype(int)]
    )
    graph = sparse.csr_array((np.ones(len(starts)), (starts, ends.astype(np.int32))), (n, n))
    graph.data[:] = 1
    return graph


def poisson(side: int) -> tuple[Any, Any]:
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = sparse.kronsum(sparse.kronsum(line, line), line, "csr")
    return matrix, np.random.default_rng(0).random(side**3)


def power_iteration(arrays: Any, incoming: Any, leaving: Any) -> Any:
    """PageRank with `arrays` as NumPy."""
    rank, stranded = arrays.full(len(leaving), 1 / len(leaving)), arrays.flatnonzero(leaving == 0)
    per_weight = 0.85 / arrays.maximum(leaving, 1)
    while True:
        old, rank = rank, incoming @ (rank * per_weight) + (0.15 + 0.85 * rank[stranded].sum()) / len(rank)
        if abs(rank - old).sum() <= 1e-8:
            return rank


def skeletons(team: inspan.Team, n: int, copy_of: Callable[[int], Work]) -> Cases:
    """The copy moves as many bytes as the skeleton must."""
    x = inspan.Array(np.random.default_rng(0).random(n, np.float32))
    y, z = inspan.Array(x), inspan.Array.zeros(n)
    yield (
        "map",
        partial(inspan.map(lambda x, y, a: a * x + y), x, y, 2.0, out=z, team=team),
        {"copy": copy_of(3 * n // 2)},
    )
    yield "reduce", partial(inspan.map(lambda x: inspan.sum(x)), x, team=team), {"copy": copy_of(n // 2)}
    yield "scan", partial(inspan.map(lambda x: inspan.scan(inspan.sum(x))), x, out=z, team=team), {"copy": copy_of(n)}
