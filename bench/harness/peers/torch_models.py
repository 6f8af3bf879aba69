"""The denoising models whose steps can be fused, as PyTorch formulas."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import combinations
from typing import Any

import torch


def shifted(u: Any, axis: int, offset: int) -> Any:
    """With the border replicated."""
    places = (torch.arange(u.shape[axis], device=u.device) + offset).clamp(0, u.shape[axis] - 1)
    return u.index_select(axis, places)


def central(u: Any, axis: int) -> Any:
    return (shifted(u, axis, 1) - shifted(u, axis, -1)) / 2


def net(flux: Any, axis: int) -> Any:
    return torch.diff(flux, dim=axis, prepend=torch.zeros_like(flux.narrow(axis, 0, 1)))


def perona_malik(u: Any) -> tuple[Any, ...]:
    differences = [shifted(u, axis, offset) - u for axis in range(u.ndim) for offset in (-1, 1)]
    return (u + 0.1 * sum(d * torch.exp(-((d / 0.2) ** 2)) for d in differences),)


def curvature(u: Any) -> tuple[Any, ...]:
    first = [central(u, axis) for axis in range(u.ndim)]
    second = [shifted(u, axis, 1) + shifted(u, axis, -1) - 2 * u for axis in range(u.ndim)]
    bend = sum(
        first[i] ** 2 * second[j] + first[j] ** 2 * second[i] - 2 * first[i] * first[j] * central(first[i], j)
        for i, j in combinations(range(u.ndim), 2)
    )
    gradient = sum(d * d for d in first)
    return (torch.where(gradient < 1e-12, u, u + 0.05 * bend / gradient),)


def tv(u: Any, f: Any, *p: Any) -> tuple[Any, ...]:
    tau = 0.5 / u.ndim
    gradient = [shifted(u, axis, 1) - u for axis in range(u.ndim)]
    scale = 1 + tau / 0.1 * torch.sqrt(sum(d * d for d in gradient))
    p = tuple((old - tau * d) / scale for old, d in zip(p, gradient, strict=True))
    return f - sum(net(along, axis) for axis, along in enumerate(p)), f, *p


MODELS: dict[str, Callable[..., tuple[Any, ...]]] = {"perona-malik": perona_malik, "curvature": curvature, "tv": tv}


def compiled(model: str) -> Callable[[Any, int], Any]:
    """From a NumPy array to another. It returns the seconds of the steps alone."""
    step = torch.compile(MODELS[model], dynamic=False)

    def run(image: Any, steps: int) -> Any:
        u = torch.tensor(image, device="cuda")
        state = (u, u.clone(), *(torch.zeros_like(u) for _ in u.shape)) if model == "tv" else (u,)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps - (model == "tv")):
            state = step(*state)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        state[0].cpu().numpy()
        return seconds

    return run
