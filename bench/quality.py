"""Scores the models with no settings, beside scikit-image's at the best of several, as mean PSNR in dB.

usage: quality.py [--peers] [ROW...]   It finds Set12 and the Kodak pictures through INSPAN_TEST_DATA.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

import inspan

DATA = Path(os.environ.get("INSPAN_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
MODELS: dict[str, dict[str, Any]] = {
    "learned": {"model": "learned"},
    "best": {"model": "learned", "quality": "best"},
    **{model: {"model": model} for model in ("perona-malik", "brightness", "curvature", "gradient", "tv")},
}
Spoil = Callable[[Any, np.random.Generator], Any]


def white(sigma: float, clean: Any, random: np.random.Generator) -> Any:
    return clean + random.normal(0, sigma, clean.shape)


def photons(peak: float, clean: Any, random: np.random.Generator) -> Any:
    return random.poisson(clean * peak / 255) * 255 / peak


def blurred(sigma: float, clean: Any, random: np.random.Generator) -> Any:
    """Neighbours have a correlation of 0.58."""
    noise = ndimage.gaussian_filter(random.normal(size=clean.shape), 0.7)
    return clean + sigma * noise / noise.std()


def read(*patterns: str) -> list[Any]:
    return [inspan.read_image(path).astype(np.float32) for each in patterns for path in sorted(DATA.glob(each))]


def rows() -> Iterator[tuple[str, list[Any], Spoil]]:
    grey, colour = read("set12/*.png"), read("kodak/*.png")
    # Scans have noise of their own, which counts as part of the picture.
    scans = read("nifti/anatomical.nii", "microscopy/mini-t1-head.tif")
    scans.append(read("nrrd/brain1_image.nrrd")[0][:, 64:192, 64:192])
    scans = [255 * (scan / np.percentile(scan, 99.9)).clip(0, 1) for scan in scans]
    for name, pictures in (("Set12", grey), ("Kodak", colour), ("MRI", scans)):
        for sigma in (0, 5, 15, 25, 50):
            yield f"{name}, sigma {sigma}", pictures, partial(white, sigma)
    for peak in (10, 60):
        yield f"Set12, {peak} photons at white", grey, partial(photons, peak)
    for sigma in (10, 25):
        yield f"Set12, correlated, sigma {sigma}", grey, partial(blurred, sigma)
    yield "MRI, correlated, sigma 25", scans, partial(blurred, 25)


def score(denoise: Callable[[Any], Any], clean: list[Any], noisy: list[Any]) -> float:
    errors = [np.mean((denoise(one).clip(0, 255) - truth) ** 2) for truth, one in zip(clean, noisy, strict=True)]
    return float(np.mean(10 * np.log10(255**2 / np.maximum(errors, 255**2 * 1e-10))))


def peers(clean: list[Any], noisy: list[Any]) -> list[float]:
    sigma = float(np.mean([np.std(one - truth) for truth, one in zip(clean, noisy, strict=True)]))
    common = {"channel_axis": 2 if clean[0].shape[-1] == 3 else None}
    window = (3, 3) if clean[0].ndim == 3 and common["channel_axis"] is None else (5, 6)
    means = partial(denoise_nl_means, patch_size=window[0], patch_distance=window[1], sigma=sigma, **common)
    return [
        max(score(partial(means, h=h * sigma), clean, noisy) for h in (0.4, 0.6, 0.8, 1.1)),
        max(
            score(partial(denoise_tv_chambolle, weight=w * sigma, **common), clean, noisy)
            for w in (0.3, 0.45, 0.6, 0.8, 1, 1.3, 1.7)
        ),
    ]


def main(*words: str) -> None:
    wanted = [word for word in words if word != "--peers"]
    print("| Pictures and noise |", " | ".join([*MODELS, "NL-means", "TV"]), "|")
    for name, clean, spoil in rows():
        if wanted and not any(word in name for word in wanted):
            continue
        random = np.random.default_rng(0)
        noisy = [spoil(picture, random).astype(np.float32) for picture in clean]
        scores = [
            f"{score(partial(inspan.denoise, **settings), clean, noisy):.2f}"
            if clean[0].ndim == 2 or model != "best"
            else ""
            for model, settings in MODELS.items()
        ]
        scores += (
            [f"{value:.2f}" for value in peers(clean, noisy)]
            if "--peers" in words and not name.endswith("sigma 0")
            else ["", ""]
        )
        print(f"| {name} |", " | ".join(scores), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
