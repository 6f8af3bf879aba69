"""Times heat on four ranks against one process with all their cores, and gives each rank's peak memory.

usage: ranks.py INSPAN [MPIRUN...]     by default `mpirun -n`, which is given the number of ranks next
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

RANKS = 4
# Prints the peak of the command that it runs, in MB.
PEAK = """import os, sys
usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2]
os.write(1, b"%d " % (usage.ru_maxrss * 1.024e-3))"""


def run(launcher: list[str], command: str, job: str) -> tuple[float, int]:
    """The seconds of the whole command, and the largest peak."""
    start = time.perf_counter()
    arguments = [command, "heat", *job.split(), "--devices", "cpu", "--quiet"]
    peaks = subprocess.check_output([*launcher, sys.executable, "-c", PEAK, *arguments], text=True)
    return time.perf_counter() - start, max(map(int, peaks.split()))


@contextmanager
def busy(cores: list[int]) -> Iterator[None]:
    """A process beside each of a rank's threads halves its speed."""
    with ExitStack() as stack:
        for core in cores:
            spinner = subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"])
            stack.callback(stack.enter_context(spinner).kill)
        yield


def main(command: str, *mpirun: str) -> None:
    cores = sorted(os.sched_getaffinity(0))
    launcher = [*(mpirun or ("mpirun", "-n")), str(RANKS)]
    print("| Grid | Steps | One process, s | Ranks | One slowed | One process's MB | A rank's MB | With equal shares |")
    for size, steps_for_a_core in ("16384x16384", 64), ("640x640x640", 16):
        run(launcher, command, f"--size {size} --steps 16")
        even = run(launcher, command, f"--size {size} --steps 64 --balance equal")[1]
        for length in 1, 4:
            steps = length * steps_for_a_core * len(cores)
            job = f"--size {size} --steps {steps}"
            (ranks, each), (one, whole) = run(launcher, command, job), run([], command, job)
            with busy(cores[: len(cores) // RANKS]):
                slowed = one * RANKS / (RANKS - 0.5) / run(launcher, command, job)[0]
            row = size, steps, f"{one:.3g}", f"{one / ranks:.2f}", f"{slowed:.2f}", whole, each, even
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
