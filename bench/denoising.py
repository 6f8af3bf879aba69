"""Times each denoising model beside the program that defined it, from array to array with matching settings.

usage: denoising.py [cpu | cuda] [MODEL...]
       denoising.py learned [DEVICE...]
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
Peer = Callable[[Any, int], Any]
SETTINGS: dict[str, dict[str, Any]] = {
    "curvature": {"dt": 0.05},
    "gradient": {"dt": 0.0625, "conductance": 3.0},
    "tv": {"weight": 0.1},
    "perona-malik": {"dt": 0.1, "kappa": 0.2},
}


def rate(run: Callable[[], object], updates: int, repeats: int) -> float:
    """In Gcell/s, from the fastest run."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1e-9 * updates / min(seconds)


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


def ours(image: Any, model: Any, team: inspan.Team, reports: list[inspan.Report], **settings: Any) -> None:
    reports.append(inspan.denoise(image, model, team=team, return_report=True, **settings)[1])


def learned(devices: tuple[str, ...]) -> None:
    """In megapixels a second, with no settings."""
    random = np.random.default_rng(0)
    large = "cuda:0" in devices
    shapes = [(512, 512), (3000, 4000), (2000, 2000, 3), (200, 256, 256)] + large * [(8192, 8192), (400, 400, 400)]
    cases: list[Any] = [(shape, "fast") for shape in shapes]
    for shape, quality in [*cases, ((2000, 2000), "best")]:
        image = 100 + 25 * random.standard_normal(shape, np.float32)
        pixels = image.size // (3 if shape[-1] == 3 else 1)
        for device in devices:
            reports: list[inspan.Report] = []
            team = inspan.Team(device, wait_for_compiler=True)
            whole = rate(partial(ours, image, "learned", team, reports, quality=quality), pixels, 3)
            alone = 1e-6 * pixels / min(report.devices[0].compute_seconds for report in reports)
            print(f"learned, {quality}, {shape}, {device}: {1e3 * whole:.4g}, its steps alone {alone:.4g}", flush=True)
    if not large:
        import bm3d

        print(
            f"bm3d, (512, 512): {1e3 * rate(partial(bm3d.bm3d, random.normal(100, 25, (512, 512)), 25), 512**2, 2):.3g}"
        )


def main(kind: str = "cpu", *models: str) -> None:
    if kind == "learned":
        return learned(models or ("cpu", "interpreter"))
    on_cpu = kind == "cpu"
    team = inspan.Team("cpu" if on_cpu else "cuda:0", wait_for_compiler=True)
    for model, name, peer in cpu_peers() if on_cpu else cuda_peers():
        for shape in [(2048, 2048), (160, 160, 160)] if on_cpu else [(16384, 16384), (640, 640, 640)]:
            if models and model not in models:
                continue
            image = np.random.default_rng(0).random(shape, dtype=np.float32)
            reports: list[inspan.Report] = []
            steps, their_steps = (STEPS, STEPS // 5) if on_cpu else (20 * STEPS, 20 * STEPS)
            run = partial(ours, image, model, team, reports, steps=steps, **SETTINGS[model])
            whole, theirs = (
                rate(run, image.size * steps, 3),
                rate(partial(peer, image, their_steps), image.size * their_steps, 2),
            )
            print(f"{model}, {shape}: {whole:.3g}, {name} {theirs:.3g}, ratio {whole / theirs:.3g}", flush=True)
            if not on_cpu:
                alone = 1e-9 * image.size * steps / min(report.devices[0].compute_seconds for report in reports)
                theirs = 1e-9 * image.size * steps / peer(image, steps)
                print(f"  the steps alone: {alone:.3g}, {name} {theirs:.3g}, ratio {alone / theirs:.3g}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
