"""Runs a kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import storing
from ._core import Emitted, InputError
from ._fields import Field, field_of
from ._kernels import Kernel, Kind, Recorded, in_order
from ._language import Indexed
from ._maps import Map
from ._teams import Job, precision_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Table(NamedTuple):
    """A param with a value for each step."""

    values: ArrayLike


class Source(NamedTuple):
    """Adds `values[step]` to a cell at the end of each step. `field` is an array's name, by default the first's."""

    cell: Sequence[int]
    values: ArrayLike
    field: str | None = None


class Probe(NamedTuple):
    """Records a cell at the end of each step, into the report's `probes`."""

    cell: Sequence[int]
    field: str | None = None


def series(values: ArrayLike) -> list[float]:
    values = np.asarray(values, float)
    if values.ndim != 1:
        raise InputError(f"expected one value for each step, not an array of shape {values.shape}")
    return values.tolist()


def whole(what: str, number: Any) -> int:
    try:
        return operator.index(number)
    except TypeError:
        raise InputError(f"{what}: expected a whole number, not {number!r}") from None


def position(cell: Any) -> list[int]:
    return [whole("a cell's position", index) for index in np.atleast_1d(cell)]


class Call:
    """A kernel with its arguments."""

    def __init__(self, kernel: Kernel, given: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.kernel, self.arguments = kernel, in_order(kernel, given, named)
        self.fields: list[Field] = []
        self.places: list[int] = []  # Of the fields, among the arguments.
        self.indices: dict[int, list[list[int]]] = {}
        self.gpu: int | None = None
        precision = precision_of(named) if named else None
        kinds: list[Kind] = []
        for place, value in enumerate(self.arguments):
            kind: Kind = type(value)
            if kind is not float and kind is not int:
                kind = self._classify(place, value, precision)
            kinds.append(kind)
        if not self.fields:
            raise InputError(f"{kernel!r} needs an array, which gives the grid its shape")
        self.recorded: Recorded = kernel.recorded(tuple(kinds), len(self.fields[0].shape))

    def _classify(self, place: int, value: Any, precision: str | None) -> Kind:
        if isinstance(value, Indexed):
            kind = self._classify(place, value.array, precision)
            self.indices[place] = [position(axis) for axis in value.indices]
            return f"{kind} Indexed"
        if getattr(value, "ndim", 0) == 0:
            if isinstance(value, Table):
                self.arguments[place] = series(value.values)
                return int if np.asarray(value.values).dtype.kind in "biu" else float
            if not isinstance(value, list | tuple):
                number = value.item() if hasattr(value, "item") else value
                if not isinstance(number, int | float):
                    raise InputError(f"{self.kernel.names[place]} is {value!r}; give an array, a number or a Table")
                self.arguments[place] = +number
                return type(+number)
        field = field_of(value, precision)
        self.fields.append(field)
        self.places.append(place)
        if field.gpu is not None:
            self.gpu = field.gpu
        return field.type

    def field_named(self, name: str | None) -> int:
        names = [self.kernel.names[place] for place in self.places]
        if name is not None and name not in names:
            raise InputError(f"'{name}' is none of the kernel's arrays, which are {', '.join(names)}")
        return 0 if name is None else names.index(name)

    def set_outs(self, out: Any) -> None:
        outs = out if isinstance(out, tuple | list) else (out,)
        if len(outs) != self.recorded.results:
            raise InputError(f"out: the kernel returns {self.recorded.results} arrays, not {len(outs)}")
        for field, one in zip(self.fields, outs, strict=False):
            if one is not None:
                field.set_out(one)

    def add_points(self, run: _core.Run, sources: Iterable[Source], probes: Iterable[Probe | Sequence[int]]) -> None:
        for cell, values, field in (Source(*source) for source in sources):
            run.add_source(self.field_named(field), position(cell), series(values))
        for cell, field in (probe if isinstance(probe, Probe) else Probe(probe) for probe in probes):
            run.add_probe(self.field_named(field), position(cell))

    def open(self, team: _core.Team, run: _core.Run) -> None:
        for number, field in enumerate(self.fields):
            updated = number < self.recorded.results
            self.arguments[self.places[number]] = field.update(team, self.fields) if updated else field.read(team)
            if not field.in_memory and field.out is not None and field.out is not field.value:
                run.add_sink(number, field.cells, storing(field.out))
        for place, indices in self.indices.items():
            self.arguments[place] = self.arguments[place], indices


def iterate(
    kernel: Kernel,
    /,
    *arguments: Any,
    steps: int = 1,
    out: Any = None,
    first_step: int = 0,
    sources: Iterable[Source] | None = None,
    probes: Iterable[Probe | Sequence[int]] | None = None,
    snapshot_every: int = 0,
    snapshot: Callable[..., object] | None = None,
    **named: Any,
) -> Any:
    """Takes steps of a kernel, and returns the array that it updates, or a tuple if there are several.

    The kernel's arguments come by position or by name: arrays, numbers, and a `Table` for a number that changes with
    the step. Results are of the inputs' library and on their device. Inputs are left unchanged, except that an
    `inspan.Array` is updated in place. Narrow integers are computed as floats, and rounded and saturated at the end.

    Args:
        out: Where the result goes, or a tuple for several. It may be the input.
        first_step: What `inspan.step()`, tables and sources start from.
        sources: Values to add at points, after each step.
        probes: Cells to record after each step, into the report.
        snapshot: Called as `snapshot(step, *copies)` with the updated arrays, every `snapshot_every` steps.

    Every job also takes the settings of a `Team`, and these:
        team: A `Team` to run on.
        precision: 32 or 64, to compute in.
        progress: A tqdm bar, or a function that takes a `Progress`. What it raises stops the job.
        checkpoint: A file that keeps the job's progress, every `checkpoint_every` seconds. `resume` goes on from it.
        trace: A file for what each device did, which Perfetto opens.
        explain: Returns the `Plan`, and runs nothing.
        return_report: Returns `(result, report)`.
    """
    call = Call(kernel, arguments, named)
    run = _core.Run(whole("steps", steps), whole("first_step", first_step))
    updated = call.fields[: call.recorded.results]
    if out is not None:
        call.set_outs(out)
    if sources is not None or probes is not None:
        call.add_points(run, sources or (), () if probes is None else probes)
    if snapshot_every:
        run.snapshot_every = whole("snapshot_every", snapshot_every)
    if snapshot is not None:

        def show(step: int) -> None:
            snapshot(step, *(field.cells.on_host(False).copy() for field in updated))

        run.snapshot = show

    with Job(named, call.gpu) as job:
        if named.get("explain"):
            in_memory = all(field.in_memory for field in call.fields)
            return job.team.explain(call.recorded.kernel, steps, call.fields[call.recorded.grid].shape, in_memory)
        call.open(job.team, run)
        report = job.team.run(call.recorded.kernel, run, call.arguments, job.progress, job.checkpoint)
        if len(updated) == 1:
            return job.outcome(updated[0].result(job.team), report)
        return job.outcome(tuple(field.result(job.team) for field in updated), report)


def reduce(kernel: Kernel, /, *arguments: Any, **named: Any) -> Any:
    """Takes one step of a kernel that returns `inspan.sum`, `min` or `max`. Returns its value, or a tuple."""
    if isinstance(kernel, Map):
        return kernel(*arguments, **named)
    if named.get("explain"):
        return iterate(kernel, *arguments, **named)
    _, report = iterate(kernel, *arguments, **{**named, "return_report": True})
    if not report.reductions:
        raise InputError(f"{kernel!r} returns no inspan.sum, min or max")
    result = report.reductions[0] if len(report.reductions) == 1 else tuple(report.reductions)
    return (result, report) if named.get("return_report") else result


def emit_source(
    kernel: Kernel,
    /,
    *arguments: Any,
    target: str = "fpga",
    fast_math: bool = False,
    fused_steps: int = 0,
    on_chip: int | None = None,
    multipliers: int | None = None,
    **named: Any,
) -> Emitted:
    """The code for a kernel, for the target "c", "cuda", "opencl" or "fpga". It needs no device.

    Only the arguments' types and numbers of axes matter. `on_chip` bytes and `multipliers` bound an FPGA's kernel.
    """
    call = Call(kernel, arguments, named)
    if named:
        raise TypeError(f"unexpected keyword argument '{min(named)}'")
    rank = len(call.fields[0].shape)
    return _core.emit_source(call.recorded.kernel, rank, target, fast_math, fused_steps, on_chip, multipliers)
