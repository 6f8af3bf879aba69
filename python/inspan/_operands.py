"""The way of a map's or a workload's arrays into the engine, and of its new arrays back."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core, _foreign
from ._arrays import DTYPES, Array, as_numpy, can_lend
from ._core import Cells, InputError
from ._fields import Field, check_out, field_of
from ._teams import Job, precision_of

NOT_FOR_MAPS = ("progress", "checkpoint", "resume", "checkpoint_every", "explain", "memory", "scratch", "way")


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def field_for(value: Any, precision: str | None, floating: bool) -> Field:
    """Narrow integers become int32, or with `floating` all integers become float64."""
    if not isinstance(value, Array) and not (_foreign.is_foreign(value) and _foreign.gpu_of(value) is not None):
        array = as_numpy(value)
        if array.dtype.kind not in "biuf":
            raise InputError(f"expected an array of real numbers, not of {array.dtype}")
        if array.dtype.kind != "f" and (floating or array.dtype not in DTYPES.values()):
            value = array.astype(np.float64 if floating else np.int32 if array.itemsize < 4 else np.int64)
    return field_of(value, precision, floating)


class Operands:
    """Some arrays, and a team for the length of a `with`. None and numbers pass as they are."""

    def __init__(self, options: Any, values: list[Any], *, floating: bool = False, precision: str | None = None):
        if unused := [name for name in NOT_FOR_MAPS if options.get(name)]:
            raise InputError(f"{unused[0]} is for jobs on grids, and not for a map or a workload")
        self.values = [value.tocsr() if is_sparse(value) else value for value in values]
        arrays = {
            id(value): value.data if is_sparse(value) else value
            for value in self.values
            if value is not None and np.ndim(value) > 0
        }
        precision = precision or precision_of(options)
        self.fields = {key: field_for(array, precision, floating) for key, array in arrays.items()}
        if floating and len({field.type for field in self.fields.values()}) > 1:
            self.fields = {key: field_for(array, "float64", floating) for key, array in arrays.items()}
        self.gpu = next((field for field in self.fields.values() if field.gpu is not None), None)
        self.options, self.read = options, dict[int, Any]()

    def __enter__(self) -> Operands:
        self.job = Job(self.options, self.gpu.gpu if self.gpu else None)
        self.team = self.job.team
        return self

    def __exit__(self, *_: object) -> None:
        self.job.__exit__()

    def __getitem__(self, position: int) -> Any:
        """Cells, or for a sparse matrix those of its three arrays and its columns."""
        value = self.values[position]
        if id(value) in self.fields and id(value) not in self.read:
            cells = self.fields[id(value)].read(self.team)
            self.read[id(value)] = (*structure_of(value), cells, value.shape[-1]) if is_sparse(value) else cells
        return self.read.get(id(value), value)

    def type_of(self, position: int) -> str | None:
        field = self.fields.get(id(self.values[position]))
        return field.type if field else None

    def place_for(self, out: Any) -> Cells:
        """Where the engine writes what goes to `out`."""
        if isinstance(out, Array):
            return out._cells
        dtype = _foreign.name_of(getattr(out, "dtype", ""))
        check_out(out, tuple(getattr(out, "shape", ())), dtype)
        if isinstance(out, np.ndarray) and can_lend(out, dtype):
            shared = [
                self[i]
                for i, value in enumerate(self.values)
                if isinstance(value, np.ndarray) and value.__array_interface__ == out.__array_interface__
            ]
            return shared[0] if shared else Cells.borrow(dtype, out)
        return Cells.zeros(dtype, out.shape)

    def result(self, cells: Cells, out: Any = None) -> Any:
        """In the form of the arguments."""
        if isinstance(out, Array) or (isinstance(out, np.ndarray) and can_lend(out, cells.type)):
            return out
        if out is None and any(isinstance(value, Array) for value in self.values):
            return Array._of(cells)
        if self.gpu and self.gpu.gpu is not None and 0 not in cells.shape and not isinstance(out, np.ndarray):
            values = _foreign.library_of(self.gpu.value).from_dlpack(self.team.release_on_gpu(cells, self.gpu.gpu))
        else:
            values = cells.release()
        if out is None:
            return values
        _foreign.assign(out, values)
        return out

    def outcome(self, result: Any, report: _core.Report) -> Any:
        return self.job.outcome(result, report)


def structure_of(matrix: Any) -> tuple[Cells, Cells]:
    if matrix.ndim != 2:
        raise InputError(f"a sparse matrix has two axes, and this one is {matrix.shape}")
    indices = matrix.indices if matrix.indices.dtype == np.int32 else matrix.indices.clip(-1, 2**31 - 1)
    return Cells.borrow("int64", np.ascontiguousarray(matrix.indptr, np.int64)), Cells.borrow(
        "int32", np.ascontiguousarray(indices, np.int32)
    )
