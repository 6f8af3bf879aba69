"""Adam in the eigenvectors of each matrix's gradients (Vyas and others' SOAP), which needs far fewer iterations."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

MEMORY, LONG_MEMORY = 0.93, 0.99


class Moments:
    """Of one parameter, whose last two axes are a matrix."""

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.mean, self.square = torch.zeros_like(parameter), torch.zeros_like(parameter)
        self.bases = [
            torch.eye(n, device=parameter.device).expand(*parameter.shape[:-2], n, n) for n in parameter.shape[-2:]
        ]
        self.spreads = [torch.zeros_like(basis) for basis in self.bases]

    def step(self, rate: float, count: int, turns: bool) -> None:
        gradient = self.parameter.grad
        self.mean.lerp_(gradient, 1 - MEMORY)
        self.spreads[0].lerp_(gradient @ gradient.mT, 1 - LONG_MEMORY)
        self.spreads[1].lerp_(gradient.mT @ gradient, 1 - LONG_MEMORY)
        if turns:
            old, self.bases = self.bases, [torch.linalg.eigh(one.cpu().double())[1].to(one) for one in self.spreads]
            self.square = (self.bases[0].mT @ old[0]) ** 2 @ self.square @ (old[1].mT @ self.bases[1]) ** 2
        left, right = self.bases
        self.square.lerp_((left.mT @ gradient @ right) ** 2, 1 - LONG_MEMORY)
        scale = (self.square / (1 - LONG_MEMORY**count)).sqrt() + 1e-9
        self.parameter.sub_(left @ (left.mT @ self.mean @ right / scale) @ right.mT, alpha=rate)


class Optimiser:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.all = [Moments(parameter) for parameter in parameters if parameter.numel()]
        self.count = 0

    @torch.no_grad()
    def step(self, rate: float, turn_every: int) -> None:
        self.count += 1
        for moments in self.all:
            moments.step(rate, self.count, self.count % turn_every == 0)
            moments.parameter.grad = None
