"""The parts of the kernel language that speak Python: NumPy's types and functions, and boundaries."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._core import Expr, InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def cast(x: Expr | float, dtype: DTypeLike) -> Expr:
    """Converts a value. Conversion to an integer truncates and saturates, and NaN gives 0."""
    return _core.cast(x, np.dtype(dtype).name)


def bit_cast(x: Expr | float, dtype: DTypeLike) -> Expr:
    """The same bits, as another type of the same size."""
    return _core.bit_cast(x, np.dtype(dtype).name)


class Fine:
    """Annotates a read-only array with twice the grid's extents. `fine(1, 0)` is its cell (2y + 1, 2x)."""

    def __init__(self, field: Expr) -> None:
        self._field = field

    def __call__(self, *offsets: int) -> Expr:
        return _core.child(self._field, *offsets)


class Coarse(Expr):
    """Annotates a read-only array with half the grid's extents. It reads as if each cell were doubled."""


class Indexed(NamedTuple):
    """An array that a kernel reads as `array[np.ix_(*indices)]`, in which the index -1 reads 0."""

    array: Any
    indices: Sequence[ArrayLike]


class fixed(NamedTuple):
    """The boundary rule under which the outermost `width` cells keep their values."""

    width: int = 1


Rule: TypeAlias = str | float | fixed
Boundary: TypeAlias = Rule | Sequence[Rule | Sequence[Rule]]


def rule_of(given: object) -> _core.Rule:
    if isinstance(given, fixed):
        return _core.Rule.fixed(given.width)
    if isinstance(given, Real):
        return _core.Rule.constant(float(given))
    if given == "fixed":
        return _core.Rule.fixed(1)
    if given in ("clamp", "mirror", "periodic"):
        return getattr(_core.Rule, str(given))
    raise InputError(f"boundary: expected 'clamp', 'mirror', 'periodic', 'fixed', fixed(n) or a number, not {given!r}")


def is_list(given: object) -> bool:
    return isinstance(given, tuple | list) and not isinstance(given, fixed)


def boundary_of(given: Any, rank: int | None = None) -> _core.Boundary:
    """One rule, or one entry for each axis, which is a rule or a pair of them."""
    if not is_list(given):
        return _core.Boundary(rule_of(given))
    if rank not in (None, len(given)):
        raise InputError(f"boundary: {given!r} has rules for {len(given)} axes, but the grid has {rank}")
    boundary = _core.Boundary(_core.Rule.clamp)
    for axis, sides in enumerate(given):
        low, high = sides if is_list(sides) and len(sides) == 2 else (sides, sides)
        boundary = boundary.on_axis(axis, rule_of(low), rule_of(high))
    return boundary


NAMED_ALIKE = ("sqrt", "square", "exp", "exp2", "log", "log2", "cbrt", "sin", "cos", "tanh", "rint", "floor")
UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: getattr(_core, name) for name in NAMED_ALIKE},
    "copysign": _core.copysign,
    "absolute": _core.abs,
    "minimum": _core.min,
    "maximum": _core.max,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "negative": operator.neg,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _core.select,
    "clip": _core.clamp,
    "sum": _core.sum,
    "min": _core.min,
    "max": _core.max,
}


def apply_numpy(table: dict[str, Callable[..., Any]], name: str, operands: Sequence[Any], keywords: Any) -> Any:
    if name not in table or keywords or (name in ("sum", "min", "max") and len(operands) > 1):
        raise InputError(
            f"a kernel cannot use numpy.{name} so; use its operators, and inspan.select, inspan.exp and their like"
        )
    if any(isinstance(x, np.ndarray) and x.ndim for x in operands):
        raise InputError("a kernel cannot use an array from outside it; pass the array as an argument")
    return table[name](*(x.item() if isinstance(x, np.generic | np.ndarray) else x for x in operands))


def _array_ufunc(_self: Expr, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    return apply_numpy(UFUNCS, name, operands, keywords)


def _array_function(_self: Expr, function: Callable[..., Any], _types: Any, operands: Any, keywords: Any) -> Any:
    return apply_numpy(FUNCTIONS, function.__name__, operands, keywords)


Expr.__array_ufunc__ = _array_ufunc  # type: ignore[attr-defined]
Expr.__array_function__ = _array_function  # type: ignore[attr-defined]
