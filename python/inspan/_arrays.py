"""Inspan's own array, and what it takes to move NumPy's into and out of the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._core import Cells, InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

# The types that kernels compute in.
TYPES = {np.dtype(name): name for name in ("float32", "float64", "int32", "int64")}
DTYPES = {name: dtype for dtype, name in TYPES.items()}


@cache
def type_for(dtype: np.dtype[Any], precision: str | None = None, floating: bool = False) -> str:
    """What to compute in. Narrow samples widen to floats, and `precision` applies to all that are or become floats."""
    own = TYPES.get(dtype) or TYPES.get(dtype.newbyteorder("="))
    if own is None or floating:
        own = _core.precision_for(dtype.name)
    return precision if precision and own[0] == "f" else own


def as_numpy(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        raise InputError("a masked array's hidden cells would spread; pass array.filled(value), and the mask by itself")
    return np.asarray(values)


def can_lend(array: NDArray[Any], type_: str) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype == DTYPES.get(type_, object)


def copy_of(values: NDArray[Any], type_: str) -> Cells:
    if can_lend(values, type_):
        return Cells.copy_of(type_, values)
    cells = Cells.zeros(type_, values.shape)
    cells.on_host(True)[...] = values
    return cells


def samples_of(image: _core.Image) -> NDArray[Any]:
    return image.bytes().view(image.sample).reshape(image.shape)


def filling(rows: Any) -> Callable[[int, NDArray[Any]], None]:
    """A source of rows, from anything that can be sliced."""

    def fill(first: int, cells: NDArray[Any]) -> None:
        cells[...] = rows[first : first + len(cells)]

    return fill


def storing(rows: Any) -> Callable[[int, NDArray[Any]], None]:
    def store(first: int, cells: NDArray[Any]) -> None:
        rows[first : first + len(cells)] = cells.copy()

    return store


class Array:
    """A grid that stays on its devices between calls. `iterate` and `heat` update it in place, and return it.

    It starts as a copy of `values`. One thread at a time may use it.
    """

    def __init__(self, values: ArrayLike, dtype: DTypeLike | None = None) -> None:
        values = as_numpy(values)
        self._cells = copy_of(values, type_for(values.dtype) if dtype is None else np.dtype(dtype).name)

    @classmethod
    def _of(cls, cells: Cells) -> Array:
        array = cls.__new__(cls)
        array._cells = cells
        return array

    @classmethod
    def zeros(cls, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
        """Zeros, which take no memory on the host until it reads them."""
        return cls._of(Cells.zeros(np.dtype(dtype).name, np.atleast_1d(shape).tolist()))

    @classmethod
    def from_rows(cls, rows: Any, dtype: DTypeLike | None = None) -> Array:
        """A grid that need not fit in memory, from anything with `shape`, `dtype` and slices, as h5py and Zarr have.

        Jobs stream it, and `out=` may then be any such object.
        """
        type_ = type_for(np.dtype(rows.dtype)) if dtype is None else np.dtype(dtype).name
        return cls._of(Cells.from_rows(type_, rows.shape, filling(rows)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._cells.shape)

    @property
    def ndim(self) -> int:
        return len(self._cells.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._cells.type]

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._cells.on_host(False).copy()

    def store(self, rows: Any) -> None:
        """Copies it into anything that takes slices of rows. After a job on several ranks, each stores only its own."""
        if all(self.shape):
            self._cells.visit_own(storing(rows))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("an inspan.Array's cells move, so NumPy can only have a copy")
        return np.array(self._cells.on_host(False), dtype)

    def __getitem__(self, key: Any) -> Any:
        return self._cells.on_host(False)[key].copy()

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self._cells.on_host(True)[key] = values

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.numpy(),)

    def __repr__(self) -> str:
        return f"inspan.Array(shape={self.shape}, dtype={self.dtype})"
