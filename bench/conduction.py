"""Times cases beside PyAMG, FiPy and py-pde on the same grids, in seconds from the problem to the answer.

usage: conduction.py [steady | transient | scaling] [DEVICES]
"""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import fft, ndimage, sparse

import inspan
from inspan.thermal import Boundary, Case, Grid, Labels, Material, Part, Source, Time, read_case, solve

CHIP = Path(__file__).parents[1] / "examples/heat/chip.toml"
TRANSIENT_SHAPES = [(128, 128), (512, 512), (64, 64, 64)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def chip(n: int) -> Case:
    return replace(read_case(CHIP), grid=Grid(cells=(n, n, n)))


def two_materials(parts: list[Part], **rest: Any) -> Case:
    """Their conductivities are 10^4 apart, in a cube of 1 m between 100 C and 0 C."""
    ends = [Boundary(x=0, temperature=100), Boundary(x=1, temperature=0)]
    materials = [Material("foam", 0.04), Material("metal", 400)]
    return Case(temperature_unit="C", materials=materials, parts=parts, boundaries=ends, **rest)


def core(n: int) -> Case:
    parts = [Part("", "foam", (0, 1), (0, 1), (0, 1)), Part("", "metal", (0.2, 0.7), (0.3, 0.6), (0.1, 0.8))]
    return two_materials(parts, grid=Grid(cells=(n, n, n)))


def blobs(share: float, n: int) -> Case:
    noise = ndimage.zoom(
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(64, 64, 64)), 2), n / 64, order=1
    )
    labels = Labels(cells=noise < np.quantile(noise, share), spacing=1 / n)
    return two_materials([Part("", "foam", label=0), Part("", "metal", label=1)], labels=labels)


def conductivity(case: Case, edges: list[Any]) -> Any:
    if case.labels:
        return np.where(case.labels.cells, 400, 0.04)
    x, y, z = ((one[1:] + one[:-1]) / 2 for one in edges)
    return np.where(
        (abs(x - 0.45) < 0.25) & (abs(y - 0.45) < 0.15)[:, None] & (abs(z - 0.45) < 0.35)[:, None, None], 400, 0.04
    )


def matrix(k: Any, edges: list[Any]) -> tuple[Any, Any]:
    widths = np.meshgrid(*map(np.diff, edges[::-1]), indexing="ij")
    halves = [width**2 / (2 * k * np.prod(widths, 0)) for width in widths]
    index, links = np.arange(k.size, dtype=np.int32).reshape(k.shape), sparse.csr_array((k.size, k.size))
    for axis, half in enumerate(halves):
        a, b = (np.delete(index, end, axis).ravel() for end in (-1, 0))
        links += sparse.coo_array((1 / (half.flat[a] + half.flat[b]), (a, b)), links.shape)
    links += links.T
    leak, load = np.zeros((2, *k.shape))
    leak[..., [0, -1]] = 1 / halves[2][..., [0, -1]]
    load[..., 0] = 100 * leak[..., 0]
    return (sparse.diags_array(links.sum(1) + leak.ravel()) - links).tocsr(), load.ravel()


def by_pyamg(kind: str, system: Any, load: Any) -> Any:
    import pyamg

    return getattr(pyamg, kind)(system).solve(load, tol=1e-8, accel="cg", maxiter=500)


def steady_by_fipy(k: Any, edges: list[Any]) -> Any:
    import fipy

    mesh = fipy.Grid3D(*map(np.diff, edges))
    field = fipy.CellVariable(mesh)
    field.constrain(100, mesh.facesLeft), field.constrain(0, mesh.facesRight)
    term = fipy.DiffusionTerm(fipy.CellVariable(mesh, value=k.ravel()).harmonicFaceValue)
    term.solve(
        field, solver=fipy.LinearPCGSolver(tolerance=1e-8, iterations=20_000, precon=fipy.JacobiPreconditioner())
    )
    return field.value


def steady(team: inspan.Team) -> None:
    print("| Case | Iterations | Inspan | Peer | Its time | Ratio | Largest difference, K |")
    cases = {"core 48": core(48), "core 128": core(128)}
    for name, case in (cases | {f"blobs {share:.0%} 96": blobs(share, 96) for share in (0.5, 0.1)}).items():
        ours, result = min((timed(partial(solve, case, team=team)) for _ in range(2)), key=lambda pair: pair[0])
        k = conductivity(case, result.edges)
        peers = {"PyAMG, classical": partial(by_pyamg, "ruge_stuben_solver", *matrix(k, result.edges))}
        if name == "core 48":
            peers["PyAMG, aggregation"] = partial(by_pyamg, "smoothed_aggregation_solver", *matrix(k, result.edges))
            peers["FiPy"] = partial(steady_by_fipy, k, result.edges)
        for peer, work in peers.items():
            theirs, answer = timed(work)
            row = (
                name,
                result.report.parameters["iterations"],
                f"{ours:.3g}",
                peer,
                f"{theirs:.3g}",
                f"{theirs / ours:.3g}",
            )
            print(
                "|",
                *(f"{cell} |" for cell in row),
                f"{abs(answer - result.temperature.ravel()).max():.0e} |",
                flush=True,
            )


def exact(shape: tuple[int, ...], end: float) -> Any:
    """Of the grid's own equations, for a unit source in a unit body with cold walls."""
    rates = sum(np.ix_(*((2 * n * np.sin(np.pi * np.arange(1, n + 1) / (2 * n))) ** 2 for n in shape)))
    return fft.idstn(fft.dstn(np.ones(shape)) * -np.expm1(-rates * end) / rates)


def by_pde(shape: tuple[int, ...], end: float) -> Callable[[], Any]:
    """Euler's steps at the stable limit. It compiles them afresh in each process."""
    import pde

    grid = pde.CartesianGrid([(0, 1)] * len(shape), shape)
    solver = pde.EulerSolver(pde.PDE({"u": "laplace(u) + 1"}, bc={"value": 0}))
    stepper = solver.make_stepper(pde.ScalarField(grid), end / np.ceil(end * 2 * len(shape) * shape[0] ** 2))

    def run(until: float = end) -> Any:
        field = pde.ScalarField(grid)
        stepper(field, 0, until)
        return field.data

    run(end / 1000)
    return run


def by_fipy(shape: tuple[int, ...], end: float, steps: int) -> Any:
    """Crank and Nicolson's steps."""
    import fipy

    sizes = {
        f"{what}{axis}": n if what == "n" else 1 / n for axis, n in zip("xyz", shape, strict=False) for what in "nd"
    }
    mesh = (fipy.Grid2D if len(shape) == 2 else fipy.Grid3D)(**sizes)
    field = fipy.CellVariable(mesh)
    field.constrain(0, mesh.exteriorFaces)
    equation = fipy.TransientTerm() == fipy.DiffusionTerm(0.5) + fipy.ExplicitDiffusionTerm(0.5) + 1
    for _ in range(steps):
        equation.solve(field, dt=end / steps, solver=fipy.LinearPCGSolver(tolerance=1e-6, iterations=5000, precon=None))
    return field.value.reshape(shape)


def transient(team: inspan.Team) -> None:
    print("| Grid | Solver | Time | Error over the rise | Ratio |")
    end = 0.05
    for shape in TRANSIENT_SHAPES:
        wanted = exact(shape, end)
        case = Case(
            temperature_unit="C",
            materials=[Material("unit", 1, 1, 1)],
            parts=[Part("", "unit", (0, 1), (0, 1), (0, 1) if len(shape) == 3 else ())],
            sources=[Source(power_density=1)],
            boundaries=[Boundary(temperature=0)],
            grid=Grid(cells=shape, graded=False),
            time=Time(end, 0, every=end, tolerance=1e-3 * wanted.max()),
        )
        ours, result = min((timed(partial(solve, case, team=team)) for _ in range(2)), key=lambda pair: pair[0])
        compiling, stepper = timed(partial(by_pde, shape, end))
        runs = {"Inspan": (ours, result.temperature), "py-pde": timed(stepper)}
        runs["py-pde, with its compiler"] = compiling + runs["py-pde"][0], runs["py-pde"][1]
        for steps in (8, 16, 32, 64):
            runs["FiPy"] = timed(partial(by_fipy, shape, end, steps))
            if abs(runs["FiPy"][1] - wanted).max() < 1e-3 * wanted.max() or runs["FiPy"][0] > 30 * ours:
                break
        for name, (seconds, answer) in runs.items():
            error = abs(answer - wanted).max() / wanted.max()
            print(
                f"| {'x'.join(map(str, shape))} | {name} | {seconds:.3g} | {error:.0e} | {seconds / ours:.3g} |",
                flush=True,
            )


def scaling(team: inspan.Team, sides: tuple[int, ...]) -> None:
    print("| Case | Iterations | Time | In kernels | In copies | The process's peak so far, in bytes a cell |")
    for n in sides:
        for make in (core, chip):
            seconds, report = timed(lambda: solve(make(n), team=team).report)  # noqa: B023
            iterations, device = report.parameters["iterations"], report.devices[0]
            times = " | ".join(f"{one:.3g}" for one in (seconds, device.compute_seconds, device.copy_seconds))
            peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / n**3
            print(f"| {make.__name__} {n} | {iterations} | {times} | {peak:.0f} |", flush=True)


def main(kind: str = "steady", devices: str = "cpu") -> None:
    team = inspan.Team(devices, wait_for_compiler=True)
    solve(chip(32), team=team)
    sides = (64, 128, 256, 512) if "cuda" in devices else (64, 128, 256)
    scaling(team, sides) if kind == "scaling" else {"steady": steady, "transient": transient}[kind](team)


if __name__ == "__main__":
    main(*sys.argv[1:])
