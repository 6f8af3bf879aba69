"""Kernels: functions that are recorded once for each combination of their arguments' types."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from . import _core
from ._captures import Captures
from ._core import Expr, InputError
from ._language import Boundary, Fine, boundary_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Phase = Callable[..., Any]
# The kind of an argument is a field's type, or else `int` or `float` for a param.
Kind = str | type


class Recorded(NamedTuple):
    kernel: _core.Kernel
    results: int  # How many of the first fields it returns.
    grid: int  # The position among the fields of one that has the grid's shape.
    forms: tuple[type, ...] = ()  # Of a map's results.


class Kernel:
    """One step at one cell, from `stencil` or `handwritten`. `iterate` runs it."""

    names: tuple[str, ...]
    defaults: dict[str, Any]

    def recorded(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        raise NotImplementedError


def in_order(kernel: Kernel, given: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
    """The kernel's arguments. It takes those that are named out of `named`."""
    if not isinstance(kernel, Kernel):
        raise InputError(f"expected a kernel, not {kernel!r}; decorate the function with @inspan.stencil")
    if len(given) > len(kernel.names):
        raise InputError(f"{kernel!r} takes {len(kernel.names)} arguments, not {len(given)}")
    values = list(given)
    for name in kernel.names[len(given) :]:
        if name not in named and name not in kernel.defaults:
            raise InputError(f"{kernel!r} needs a value for {name}")
        values.append(named.pop(name) if name in named else kernel.defaults[name])
    return values


def flattened(results: Any) -> Iterator[Any]:
    if isinstance(results, tuple | list):
        for result in results:
            yield from flattened(result)
    else:
        yield results


def marker(parameter: inspect.Parameter) -> str:
    """The last word of an annotation, which may be text."""
    return str(getattr(parameter.annotation, "__name__", parameter.annotation)).rpartition(".")[2]


class Traced(Kernel):
    """A kernel that is recorded from functions."""

    def __init__(self, phases: Sequence[Phase]) -> None:
        functools.update_wrapper(self, phases[0], updated=())  # type: ignore[arg-type]
        self._phases = phases
        self._parameters = list(inspect.signature(phases[0]).parameters.values())
        self.names = tuple(parameter.name for parameter in self._parameters)
        self.defaults = {p.name: p.default for p in self._parameters if p.default is not p.empty}
        self._known: dict[object, tuple[Recorded, Captures]] = {}
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in self._parameters):
            raise InputError("a kernel must name each of its arguments, without * or **")

    def __repr__(self) -> str:
        return f"<inspan kernel {getattr(self, '__name__', '')}({', '.join(self.names)})>"

    def recorded(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        known, captures = self._known.get((kinds, rank), (None, None))
        if known is not None and captures is not None and not captures.may_have_changed():
            return known
        new = self._record(kinds, rank)
        # Teams keep their code for a kernel, so an equal one must not take its place.
        if known is None or (str(known.kernel), known.results) != (str(new.kernel), new.results):
            known = new
        self._known[kinds, rank] = known, Captures(self._phases)
        return known

    def _record(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        raise NotImplementedError

    def _fields(self, kinds: tuple[Kind, ...]) -> dict[str, tuple[str, str]]:
        """Each array's type, and the word for how it is read."""
        return {
            p.name: (kind.partition(" ")[0], kind.partition(" ")[2] or marker(p))
            for p, kind in zip(self._parameters, kinds, strict=True)
            if isinstance(kind, str)
        }

    def _declare(
        self, tracer: _core.Tracer, kinds: tuple[Kind, ...], field: Callable[[str, str, str], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The functions' arguments, by position and by name. `field` takes an array's name, type and word."""
        fields, values = self._fields(kinds), dict[str, Any]()
        # A param follows the fields, so that 1 and 1.0 are the same kernel and neither widens a float32.
        types = [kind for kind, _ in fields.values()]
        real = max((name for name in types if name.startswith("float")), default=None)
        for parameter, kind in zip(self._parameters, kinds, strict=True):
            name, note = parameter.name, marker(parameter)
            if isinstance(kind, str):
                values[name] = field(name, *fields[name])
            elif note == "int" or (kind is int and note != "float" and not real):
                values[name] = tracer.param("int64" if real else max(types, default="int64"))
            else:
                values[name] = tracer.param(real or "float64")
        named = {p.name: values.pop(p.name) for p in self._parameters if p.kind is p.KEYWORD_ONLY}
        return list(values.values()), named


class Stencil(Traced):
    def __init__(self, phases: Sequence[Phase], boundary: Boundary | Mapping[str, Boundary]) -> None:
        super().__init__(phases)
        self._boundary = boundary
        if any(tuple(inspect.signature(phase).parameters) != self.names for phase in phases):
            raise InputError(f"stencil: every phase must take the same arguments, ({', '.join(self.names)})")
        for rules in boundary.values() if isinstance(boundary, Mapping) else [boundary]:
            boundary_of(rules)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Inside another kernel, it is the function that it was made from."""
        if len(self._phases) > 1 or not any(isinstance(x, Expr) for x in (*arguments, *named.values())):
            raise InputError("a kernel is run by inspan.iterate(kernel, arrays..., steps=N)")
        return self._phases[0](*arguments, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickled, (cloudpickle.dumps(self._phases), self._boundary)

    def _boundaries(self, fields: list[str], rank: int) -> dict[str, _core.Boundary]:
        given = self._boundary if isinstance(self._boundary, Mapping) else dict.fromkeys(fields, self._boundary)
        if strangers := given.keys() - set(fields):
            raise InputError(
                f"boundary: '{min(strangers)}' is none of the kernel's arrays, which are {', '.join(fields)}"
            )
        return {name: boundary_of(given.get(name, "clamp"), rank) for name in fields}

    def _record(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        fields, tracer = self._fields(kinds), _core.Tracer()
        boundaries = self._boundaries(list(fields), rank)

        def declare(name: str, type_: str, note: str) -> Any:
            field = tracer.field(type_, boundaries[name], note)
            return Fine(field) if note == "Fine" else field

        values, named = self._declare(tracer, kinds, declare)
        results = max(tracer.phase(list(flattened(phase(*values, **named)))) for phase in self._phases)
        kernel = tracer.finish()
        return Recorded(
            kernel, results, [note in ("Fine", "Coarse", "Indexed") for _, note in fields.values()].index(False)
        )


def _unpickled(phases: bytes, boundary: Boundary) -> Stencil:
    import pickle

    return Stencil(pickle.loads(phases), boundary)


@overload
def stencil(*, boundary: Boundary | Mapping[str, Boundary] = ...) -> Callable[[Phase], Stencil]: ...
@overload
def stencil(first: Phase, /, *later: Phase, boundary: Boundary | Mapping[str, Boundary] = ...) -> Stencil: ...
def stencil(*phases: Phase, boundary: Boundary | Mapping[str, Boundary] = "clamp") -> Any:
    """Makes a kernel of a function that describes one step at one cell, or of one for each phase of the step.

    The function is called with symbolic values. `u(1, 0)` is `u` one cell further along axis 0. A function that
    returns n values updates its first n arrays, and may also return `inspan.sum`, `min` and `max` of any value.

    `boundary` says what lies beyond the grid: "clamp", "mirror", "periodic", "fixed", `inspan.fixed(width)` or a
    number. A tuple has an entry for each axis, which may be a pair for its two sides. A dict has one for each array,
    by name; those that it leaves out clamp.
    """
    if not all(map(callable, phases)):
        raise InputError(f"stencil takes functions; for a rule, write stencil(boundary={phases[0]!r})")
    return Stencil(phases, boundary) if phases else lambda phase: Stencil([phase], boundary)


class Handwritten(Kernel):
    def __init__(self, *description: Any) -> None:
        self._description = description
        _, updated, read, params, *_ = description
        self.names, self.defaults = tuple(f"argument{n}" for n in range(len(updated + read + params))), {}
        self._recorded = Recorded(_core.handwritten(*description), len(updated), 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handwritten, self._description

    def recorded(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        return self._recorded


def handwritten(
    *,
    rank: int,
    updated: Sequence[DTypeLike],
    read: Sequence[DTypeLike] = (),
    params: Sequence[DTypeLike] = (),
    reach: int = 1,
    tile: Sequence[int] = (),
    threads: int = 256,
    c: str = "",
    cuda: str = "",
    opencl: str = "",
) -> Kernel:
    """Makes a kernel of your own C, CUDA or OpenCL. Equal bits and the grid's edges are then your business.

    Each source defines `update(Grid, reads..., writes..., params...)`, which writes one tile and reads at most `reach`
    rows beyond it. `iterate` takes the `updated` arrays, those that are only `read`, and then the `params`.
    """
    types = ([np.dtype(dtype).name for dtype in dtypes] for dtypes in (updated, read, params))
    return Handwritten(rank, *types, reach, list(tile), threads, c, cuda, opencl)
