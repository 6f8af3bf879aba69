"""The members as the peers run them. bench/runner/suite.cpp gives Inspan the same inputs and params."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import TypeVar

from .formula import Expr, Offset, apply, reads

T = TypeVar("T")
Phase = dict[int, Expr]
UNIT = (0.25, 0.5)
CONSTANT = 0.5  # What the rule `constant` puts outside the grid.


@dataclass(frozen=True)
class Member:
    rank: int
    ranges: list[tuple[float, float]]  # Each field starts as noise in [low, low + span).
    phases: list[Phase]  # Each gives new values to some fields.
    leapfrog: bool = False  # The first two fields trade places after each step, which saves a copy.
    sensitivity: float = 1  # Widens the tolerance for a formula that amplifies rounding errors.

    @property
    def centre(self) -> Offset:
        return (0,) * self.rank

    @cached_property
    def neighbours(self) -> set[tuple[int, Offset]]:
        values = [value for phase in self.phases for value in phase.values()]
        return {read for value in values for read in reads(value, self.centre) if any(read[1])}

    @cached_property
    def radius(self) -> int:
        return max(abs(d) for _, offset in self.neighbours for d in offset)

    @cached_property
    def updated(self) -> list[int]:
        return [0, 1] if self.leapfrog else sorted(field for phase in self.phases for field in phase)

    @cached_property
    def buffered(self) -> list[int]:
        """The fields that a phase both reads off centre and writes. The others are updated in place."""
        return sorted(
            {
                field
                for phase in self.phases
                for value in phase.values()
                for field, offset in reads(value, self.centre)
                if any(offset) and field in phase
            }
        )

    def after_step(self, fields: list[T]) -> list[T]:
        return [fields[1], fields[0], *fields[2:]] if self.leapfrog else fields


def total(terms: Iterable[Expr]) -> Expr:
    return reduce(add, terms)


def star(u: Expr, rank: int, distance: int = 1) -> Expr:
    return total(u(*(d * (a == axis) for a in range(rank))) for axis in range(rank) for d in (-distance, distance))


def divergence(east: Expr, south: Expr) -> Expr:
    return (east - east(0, -1)) + (south - south(-1, 0))


def fields(count: int) -> list[Expr]:
    return [Expr("field", value=number) for number in range(count)]


def heat(rank: int, fourier: float = 0.125) -> Member:
    (u,) = fields(1)
    return Member(rank, [UNIT], [{0: (1 - 2 * rank * fourier) * u + fourier * star(u, rank)}])


def conductivity(dt: float = 0.25) -> Member:
    u, k = fields(2)
    flow = divergence((k + k(0, 1)) * (u(0, 1) - u), (k + k(1, 0)) * (u(1, 0) - u))
    return Member(2, [UNIT, UNIT], [{0: u + dt / 2 * flow}])


def box(*weights: float) -> Member:
    (u,) = fields(1)
    offsets = list(itertools.product((-1, 0, 1), repeat=len(weights) - 1))
    shells = (total(u(*o) for o in offsets if sum(map(abs, o)) == shell) for shell in range(len(weights)))
    return Member(len(weights) - 1, [UNIT], [{0: total(w * shell for w, shell in zip(weights, shells, strict=True))}])


def wave() -> Member:
    u, previous, velocity = fields(3)
    weights = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)
    laplacian = 3 * weights[0] * u + total(weights[d] * star(u, 3, d) for d in range(1, 5))
    following = 2 * u - previous + velocity * velocity * laplacian
    return Member(3, [UNIT, UNIT, (0.25, 0.125)], [{1: following}], leapfrog=True, sensitivity=4)


def gray_scott(feed: float = 0.04, kill: float = 0.05) -> Member:
    u, v = fields(2)
    reaction = u * v * v
    next_u = (1 - 4 * 0.16 - feed) * u + 0.16 * star(u, 2) - reaction + feed
    next_v = (1 - 4 * 0.08 - feed - kill) * v + 0.08 * star(v, 2) + reaction
    return Member(2, [UNIT, (0.125, 0.25)], [{0: next_u, 1: next_v}])


def fdtd(courant: float = 0.5) -> Member:
    hx, hy, ez = fields(3)
    magnetic = {0: hx - courant * (ez(1, 0) - ez), 1: hy + courant * (ez(0, 1) - ez)}
    return Member(2, [UNIT] * 3, [magnetic, {2: ez + courant * ((hy - hy(0, -1)) - (hx - hx(-1, 0)))}])


def perona_malik(kappa: float = 0.2, dt: float = 0.2) -> Member:
    (u,) = fields(1)
    east, south = (d * apply("exp", -1 / kappa**2 * (d * d)) for d in (u(0, 1) - u, u(1, 0) - u))
    return Member(2, [UNIT], [{0: u + dt * divergence(east, south)}], sensitivity=10)


def brightness(dt: float = 0.25) -> Member:
    (m,) = fields(1)
    x, y = 0.5 * (m(0, 1) - m(0, -1)), 0.5 * (m(1, 0) - m(-1, 0))
    xx, yy = m(0, 1) + m(0, -1) - 2 * m, m(1, 0) + m(-1, 0) - 2 * m
    twice_xy = 0.5 * ((m(1, 1) - m(1, -1)) - (m(-1, 1) - m(-1, -1)))
    x2, y2 = x * x, y * y
    speed = apply("cbrt", xx * y2 - x * y * twice_xy + yy * x2) / (apply("sqrt", x2 + y2) + 1)
    return Member(2, [(64, 128)], [{0: m + dt * speed}], sensitivity=10)


MEMBERS = {
    "heat1d": heat(1),
    "heat2d": heat(2),
    "heat3d": heat(3),
    "conductivity": conductivity(),
    "box9": box(0.4, 0.1, 0.05),
    "box27": box(0.26, 0.07, 0.02, 0.01),
    "wave": wave(),
    "gray-scott": gray_scott(),
    "fdtd": fdtd(),
    "perona-malik": perona_malik(),
    "brightness": brightness(),
}
