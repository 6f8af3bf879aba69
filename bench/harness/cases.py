"""The committed list of cases."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from .suite import MEMBERS, Member

CASES_FILE = Path(__file__).parents[1] / "cases.txt"
CHECK_STEPS = 32
# Odd, and wide enough that every peer runs both its whole tiles and its ragged ones.
CHECK_SHAPES = {1: (20011,), 2: (301, 1171), 3: (43, 47, 149)}


@dataclass(frozen=True)
class Case:
    member_name: str
    shape: tuple[int, ...]
    precision: str
    rule: str
    steps: int
    options: tuple[str, ...] = ()

    @staticmethod
    def parse(text: str) -> "Case":
        """Reads what str() writes, which is also the runner's form."""
        member, shape, precision, rule, steps, *options = text.split(":")
        extents = tuple(map(int, shape.split("x")))
        return Case(member, extents, precision, rule, int(steps.removeprefix("steps=")), tuple(options))

    def __str__(self) -> str:
        return ":".join((self.member_name, self.size, self.precision, self.rule, f"steps={self.steps}", *self.options))

    @property
    def size(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def member(self) -> Member:
        return MEMBERS[self.member_name]

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def cell_bytes(self) -> int:
        return 4 if self.precision == "float32" else 8

    @property
    def c_type(self) -> str:
        return "float" if self.precision == "float32" else "double"

    @property
    def bytes(self) -> int:
        """The fields, and a second copy of those that change."""
        arrays = len(self.member.ranges) + len(self.member.updated) if self.member_name in MEMBERS else 2
        return arrays * self.cells * self.cell_bytes

    @property
    def tolerance(self) -> float:
        """The most that a peer may differ from Inspan after CHECK_STEPS, as a share of the largest value."""
        return self.member.sensitivity * (1e-5 if self.precision == "float32" else 1e-12)

    def for_check(self) -> "Case":
        return replace(self, shape=CHECK_SHAPES[len(self.shape)], steps=CHECK_STEPS, options=())

    def for_peers(self, gpu: bool) -> "Case":
        """Steps enough to hide the cost of a call. They are even, and more would not change a peer's rate."""
        updates, most = (2**33, 512) if gpu else (2**28, 32768)
        steps = min(max(updates // self.cells // 4, 1) * 4, most)
        return replace(self, steps=steps, options=())


def load_cases(gpu: bool) -> dict[Case, str]:
    """Each case and its group, in the file's order."""
    cases = {}
    for line in CASES_FILE.read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            group, member, precision, rule, cpu_size, cpu_steps, gpu_size, gpu_steps, *options = line.split()
            size, steps = (gpu_size, gpu_steps) if gpu else (cpu_size, cpu_steps)
            cases[Case.parse(":".join((member, size, precision, rule, steps, *options)))] = group
    return cases
