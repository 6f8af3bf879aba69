"""Devito with OpenMP and its `advanced` optimisations. Ghost cells are part of its grid, and equations fill them."""

from functools import partial
from typing import Any

import devito
import numpy as np
import sympy

from ..cases import Case
from ..formula import Offset, Translator
from . import CORES, SMALL_CELLS, Run, Variants
from .grids import Frame, source_index

devito.configuration["language"] = "openmp"
devito.configuration["log-level"] = "ERROR"
BLOCK = (32, 8)  # Of the outer two of three axes. No other shape was clearly faster.


class Fields:
    """A member's fields as Devito's functions."""

    def __init__(self, frame: Frame) -> None:
        self.member = member = frame.case.member
        self.grid = devito.Grid(shape=frame.shape, dtype=np.dtype(frame.case.precision).type)
        self.functions = [self.declare(field) for field in range(len(member.ranges))]

    def declare(self, field: int) -> Any:
        if self.member.leapfrog and field == 1:
            return None
        kind = devito.TimeFunction if field in self.member.updated else devito.Function
        return kind(name=f"f{field}", grid=self.grid, space_order=0)

    def at(self, field: int, index: list[Any], written: bool = False) -> Any:
        """A leapfrog's two fields are the two time levels of one function."""
        function, t = self.functions[field], self.grid.stepping_dim
        if function is None:
            return self.functions[0][(t + 1, *index)]
        return function[(t + int(written), *index)] if function.is_TimeFunction else function[tuple(index)]

    def data(self, field: int) -> list[Any]:
        """The arrays that hold a field. After an even number of steps the first is current."""
        function = self.functions[field]
        if self.member.leapfrog and field < 2:
            return [np.asarray(self.functions[0].data)[field]]
        return list(np.asarray(function.data)) if function.is_TimeFunction else [np.asarray(function.data)]


def equations(frame: Frame, fields: Fields) -> list[Any]:
    member, margin, axes = frame.case.member, frame.margin, fields.grid.dimensions
    box = [devito.SubDimension.middle(f"i{axis.name}", axis, margin, margin) for axis in axes]
    written: set[int] = set()

    def read(field: int, offset: Offset) -> Any:
        return fields.at(field, [axis + d for axis, d in zip(box, offset, strict=True)], field in written)

    result = []
    for phase in member.phases:
        code = Translator(read, {"exp": devito.exp, "sqrt": devito.sqrt, "cbrt": cbrt(frame.case.precision)})
        result += [devito.Eq(fields.at(f, box, True), code.at(value, member.centre)) for f, value in phase.items()]
        written.update(phase)
        for axis, n in enumerate(frame.box if frame.copies_ghosts else ()):
            for ghost in (*range(-margin, 0), *range(n, n + margin)):
                ends = (ghost, int(source_index(np.array(ghost), n, frame.case.rule)))
                target, source = ([*axes[:axis], margin + end, *axes[axis + 1 :]] for end in ends)
                result += [devito.Eq(fields.at(f, target, True), fields.at(f, source, True)) for f in phase]
    return result


def cbrt(precision: str) -> Any:
    return sympy.Function("cbrtf" if precision == "float32" else "cbrt")


def variants(case: Case, gpu: bool) -> Variants:
    frame = Frame(case)
    operator = devito.Operator(equations(frame, Fields(frame)))
    operator.cfunction  # noqa: B018 - reading it compiles.
    blocks = dict(zip((p.name for p in operator.parameters if p.name.endswith("blk0_size")), BLOCK, strict=False))

    def start(**settings: int) -> Run:
        fields, count = Fields(frame), len(case.member.ranges)
        for field in range(count):
            cells = frame.input(field)
            for array in fields.data(field):
                array[...] = cells
        functions = {function.name: function for function in fields.functions if function is not None}
        arguments = operator.arguments(time_m=0, time_M=case.steps - 1, **functions, **blocks, **settings)
        values = [arguments[parameter.name] for parameter in operator.parameters]
        # Operator.apply() would add milliseconds of Python to each call.
        return Run(lambda: operator.cfunction(*values), lambda: [fields.data(f)[0][frame.grid] for f in range(count)])

    if not any(parameter.name == "nthreads" for parameter in operator.parameters):
        return {"one core": start}
    tries: Variants = {"all cores": partial(start, nthreads=CORES)}
    return tries | ({"one core": partial(start, nthreads=1)} if case.cells < SMALL_CELLS else {})


def release() -> None:
    devito.clear_cache()
