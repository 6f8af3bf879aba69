"""What a kernel's functions take from outside themselves. A recording bakes that in, and is good while it stays."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Number
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

CONSTANT = (Number, np.generic, str, bytes, range, type, type(None), BuiltinFunctionType, np.ufunc, np.dtype)
LIBRARIES = ("inspan", "numpy", "math")


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


class Captures:
    def __init__(self, functions: Iterable[object]) -> None:
        self.watched: list[tuple[Callable[[], object], object]] = []
        self.opaque = False  # Something, such as a list, may change without being replaced.
        self.seen: set[int] = set()
        for function in functions:
            self.follow(function, set())

    def may_have_changed(self) -> bool:
        if self.opaque:
            return True
        for read, value in self.watched:  # noqa: SIM110 (a generator would double the time)
            if read() is not value:
                return True
        return False

    def watch(self, read: Callable[[], object], names: set[str]) -> None:
        self.watched.append((read, read()))
        self.follow(read(), names)

    def watch_names(self, space: dict[str, Any], names: set[str]) -> None:
        for name in names & space.keys():
            self.watch(partial(space.get, name), names)

    def follow(self, value: Any, names: set[str]) -> None:
        """`names` are those that the function which took the value uses."""
        if isinstance(value, type) and value.__module__.partition(".")[0] not in (*LIBRARIES, "builtins"):
            self.opaque = True
        elif isinstance(value, ModuleType):
            if (
                value.__name__.partition(".")[0] not in LIBRARIES
                and (key := hash((id(value), *names))) not in self.seen
            ):
                self.seen.add(key)
                self.watch_names(vars(value), names)
        elif not isinstance(value, CONSTANT) and id(value) not in self.seen:
            self.seen.add(id(value))
            self.look_inside(value, names)

    def look_inside(self, value: Any, names: set[str]) -> None:
        if isinstance(value, tuple) or hasattr(value, "_phases"):
            for item in getattr(value, "_phases", value):
                self.follow(item, names)
        elif isinstance(value, FunctionType):
            names = set(names_in(value.__code__))
            self.watch_names(value.__globals__, names)
            self.follow(value.__defaults__, names)
            for cell in value.__closure__ or ():
                self.watch(partial(contents, cell), names)
        elif not (callable(value) and str(getattr(value, "__module__", "")).partition(".")[0] in LIBRARIES):
            self.opaque = True


def contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # It has no value yet.
        return None
