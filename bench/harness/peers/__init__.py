"""What Inspan is measured against.

Each peer is a module with `variants(case, gpu)`, which compiles the ways an expert would try and returns them by name.
It may also have `release()`, which gives a dropped run's memory back to the device.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[3] / "build" / "peers"
VENV = FOLDER / "venv"
DPCPP = FOLDER / "dpcpp"
CACHE = FOLDER / "cache"
CORES = len(os.sched_getaffinity(0))
SMALL_CELLS = 2**19  # Below this a CPU peer tries one core too.
OPENCL_DEVICE = "INSPAN_BENCH_OPENCL"  # The variable that holds the number of Inspan's OpenCL device.


@dataclass(frozen=True)
class Run:
    """A variant with its inputs on the device."""

    advance: Callable[[], object]  # Takes the case's steps, and returns when they are done.
    fields: Callable[[], list[Any]]  # As NumPy arrays of the case's shape.
    steps: int = 0  # That it takes instead, if it has to round them up.


Variants = dict[str, Callable[[], Run]]


@dataclass(frozen=True)
class Peer:
    title: str
    device: str  # The kind that it runs on.
    module: str  # The Python module that it needs.
    packages: tuple[str, ...]  # From PyPI.
    members: tuple[str, ...] = ()  # Empty for all.
    program: str = ""  # The compiler that it needs.
    processes: int = 1  # That compile side by side, if there are the cores.
    lazy: bool = False  # It compiles at the first call, which needs the arrays.


PEERS = {
    "openmp": Peer("OpenMP", "cpu", "numpy", ("numpy",), program="gcc"),
    "devito": Peer("Devito", "cpu", "devito", ("devito",), program="gcc", processes=2),
    "halide": Peer("Halide", "cpu", "halide", ("halide", "numpy"), processes=2),
    "sycl": Peer("SYCL", "cpu", "numpy", ("numpy",), ("heat1d", "heat2d", "heat3d", "brightness"), "icpx"),
    "torch": Peer("torch.compile", "cuda", "torch", ("torch", "numpy"), processes=10, lazy=True),
    "jax": Peer("JAX", "cuda", "jax", ("jax[cuda13]",), processes=3),
    "cuda": Peer("CUDA", "cuda", "cupy", ("cupy-cuda13x",), processes=3),
    "opencl": Peer("Plain OpenCL", "opencl", "pyopencl", ("pyopencl",)),
}
