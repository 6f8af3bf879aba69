"""Times the skeletons and the workloads from Python, beside the fastest peer at the same accuracy.

usage: workloads.py [cpu | cuda] [WORKLOAD...]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from importlib import import_module

import inspan


def best_time(work: Callable[[], object], wait: Callable[[], object]) -> float:
    """Of as many calls as fit in half a second, and at least three unless they take seconds."""
    seconds: list[float] = []
    while sum(seconds) < 0.5 or (len(seconds) < 3 and sum(seconds) < 3):
        start = time.perf_counter()
        work()
        wait()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main(kind: str = "cpu", *names: str) -> None:
    contests = import_module(f"harness.workloads.{kind}")
    team = inspan.Team("cpu" if kind == "cpu" else "cuda:0", wait_for_compiler=True)
    print("| Workload | Case | Inspan, ms | Fastest peer | Its ms | Ratio | Other peers' ms |")
    for name in names or contests.ALL:
        for case, ours, peers in contests.ALL[name](team):
            for work in (ours, *peers.values()) if kind == "cuda" else [ours]:
                work()
            own = best_time(ours, contests.wait)
            times = {peer: best_time(work, contests.wait) for peer, work in peers.items()}
            fastest = min(times, key=times.__getitem__)
            others = ", ".join(f"{peer} {1e3 * seconds:.3g}" for peer, seconds in times.items() if peer != fastest)
            row = (
                name,
                case,
                f"{1e3 * own:.3g}",
                fastest,
                f"{1e3 * times[fastest]:.3g}",
                f"{times[fastest] / own:.2f}",
                others,
            )
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
