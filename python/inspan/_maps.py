"""Maps: kernels that compute each item by itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core
from ._arrays import Array
from ._core import Expr, InputError, Reduction
from ._kernels import Kind, Phase, Recorded, Traced, flattened, in_order, marker
from ._operands import Operands, is_sparse

ARGUMENTS = {"Row": _core.Row, "Whole": _core.Whole, "Sparse": _core.Sparse}


class Map(Traced):
    """Calling it runs it."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickled, (cloudpickle.dumps(self._phases),)

    def _record(self, kinds: tuple[Kind, ...], rank: int) -> Recorded:
        tracer = _core.Tracer()

        def declare(_name: str, type_: str, note: str) -> Any:
            return (
                ARGUMENTS[note](tracer, type_)
                if note in ARGUMENTS
                else tracer.field(type_, _core.Boundary(_core.Rule.clamp), note)
            )

        values, named = self._declare(tracer, kinds, declare)
        results = list(flattened(self._phases[0](*values, **named)))
        return Recorded(_core.finish_map(tracer, results), len(results), 0, tuple(type(result) for result in results))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if any(isinstance(value, (Expr, *ARGUMENTS.values())) for value in (*arguments, *named.values())):
            return self._phases[0](*arguments, **named)
        values, out = in_order(self, arguments, named), named.pop("out", ())
        outs = list(out) if isinstance(out, tuple) else [] if out is None else [out]
        shape = self._flatten(values)
        flat_outs = [one if shape is None else flat_view(one, shape) for one in outs]
        with Operands(named, values) as operands:
            kinds, cells = list[Kind](), list[Any]()
            for position, value in enumerate(values):
                if (type_ := operands.type_of(position)) is None:
                    cells.append(value.item() if hasattr(value, "item") else value)
                    kinds.append(float if isinstance(cells[-1], float) else int)
                else:
                    cells += operands[position][:3] if is_sparse(value) else [operands[position]]
                    kinds.append(f"{type_} Sparse" if is_sparse(value) else type_)
            recorded = self.recorded(tuple(kinds), 1)
            arrays, report = operands.team.apply(recorded.kernel, cells, [operands.place_for(one) for one in flat_outs])
            results, reductions = [], iter(report.reductions)
            for form in recorded.forms:
                if form is Reduction:
                    results.append(next(reductions))
                elif form is not _core.Keyed and outs:
                    operands.result(arrays.pop(0), flat_outs.pop(0))
                    results.append(outs.pop(0))
                else:
                    result = operands.result(arrays.pop(0))
                    results.append(
                        result if shape is None or form is _core.Keyed else result.reshape(*shape, *result.shape[1:])
                    )
            return operands.outcome(results[0] if len(results) == 1 else tuple(results), report)

    def _flatten(self, values: list[Any]) -> tuple[int, ...] | None:
        """Each cell of a plain argument is an item. Returns their shape, if they have several axes."""
        plain = [
            i
            for i, value in enumerate(values)
            if marker(self._parameters[i]) not in ARGUMENTS and not is_sparse(value) and np.ndim(value) > 0
        ]
        shapes = {tuple(np.shape(values[i])) for i in plain}
        if len(shapes) > 1:
            raise InputError(f"{self!r} has an item for each cell, but gets arrays of {min(shapes)} and {max(shapes)}")
        if all(len(shape) == 1 for shape in shapes) or any(isinstance(value, Array) for value in values):
            return None
        for i in plain:
            values[i] = values[i].reshape(-1) if hasattr(values[i], "reshape") else np.ravel(values[i])
        return shapes.pop()


def flat_view(out: Any, shape: tuple[int, ...]) -> Any:
    if not isinstance(out, np.ndarray) or not out.flags.c_contiguous or out.shape[: len(shape)] != shape:
        raise InputError(f"out must be a NumPy array in C order whose shape starts with {shape}")
    return out.reshape(-1, *out.shape[len(shape) :])


def _unpickled(phases: bytes) -> Map:
    import pickle

    return Map(pickle.loads(phases))


def map(function: Phase) -> Map:
    """Makes a kernel of a function that computes one item. Calling the kernel runs it on all, and returns its results.

    A plain array gives the function a cell, one annotated `inspan.Row` a row, one annotated `inspan.Whole` any cell,
    and a scipy.sparse matrix a `Sparse` row. It may return values, `side_by_side`, `scan`, `reduce_by_key` and
    reductions. The call also takes a team's options, and `out=` for results with a cell or a row for each item.
    """
    return Map([function])
