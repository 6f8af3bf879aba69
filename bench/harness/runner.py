"""Calls inspan_bench."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cases import Case

ROOT = Path(__file__).parents[2]


def build_runner() -> Path:
    folder = ROOT / "build" / "bench"
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-DINSPAN_TESTS=ON", "--log-level=WARNING"], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", "inspan_bench"], check=True)
    return folder / "inspan_bench"


@dataclass(frozen=True)
class Runner:
    program: Path
    devices: str
    flags: tuple[str, ...] = ()

    def device(self) -> dict[str, Any]:
        """The name, description and memory of the team's first device."""
        listing = subprocess.run([self.program, "--list-devices"], stdout=subprocess.PIPE, text=True, check=True)
        found = {device["name"]: device for device in map(json.loads, listing.stdout.splitlines())}
        name = self.devices.split(",")[0].split("@")[0]
        if name not in found:
            raise LookupError(f"no usable device '{name}': this machine has {', '.join(found)}")
        return found[name]

    def run(self, cases: list[Case], *flags: str) -> Iterator[tuple[Case, dict[str, Any]]]:
        """Yields each result as it comes. A crash is its case's error, and the rest go on in a new process."""
        left = list(cases)
        while left:
            command = [str(self.program), "--devices", self.devices, *self.flags, *flags, *map(str, left)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                for line in process.stdout or ():
                    yield left.pop(0), json.loads(line)
            if left:
                yield left.pop(0), {"error": f"inspan_bench ended with status {process.returncode}"}
