"""Times each denoising model beside the program that defined it, from array to array with matching settings.

usage: denoising.py [cpu | cuda] [MODEL...]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import inspan

STEPS = 50
Peer = Callable[[Any, int], object]
SETTINGS: dict[str, dict[str, Any]] = {
    "curvature": {"dt": 0.05},
    "gradient": {"dt": 0.0625, "conductance": 3.0},
    "tv": {"weight": 0.1},
    "perona-malik": {"dt": 0.1, "kappa": 0.2},
}


def rate(run: Callable[[int], object], cells: int, steps: int, repeats: int) -> float:
    """In Gcell/s, from the fastest run."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(steps)
        seconds.append(time.perf_counter() - start)
    return 1e-9 * cells * steps / min(seconds)


def cpu_peers() -> Iterator[tuple[str, str, Peer]]:
    import SimpleITK
    from medpy.filter.smoothing import anisotropic_diffusion
    from skimage.restoration import denoise_tv_chambolle

    itk = SimpleITK.GetImageFromArray
    yield "curvature", "SimpleITK", lambda u, n: SimpleITK.CurvatureFlow(itk(u), 0.05, n)
    yield "gradient", "SimpleITK", lambda u, n: SimpleITK.GradientAnisotropicDiffusion(itk(u), 0.0625, 3.0, 1, n)
    yield "tv", "scikit-image", lambda u, n: denoise_tv_chambolle(u, 0.1, eps=0, max_num_iter=n)
    yield "perona-malik", "MedPy", lambda u, n: anisotropic_diffusion(u, n, 0.2, 0.1)


def cuda_peers() -> Iterator[tuple[str, str, Peer]]:
    from harness.peers.torch_models import MODELS, compiled

    for model in MODELS:
        yield model, "torch.compile", compiled(model)


def ours(image: Any, model: Any, team: inspan.Team, reports: list[inspan.Report], steps: int) -> None:
    reports.append(inspan.denoise(image, model, steps=steps, team=team, return_report=True, **SETTINGS[model])[1])


def main(kind: str = "cpu", *models: str) -> None:
    on_cpu = kind == "cpu"
    team = inspan.Team("cpu" if on_cpu else "cuda:0", wait_for_compiler=True)
    print("| Model | Shape | Inspan, whole call | Its runs alone | Peer | Its rate | Ratio |")
    for model, name, peer in cpu_peers() if on_cpu else cuda_peers():
        for shape in [(2048, 2048), (160, 160, 160)] if on_cpu else [(16384, 16384), (640, 640, 640)]:
            if models and model not in models:
                continue
            image = np.random.default_rng(0).random(shape, dtype=np.float32)
            reports: list[inspan.Report] = []
            whole = rate(partial(ours, image, model, team, reports), image.size, STEPS if on_cpu else 20 * STEPS, 5)
            alone = max(report.gcells_per_s for report in reports)
            theirs = rate(partial(peer, image), image.size, STEPS // 5 if on_cpu else 20 * STEPS, 2)
            sides = "x".join(map(str, shape))
            print(
                f"| {model} | {sides} | {whole:.3g} | {alone:.3g} | {name} | {theirs:.3g} | {whole / theirs:.3g} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
