"""The peers' inputs, and their layout in memory. `xp` is numpy, cupy, torch or jax.numpy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..cases import Case
from ..formula import Offset, Translator
from ..suite import CONSTANT, Phase

PERIOD = 61


def source_index(index: Any, extent: int, rule: str) -> Any:
    """The cell that a rule copies to each index."""
    if rule == "periodic":
        return index % extent
    if rule == "mirror":
        return extent - 1 - abs(extent - 1 - abs(index))
    return index.clip(0, extent - 1)


def noise(case: Case, field: int, xp: Any = np, start: Offset = (), shape: Offset = ()) -> Any:
    """The runner's input, or the window of its endless pattern at `start`. One period is computed and then tiled."""
    shape = shape or case.shape
    n = np.array(field + 1)
    for first in start or case.member.centre:
        n = n[..., None] * PERIOD + (first + np.arange(PERIOD)) % PERIOD
    low, span = case.member.ranges[field]
    cells = xp.asarray((low + span * ((n * n * 1640531 >> 14) & 1023) / 1024).astype(case.precision))
    for axis in reversed(range(len(shape))):
        repeats = tuple(math.ceil(shape[axis] / PERIOD) if other == axis else 1 for other in range(len(shape)))
        cells = xp.tile(cells, repeats)[(slice(None),) * axis + (slice(shape[axis]),)]
    return cells


@dataclass(frozen=True)
class Frame:
    """A grid in a flat array: the box of cells that a step computes, inside a margin as wide as the stencil's radius.

    With the rule `fixed` the margin is the grid's own edge. With the others it is ghost cells.
    """

    case: Case
    align: int = 1  # Each row of the box starts at a multiple of this many cells.
    slack: int = 0  # Rows or planes after the last, for a kernel that reads past the end.

    @property
    def margin(self) -> int:
        return self.case.member.radius

    @property
    def ghosts(self) -> int:
        return 0 if self.case.rule == "fixed" else self.margin

    @property
    def copies_ghosts(self) -> bool:
        return self.case.rule not in ("fixed", "constant")

    @cached_property
    def box(self) -> Offset:
        return tuple(n + 2 * (self.ghosts - self.margin) for n in self.case.shape)

    @cached_property
    def corner(self) -> Offset:
        """Of the box."""
        return (self.margin,) * (len(self.box) - 1) + (self.aligned(self.margin),)

    @cached_property
    def shape(self) -> Offset:
        *outer, row = (first + n + self.margin for first, n in zip(self.corner, self.box, strict=True))
        extents = [*outer, self.aligned(row)]
        return (extents[0] + self.slack, *extents[1:])

    @cached_property
    def strides(self) -> Offset:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def aligned(self, cells: int) -> int:
        return -(-cells // self.align) * self.align

    def flat(self, offset: Offset) -> int:
        return sum(d * stride for d, stride in zip(offset, self.strides, strict=True))

    def window(self, offset: Offset, grow: int = 0) -> tuple[slice, ...]:
        """The box, moved and grown."""
        return tuple(
            slice(c + d - grow, c + d + n + grow) for c, d, n in zip(self.corner, offset, self.box, strict=True)
        )

    @property
    def grid(self) -> tuple[slice, ...]:
        return self.window(self.case.member.centre, self.margin - self.ghosts)

    @cached_property
    def ghost_copies(self) -> tuple[Any, Any]:
        """The flat index of each cell of the margin, and of the cell that it copies: itself if it never changes."""
        targets, sources = [], []
        for side_axis in range(len(self.box)):
            target, source = np.array(0), np.array(0)
            for axis, (first, n, stride) in enumerate(zip(self.corner, self.box, self.strides, strict=True)):
                if axis == side_axis:
                    index = np.r_[-self.margin : 0, n : n + self.margin]
                else:
                    index = np.arange(n) if axis < side_axis else np.arange(-self.margin, n + self.margin)
                copied = source_index(index, n, self.case.rule) if self.copies_ghosts else index
                target = target[..., None] + (first + index) * stride
                source = source[..., None] + (first + copied) * stride
            targets.append(target.ravel())
            sources.append(source.ravel())
        return np.concatenate(targets), np.concatenate(sources)

    def values(self, phase: Phase, arrays: Any, functions: dict[str, Callable[..., Any]]) -> dict[int, Any]:
        """A phase's new values on the box, from slices of arrays that have this frame."""
        code = Translator(lambda field, offset: arrays[field][self.window(offset)], functions)
        return {field: code.at(value, self.case.member.centre) for field, value in phase.items()}

    def input(self, field: int, xp: Any = np) -> Any:
        """A field's input with its margin filled."""
        cells = noise(self.case, field, xp, tuple(-part.start for part in self.grid), self.shape).reshape(-1)
        if self.case.rule != "fixed":
            targets, sources = map(xp.asarray, self.ghost_copies)
            cells[targets] = cells[sources] if self.copies_ghosts else CONSTANT
        return cells.reshape(self.shape)


def aligned_copy(array: Any) -> Any:
    """A NumPy array that starts on a cache line."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
