"""Installs the peers under build/peers, and finds how to start each."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from .peers import CACHE, DPCPP, PEERS, VENV


def install(names: list[str]) -> None:
    """A peer that cannot be installed is reported, and the others go on."""
    if not VENV.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    for name in names:
        commands = [[str(VENV / "bin/python"), "-m", "pip", "install", "--quiet", *PEERS[name].packages]]
        if name == "sycl" and not (DPCPP / "bin/icpx").exists():
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(DPCPP), "--override-channels"]
            commands.append([*create, "--channel", "conda-forge", "dpcpp_linux-64", "intel-opencl-rt"])
        for command in commands:
            print(" ".join(command), flush=True)
            if not shutil.which(command[0]) or subprocess.run(command, check=False).returncode:
                print(f"{name} was not installed: {command[0]} is missing or failed", flush=True)


def environment(name: str) -> dict[str, str]:
    settings = {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge pages for every peer, as NumPy's arrays have.
        "OPENBLAS_NUM_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "torch"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # The processes are the parallelism.
        "CUPY_CACHE_DIR": str(CACHE / "cupy"),
        "XLA_FLAGS": "--xla_gpu_autotune_level=0",  # Tuning would hold device memory while others compile.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.95",
    }
    if inherited := os.environ.get("PYTHONPATH"):
        settings["PYTHONPATH"] += os.pathsep + inherited
    if name == "sycl" and DPCPP.exists():
        settings["PATH"] = f"{DPCPP / 'bin'}{os.pathsep}{os.environ['PATH']}"
        # Intel's runtime needs a newer C++ library than the one that NumPy would load first.
        settings["LD_PRELOAD"] = str(DPCPP / "lib/libstdc++.so.6")
    return {**os.environ, **settings}


@cache
def interpreter(name: str) -> str | None:
    """The Python that has the peer's module: the installed one, or else this one."""
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{PEERS[name].module}'))"
    for python in filter(os.path.exists, (str(VENV / "bin/python"), sys.executable)):
        if subprocess.run([python, "-c", probe], check=False).returncode == 0:
            return python
    return None


def missing(name: str) -> str:
    """What the peer lacks, or nothing."""
    peer = PEERS[name]
    if peer.program and not shutil.which(peer.program, path=environment(name)["PATH"]):
        return peer.program
    return "" if interpreter(name) else peer.module
