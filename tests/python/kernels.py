"""What the tests of the module share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import inspan


@inspan.stencil(boundary="clamp")
def diffuse(u, r=0.2):
    return u + r * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u)


def plain_diffusion(u, steps, r=0.2):
    u = u.astype(float)
    for _ in range(steps):
        p = np.pad(u, 1, "edge")
        u = u + r * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
    return u


def same(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return (a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes())


def in_new_process(code, **environment):
    """Returns what the code printed. It finds the same modules as the tests do."""
    script = f"import sys; sys.path[:0] = {sys.path!r}\n{textwrap.dedent(code)}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_ranks(ranks, script):
    command = [Path(__file__).resolve().parents[1] / "mpirun", str(ranks), sys.executable, "-m", "mpi4py", script]
    environment = {**os.environ, "PYTHONPATH": str(Path(inspan.__file__).parents[1])}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, env=environment)
    if result.returncode == 77:
        pytest.skip("no mpirun, or no network namespace")
    assert result.returncode == 0, result.stderr
