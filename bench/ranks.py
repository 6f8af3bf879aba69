"""Times heat on four ranks against one process with all their cores, and gives each rank's peak memory.

usage: ranks.py INSPAN [MPIRUN...]     by default `mpirun -n`, which is given the number of ranks next
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import ExitStack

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


def main(command: str, *mpirun: str) -> None:
    cores = sorted(os.sched_getaffinity(0))
    launcher = [*(mpirun or ("mpirun", "-n")), str(RANKS)]
    print("| Grid | One process, s | Its MB | Ranks, s | Ratio | Each, MB | With equal shares | One slowed |")
    for job in (f"--size 16384x16384 --steps {64 * len(cores)}", f"--size 640x640x640 --steps {16 * len(cores)}"):
        run(launcher, command, f"--size {job.split()[1]} --steps 16")
        (one, whole), (ranks, each) = run([], command, job), run(launcher, command, job)
        even = run(launcher, command, f"--size {job.split()[1]} --steps 64 --balance equal")[1]
        with ExitStack() as stack:
            # A busy process beside each of the first rank's threads halves its speed.
            for core in cores[: len(cores) // RANKS]:
                busy = stack.enter_context(
                    subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"])
                )
                stack.callback(busy.kill)
            slowed = one * RANKS / (RANKS - 0.5) / run(launcher, command, job)[0]
        row = job.split()[1], f"{one:.3g}", whole, f"{ranks:.3g}", f"{one / ranks:.2f}", each, even, f"{slowed:.2f}"
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
