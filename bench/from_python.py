"""What Python adds to C++: the import, a tiny call, and large runs on NumPy's and PyTorch's arrays.

usage: python bench/from_python.py INSPAN_BENCH [cuda]
"""

import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import inspan


@inspan.stencil(boundary="fixed")
def heat(u: inspan.Expr, r: float) -> inspan.Expr:
    """In the order of the solver's kernel, which C++ runs."""
    return inspan.fma(r, (u(1, 0) + u(-1, 0)) + inspan.fma(-4, u, u(0, 1) + u(0, -1)), u)


def noise(side: int) -> Any:
    """Like the runner's. A GPU draws more power on numbers with more digits, and slows down."""
    tile = 1 + np.random.default_rng(1).integers(1024, size=(61, 61)).astype(np.float32) / 1024
    return np.tile(tile, (side // 61 + 1,) * 2)[:side, :side].copy()


def output(*words: str) -> str:
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def median_seconds(action: Callable[[], object], runs: int) -> float:
    action()
    return statistics.median(timeit.repeat(action, number=1, repeat=runs, timer=time.perf_counter))


def small() -> None:
    code = "import numpy, time; t = time.perf_counter(); import inspan; print(time.perf_counter() - t)"
    seconds = statistics.median(float(output(sys.executable, "-c", code)) for _ in range(9))
    print(f"import, after NumPy's: {1e3 * seconds:.1f} ms")
    u = np.ones((8, 8), np.float32)
    for name, call in (("iterate", lambda: inspan.iterate(heat, u, r=0.2)), ("heat", lambda: inspan.heat(u, 1))):
        print(f"{name} on 8x8: {1e6 * median_seconds(call, 20_000):.1f} us")


def large(runner: str, device: str, u: Any, steps: int) -> None:
    case = f"heat2d:{u.shape[0]}x{u.shape[1]}:float32:fixed:steps={steps}"
    team = inspan.Team(device, wait_for_compiler=True)
    own = inspan.Array(u.cpu() if hasattr(u, "cpu") else u)
    ways = {
        "a new array": lambda: inspan.iterate(heat, u, 0.2, steps=steps, team=team),
        "in place": lambda: inspan.iterate(heat, u, 0.2, steps=steps, team=team, out=u),
        "an inspan.Array": lambda: inspan.iterate(heat, own, 0.2, steps=steps, team=team),
    }
    for name, call in ways.items():
        native = json.loads(output(runner, "--devices", device, case))["gcells_per_s"]
        rate = 1e-9 * u.shape[0] * u.shape[1] * steps / median_seconds(call, 3)
        print(f"{case} on {device}, {name}: {rate:.4g} Gcell/s, {rate / native:.3f} of C++'s {native:.4g}", flush=True)


def main(runner: str, kind: str = "cpu") -> None:
    if kind == "cuda":
        import torch

        large(runner, "cuda:0", torch.tensor(noise(16384), device="cuda"), 2400)
    else:
        small()
        large(runner, "cpu", noise(8192), 600)


if __name__ == "__main__":
    main(*sys.argv[1:])
