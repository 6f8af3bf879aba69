"""One array's way through one job: from the caller's form into the engine's, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core, _foreign
from ._arrays import DTYPES, TYPES, Array, as_numpy, can_lend, copy_of, samples_of, type_for
from ._core import Cells, InputError


class Field:
    value: Any
    type: str
    shape: tuple[int, ...]
    cells: Cells
    out: Any = None
    gpu: int | None = None
    in_memory = True

    def read(self, team: _core.Team) -> Cells:
        """For a job that does not change it."""
        raise NotImplementedError

    def update(self, team: _core.Team, others: list[Field]) -> Cells:
        raise NotImplementedError

    def result(self, team: _core.Team) -> Any:
        raise NotImplementedError

    def result_dtype(self) -> str:
        return self.type

    def set_out(self, out: Any) -> None:
        check_out(out, self.shape, self.result_dtype())
        self.out = out


def check_out(out: Any, shape: tuple[int, ...], dtype: str) -> None:
    if not hasattr(out, "dtype") or not hasattr(out, "__setitem__") or type(out).__module__.startswith("jax"):
        raise InputError(f"out: expected an array that can be written, not a {type(out).__name__}")
    given = _foreign.name_of(out.dtype)
    if (tuple(out.shape), given) != (shape, dtype):
        raise InputError(f"out is {tuple(out.shape)} {given}, but the result is {shape} {dtype}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError("out is read-only")


class HostField(Field):
    """A NumPy array, or another library's on the host."""

    lent_out = False

    def __init__(self, value: Any, precision: str | None, floating: bool) -> None:
        self.value = value
        self.array = array = value if type(value) is np.ndarray else as_numpy(value)
        self.shape = array.shape
        self.type = type_for(array.dtype, precision, floating)
        self.narrows = not floating and array.dtype not in TYPES and array.dtype.newbyteorder("=") not in TYPES

    def result_dtype(self) -> str:
        return self.array.dtype.name if self.narrows else self.type

    def read(self, team: _core.Team) -> Cells:
        return (
            Cells.borrow(self.type, self.array) if can_lend(self.array, self.type) else copy_of(self.array, self.type)
        )

    def update(self, team: _core.Team, others: list[Field]) -> Cells:
        out = self.out
        if out is None:
            self.cells = copy_of(self.array, self.type)
            return self.cells
        if isinstance(out, np.ndarray) or (_foreign.is_foreign(out) and _foreign.gpu_of(out) is None):
            out = np.asarray(out)
            rivals = [other.array for other in others if other is not self and isinstance(other, HostField)]
            self.lent_out = can_lend(out, self.type) and not any(np.may_share_memory(out, rival) for rival in rivals)
        if self.lent_out and self.out is not self.value:
            out[...] = self.array
        self.cells = Cells.borrow(self.type, out) if self.lent_out else copy_of(self.array, self.type)
        return self.cells

    def result(self, team: _core.Team) -> Any:
        if self.lent_out:
            return self.out
        if not self.narrows:
            values = self.cells.release()
        else:
            values = samples_of(self.cells.narrowed(self.result_dtype())) if self.array.size else self.array.copy()
        if self.out is not None:
            _foreign.assign(self.out, values)
            return self.out
        return (
            values
            if self.array is self.value or not _foreign.is_foreign(self.value)
            else _foreign.like(self.value, values)
        )


class OwnField(Field):
    """An inspan.Array, which changes in place."""

    def __init__(self, value: Array, precision: str | None) -> None:
        self.value, self.cells, self.shape = value, value._cells, value.shape
        self.type, self.in_memory = self.cells.type, self.cells.in_memory
        if type_for(value.dtype, precision) != self.type:
            raise InputError(f"precision: an inspan.Array is updated in place, and this one holds {self.type}")

    def read(self, team: _core.Team) -> Cells:
        return self.cells

    def update(self, team: _core.Team, others: list[Field]) -> Cells:
        return self.cells

    def result(self, team: _core.Team) -> Any:
        if self.out is None:
            return self.value
        if self.in_memory and self.out is not self.value:
            _foreign.assign(self.out, self.value.numpy())
        return self.out


class GpuField(Field):
    """Another library's array on an NVIDIA GPU."""

    gpu: int

    def __init__(self, value: Any, gpu: int, precision: str | None) -> None:
        self.value, self.gpu, self.shape, self.type = value, gpu, tuple(value.shape), _foreign.name_of(value.dtype)
        if self.type not in DTYPES or type_for(DTYPES[self.type], precision) != self.type:
            wanted = precision or ", ".join(DTYPES)
            raise InputError(
                f"an array on a GPU is used as it is, and this one holds {self.type}; convert it to {wanted}"
            )

    def set_out(self, out: Any) -> None:
        if not _foreign.is_foreign(out) or _foreign.gpu_of(out) != self.gpu:
            raise InputError(f"out must be on cuda:{self.gpu}, as the input is")
        super().set_out(out)

    def read(self, team: _core.Team) -> Cells:
        if 0 in self.shape:
            return Cells.zeros(self.type, self.shape)
        return team.copy_from_gpu(self.type, _foreign.capsule(self.value))

    def update(self, team: _core.Team, others: list[Field]) -> Cells:
        self.cells = self.read(team)
        return self.cells

    def result(self, team: _core.Team) -> Any:
        if 0 in self.shape:
            return self.value if self.out is None else self.out
        if self.out is not None and _foreign.is_dense(self.out):
            team.copy_to_gpu(self.cells, _foreign.capsule(self.out))
            return self.out
        values = _foreign.library_of(self.value).from_dlpack(team.release_on_gpu(self.cells, self.gpu))
        if self.out is None:
            return values
        self.out[...] = values
        return self.out


def field_of(value: Any, precision: str | None, floating: bool = False) -> Field:
    if type(value) is not np.ndarray:
        if isinstance(value, Array):
            return OwnField(value, precision)
        if _foreign.is_foreign(value) and (gpu := _foreign.gpu_of(value)) is not None:
            return GpuField(value, gpu, precision)
    return HostField(value, precision, floating)
