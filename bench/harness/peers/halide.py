"""Halide, vectorised and parallel, with several steps fused in overlapping tiles.

Each step and each shifted expression is a stage of the tile. In 3D the stages slide along the outermost axis.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import halide as hl
import numpy as np

from ..cases import Case
from ..formula import Expr, Offset, Translator, shifts
from ..suite import CONSTANT, MEMBERS
from . import CORES, SMALL_CELLS, Run, Variants
from .grids import aligned_copy, noise

TARGET = hl.get_host_target().with_feature(hl.TargetFeature.LargeBuffers)


@dataclass(frozen=True)
class Schedule:
    steps: int  # In one pass. It divides CHECK_STEPS.
    tile: Offset  # Cells along each axis, innermost first.
    parallel: bool = True

    def __str__(self) -> str:
        cores = "all cores" if self.parallel else "one core"
        return f"{self.steps} steps in tiles of {'x'.join(map(str, reversed(self.tile)))}, {cores}"


# The winners of a search on Zen 5 cores, with tiles for float32.
TUNED = {
    "heat1d": Schedule(32, (16384,)),
    "heat2d": Schedule(16, (1024, 96)),
    "heat3d": Schedule(4, (512, 32, 128)),
    "conductivity": Schedule(16, (256, 96)),
    "box9": Schedule(16, (512, 128)),
    "box27": Schedule(4, (384, 32, 128)),
    "wave": Schedule(1, (384, 32, 128)),
    "gray-scott": Schedule(16, (512, 96)),
    "fdtd": Schedule(16, (256, 96)),
    "perona-malik": Schedule(8, (512, 128)),
    "brightness": Schedule(4, (512, 64)),
}


def schedules(case: Case) -> list[Schedule]:
    """The tuned schedule with its tiles evened out over the grid. A small grid tries fewer steps, and one core."""
    tuned = TUNED[case.member_name]
    extents, limits = case.shape[::-1], [tuned.tile[0] * 4 // case.cell_bytes, *tuned.tile[1:]]
    counts = [math.ceil(n / most) for n, most in zip(extents, limits, strict=True)]
    counts[-1] *= math.ceil(CORES / math.prod(counts))
    tile = [math.ceil(n / count) for n, count in zip(extents, counts, strict=True)]
    tile[0] = min(math.ceil(tile[0] / 16) * 16, extents[0])
    fitted = Schedule(tuned.steps, tuple(tile))
    tries = [fitted]
    if case.cells < SMALL_CELLS:
        tries += [replace(fitted, steps=max(tuned.steps // 2, 1)), replace(fitted, parallel=False)]
    return list(dict.fromkeys(tries))


class Pipeline:
    """Some steps of a member, from its fields to its updated fields."""

    def __init__(self, member_name: str, precision: str, rule: str) -> None:
        self.member, self.rule = MEMBERS[member_name], rule
        self.type = hl.Float(32 if precision == "float32" else 64)
        self.axes = [hl.Var(name) for name in "xyz"[: self.member.rank]]
        self.inputs = [hl.ImageParam(self.type, self.member.rank) for _ in self.member.ranges]
        self.extents = [self.inputs[0].dim(axis).extent() for axis in range(self.member.rank)]
        self.stages: list[Any] = []

    def number(self, value: float) -> Any:
        return hl.cast(self.type, hl.f64(value))

    def function(self, value: Any) -> Any:
        function = hl.Func()
        function[self.axes] = value
        return function

    def stage(self, value: Any) -> Any:
        self.stages.append(self.function(value))
        return self.stages[-1]

    def extended(self, image: Any) -> Any:
        """The formulas that clamp are symmetric, so fused steps keep a reflected input reflected, as the rule asks.

        Halide's own periodic and mirror conditions divide in every lane of an edge. These reach one grid away, no more.
        """
        if self.rule == "constant":
            return hl.BoundaryConditions.constant_exterior(image, self.number(CONSTANT))
        if self.rule == "fixed":
            return hl.BoundaryConditions.repeat_edge(image)
        index = []
        for i, n in zip(self.axes, self.extents, strict=True):
            sources = {"clamp": (-1 - i, 2 * n - 1 - i), "mirror": (-i, 2 * n - 2 - i), "periodic": (i + n, i - n)}
            below, above = sources[self.rule]
            inside = hl.select(i < 0, below, hl.likely(hl.select(i >= n, above, hl.likely(i))))
            index.append(hl.unsafe_promise_clamped(inside, 0, n - 1))
        return self.function(image[index])

    def with_edges(self, value: Any, before: Any) -> Any:
        if self.rule not in ("fixed", "constant") or self.member.leapfrog:
            return value
        width, kept = (1, before[self.axes]) if self.rule == "fixed" else (0, self.number(CONSTANT))
        for axis, extent in zip(self.axes, self.extents, strict=True):
            value = hl.select((axis < width) | (axis >= extent - width), kept, hl.likely(value))
        return value

    def translate(self, value: Expr, fields: list[Any]) -> Any:
        def call(function: Any, offset: Offset) -> Any:
            return function[[axis + d for axis, d in zip(self.axes, reversed(offset), strict=True)]]

        def cbrt(x: Any) -> Any:
            root = hl.exp(hl.log(hl.max(hl.abs(x), self.number(1e-30))) * self.number(1 / 3))
            return hl.select(x < 0, -root, root)

        functions = {"number": self.number, "exp": hl.exp, "sqrt": hl.sqrt, "cbrt": cbrt}
        code = Translator(lambda field, offset: call(fields[field], offset), functions)
        for shift in shifts(value):
            if (shared := shift.operands[0]).op != "field":
                stage = self.stage(code.at(shared, self.member.centre))
                code.known |= {(shared, offset): call(stage, offset) for offset in (self.member.centre, shift.value)}
        return code.at(value, self.member.centre)

    def step(self, fields: list[Any]) -> list[Any]:
        for phase in self.member.phases:
            new = {f: self.stage(self.with_edges(self.translate(v, fields), fields[f])) for f, v in phase.items()}
            fields = [new.get(field, old) for field, old in enumerate(fields)]
        return self.member.after_step(fields)

    def compile(self, schedule: Schedule) -> Any:
        fields = [self.stage(self.extended(image)[self.axes]) for image in self.inputs]
        if self.member.leapfrog:
            fields[1:] = self.inputs[1:]  # Its one step reads these at the centre alone.
            self.stages[1:] = []
        for _ in range(schedule.steps):
            fields = self.step(fields)
        results = fields[:1] if self.member.leapfrog else [fields[field] for field in self.member.updated]
        output = self.function(hl.Tuple([result[self.axes] for result in results]))
        del self.stages[-len(self.member.phases[-1]) :]  # The last phase goes straight to the output.
        self.schedule(output, schedule)
        return output.compile_to_callable(self.inputs, TARGET)

    def schedule(self, output: Any, schedule: Schedule) -> None:
        lanes = TARGET.natural_vector_size(self.type)
        inner, outer = ([hl.Var(axis.name() + part) for axis in self.axes] for part in "io")
        # A leapfrog works in place, so it must not compute a cell twice.
        tail = hl.TailStrategy.GuardWithIf if self.member.leapfrog else hl.TailStrategy.ShiftInwards
        for axis, o, i, cells in zip(self.axes, outer, inner, schedule.tile, strict=True):
            output.split(axis, o, i, cells, tail)
        output.reorder(*inner, *outer).vectorize(inner[0], lanes, tail)
        for other in outer[1:]:
            output.fuse(outer[0], other, outer[0])
        if schedule.parallel:
            output.parallel(outer[0])
        for stage in self.stages:
            stage.store_at(output, outer[0]).compute_at(output, inner[2] if inner[2:] else outer[0])
            stage.align_storage(self.axes[0], lanes).vectorize(self.axes[0], lanes)
        for buffer in (*self.inputs, output.output_buffers()[0]):
            for axis in range(self.member.rank):
                buffer.dim(axis).set_min(0)


@cache
def compiled(member_name: str, precision: str, rule: str, schedule: Schedule) -> Any:
    return Pipeline(member_name, precision, rule).compile(schedule)


def start(case: Case, schedule: Schedule, function: Any) -> Run:
    member = case.member
    now = [hl.Buffer(aligned_copy(noise(case, field))) for field in range(len(member.ranges))]
    if member.leapfrog:
        later = member.after_step(now)
        calls = [(*now, later[0]), (*later, now[0])]
    else:
        later = [hl.Buffer(aligned_copy(np.asarray(b))) if f in member.updated else b for f, b in enumerate(now)]
        calls = [(*old, *(new[f] for f in member.updated)) for old, new in ((now, later), (later, now))]
    passes = math.ceil(case.steps / schedule.steps)

    def advance() -> None:
        for _ in range(passes):
            function(*calls[0])
            calls.reverse()

    return Run(advance, lambda: [np.asarray(buffer) for buffer in calls[0][: len(now)]], passes * schedule.steps)


def variants(case: Case, gpu: bool) -> Variants:
    return {
        str(schedule): partial(start, case, schedule, compiled(case.member_name, case.precision, case.rule, schedule))
        for schedule in schedules(case)
    }
