"""The learned diffusion in PyTorch. src/solvers/denoise/learned/kernel.cpp is the same step in the kernel language."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Form:
    """The grid is cut into cells of two pixels a side. A filter covers `side` cells on each axis.

    The `hidden` colours follow the picture's. They start at zero, and are for the steps to pass things on in.
    """

    rank: int
    colours: int
    side: int
    filters: int
    steps: int
    hidden: int = 0

    @property
    def phases(self) -> int:
        return (self.colours + self.hidden) * 2**self.rank

    @property
    def offsets(self) -> list[tuple[int, ...]]:
        return list(itertools.product(range(self.side), repeat=self.rank))

    @property
    def taps(self) -> int:
        return len(self.offsets) * self.phases

    def places(self) -> Tensor:
        """For each tap: its colour, and its pixel on each axis."""
        corners = list(itertools.product((0, 1), repeat=self.rank))
        return torch.tensor(
            [
                [colour, *(2 * cell + pixel for cell, pixel in zip(offset, corner, strict=True))]
                for offset in self.offsets
                for colour in range(self.colours + self.hidden)
                for corner in corners
            ]
        )

    def operations(self) -> float:
        """For a pixel."""
        return self.steps * self.filters * (2 * self.taps + self.filters + 5) / 2**self.rank


def to_cells(pixels: Tensor) -> Tensor:
    """From (batch, colour, *pixels) to (phase, batch, *cells)."""
    rank = pixels.ndim - 2
    halves = pixels.reshape(*pixels.shape[:2], *(n for extent in pixels.shape[2:] for n in (extent // 2, 2)))
    return halves.permute(1, *range(3, 2 * rank + 2, 2), 0, *range(2, 2 * rank + 2, 2)).flatten(0, rank).contiguous()


def cosines(form: Form) -> Tensor:
    """The first filters: the slowest cosine waves that have no mean, and of the colours' mean first."""
    places, extents = form.places(), [form.colours] + [2 * form.side] * form.rank
    waves = [wave for wave in itertools.product(*map(range, extents)) if any(wave[1:])]
    waves.sort(key=lambda wave: math.hypot(*wave[1:]) * (1.6 if wave[0] else 1))
    bank = torch.cos(math.pi * torch.tensor(waves)[:, None] * (places + 0.5) / torch.tensor(extents)).prod(2)
    return nn.functional.normalize(bank * (places[:, 0] < form.colours), dim=1)[torch.arange(form.filters) % len(bank)]


def window(padded: Tensor, offset: tuple[int, ...], less: int) -> Tensor:
    return padded[(..., *(slice(at, at + n - less) for at, n in zip(offset, padded.shape[2:], strict=True)))]


def gather(padded: Tensor, form: Form) -> Tensor:
    return torch.stack([window(padded, offset, form.side - 1) for offset in form.offsets])


def scatter(patches: Tensor, form: Form) -> Tensor:
    """The transpose of gather."""
    total = patches.new_zeros(*patches.shape[1:3], *(n + form.side - 1 for n in patches.shape[3:]))
    for patch, offset in zip(patches, form.offsets, strict=True):
        window(total, offset, form.side - 1).add_(patch)
    return total


class Transposed(torch.autograd.Function):
    """Autograd's own way through many slices takes longer than the filters do."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, values: Tensor, form: Form, gathers: bool) -> Tensor:
        context.way = form, not gathers
        return (gather if gathers else scatter)(values, form)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None, None]:
        return Transposed.apply(gradient, *context.way), None, None


class Shrinkage(torch.autograd.Function):
    """z g (a + b g), with g = 1 / (1 + mix z^2). It takes half the passes over memory that autograd would."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, z: Tensor, mix: Tensor, a: Tensor, b: Tensor) -> Tensor:
        energy = z * z
        g = (mix @ energy).add_(1).reciprocal_()
        gain = (g * b).add_(a).mul_(g)
        context.save_for_backward(z, mix, b, energy, g, gain)
        return z * gain

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, ...]:
        z, mix, b, energy, g, gain = context.saved_tensors
        of_a = (gradient * z).mul_(g)
        of_b = of_a * g
        # The fall of the loss with the denominator.
        fall = (of_b * g).mul_(b).addcmul_(of_a, gain)
        of_z = (-2 * mix.T @ fall).mul_(z).addcmul_(gradient, gain)
        return of_z, -(fall @ energy.T), of_a.sum(1, keepdim=True), of_b.sum(1, keepdim=True)


class Diffusion(nn.Module):
    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form
        steps, filters = form.steps, form.filters
        self.analysis = nn.Parameter(cosines(form) + 0.02 * torch.randn(steps, filters, form.taps))
        self.synthesis = nn.Parameter(self.analysis.detach().clone())
        # The root of what the step uses, which keeps that positive.
        self.mix = nn.Parameter(0.25 * torch.eye(filters) + 0.08 * torch.rand(steps, filters, filters))
        # Each of these has a value for white noise, and a change with the noise's correlation.
        self.gains = nn.Parameter(torch.tensor([0.3, 0])[:, None, None].repeat(steps, 1, 2, filters))
        self.pull = nn.Parameter(torch.tensor([0.05, 0]).repeat(steps, 1))
        self.register_buffer("places", form.places())
        self.register_buffer("seen", self.places[:, 0] < form.colours)

    def filters(self) -> tuple[Tensor, Tensor]:
        """With no mean in any colour, so that a step neither sees the brightness nor shifts it."""
        alike = (self.places[:, None, 0] == self.places[None, :, 0]).float()
        centre = torch.eye(self.form.taps, device=alike.device) - self.seen * alike / alike.sum(0)
        return self.analysis @ centre, self.synthesis @ centre / len(self.form.offsets)

    def noise_gains(self, analysis: Tensor, correlation: Tensor) -> Tensor:
        """Each filter's variance under noise with this correlation between neighbours, over that under white noise."""
        analysis, apart = analysis * self.seen, self.places[:, None] - self.places[None]
        covariance = (apart[..., 0] == 0) * (correlation ** (apart[..., 1:] ** 2)).prod(2)
        return 0.99 * ((analysis @ covariance) * analysis).sum(2) / (analysis**2).sum(2) + 0.01

    def forward(self, f: Tensor, correlation: Tensor) -> Tensor:
        """`f` is in cells, and in units of the noise. The correlation is for each axis."""
        form, margin = self.form, self.form.side - 1
        analysis, synthesis = self.filters()
        weights = 1 / self.noise_gains(analysis, correlation)[:, None]
        condition = torch.stack([torch.ones_like(correlation[0]), correlation.mean()])
        gains, pull = torch.einsum("i,tijk->tjk", condition, self.gains)[..., None], self.pull @ condition
        mix = self.mix**2 * weights
        own = len(f)
        u = f = torch.cat([f, f.new_zeros(form.phases - own, *f.shape[1:])])
        for t in range(form.steps):
            x = Transposed.apply(nn.functional.pad(u, (margin,) * 2 * form.rank, "replicate"), form, True)
            z = analysis[t] @ x.view(form.taps, -1)
            y = synthesis[t].T @ Shrinkage.apply(z, mix[t], *gains[t])
            change = window(Transposed.apply(y.view(x.shape), form, False), (margin,) * form.rank, 2 * margin)
            u = torch.lerp(u, f, pull[t]) - change
        return u[:own]
