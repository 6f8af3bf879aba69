"""Expression graphs, so that a member's formula is written once and every peer translates it."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Offset = tuple[int, ...]
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True, eq=False)
class Expr:
    """`op` is "field" or "number" with a value, "shift" with an offset, an arithmetic sign or a function's name."""

    op: str
    operands: tuple[Expr, ...] = ()
    value: Any = None

    def __call__(self, *offset: int) -> Expr:
        return Expr("shift", (self,), offset)

    def __add__(self, other: Expr | float) -> Expr:
        return apply("+", self, other)

    def __sub__(self, other: Expr | float) -> Expr:
        return apply("-", self, other)

    def __mul__(self, other: Expr | float) -> Expr:
        return apply("*", self, other)

    def __truediv__(self, other: Expr | float) -> Expr:
        return apply("/", self, other)

    def __rmul__(self, other: float) -> Expr:
        return apply("*", other, self)


def apply(op: str, *operands: Expr | float) -> Expr:
    return Expr(op, tuple(x if isinstance(x, Expr) else Expr("number", value=float(x)) for x in operands))


class Translator:
    """Builds a formula from a peer's own values. Each expression is built once at each offset."""

    def __init__(self, read: Callable[[int, Offset], Any], functions: Mapping[str, Callable[..., Any]]) -> None:
        self.read = read
        self.functions: dict[str, Callable[..., Any]] = {"number": float, **ARITHMETIC, **functions}
        self.known: dict[tuple[Expr, Offset], Any] = {}

    def at(self, expr: Expr, offset: Offset) -> Any:
        if expr.op == "shift":
            return self.at(expr.operands[0], tuple(map(operator.add, offset, expr.value)))
        if (expr, offset) not in self.known:
            self.known[expr, offset] = self.build(expr, offset)
        return self.known[expr, offset]

    def build(self, expr: Expr, offset: Offset) -> Any:
        if expr.op == "field":
            return self.read(expr.value, offset)
        if expr.op == "number":
            return self.functions["number"](expr.value)
        return self.functions[expr.op](*(self.at(operand, offset) for operand in expr.operands))


class CTranslator(Translator):
    """Writes C statements on the type `real` into `lines`. Its values are the names that they define."""

    def __init__(self, read: Callable[[int, Offset], str], precision: str, overloaded: str | None = None) -> None:
        """`overloaded` is the namespace of functions that take either precision. Without it they are C's."""
        namespace, suffix = overloaded or "", "f" if precision == "float32" and overloaded is None else ""
        functions: dict[str, Callable[..., str]] = {sign: f"{{}} {sign} {{}}".format for sign in ARITHMETIC}
        functions |= {name: f"{namespace}{name}{suffix}({{}})".format for name in ("exp", "sqrt", "cbrt")}
        super().__init__(read, {**functions, "number": "(real){!r}".format})
        self.lines: list[str] = []
        self.names = (f"t{n}" for n in itertools.count())

    def build(self, expr: Expr, offset: Offset) -> str:
        value, name = super().build(expr, offset), next(self.names)
        self.lines.append(f"const real {name} = {value};")
        return name


def shifts(expr: Expr) -> Iterator[Expr]:
    if expr.op == "shift":
        yield expr
    for operand in expr.operands:
        yield from shifts(operand)


def reads(expr: Expr, offset: Offset) -> set[tuple[int, Offset]]:
    """The fields and offsets that the expression reads when it is evaluated at `offset`."""
    if expr.op == "field":
        return {(expr.value, offset)}
    if expr.op == "shift":
        offset = tuple(map(operator.add, offset, expr.value))
    return {read for operand in expr.operands for read in reads(operand, offset)}
