"""What the weights are trained on: a few free photographs, and pictures and volumes that are drawn here."""

from __future__ import annotations

from typing import Any

import numpy as np
import skimage.data
from scipy import ndimage
from skimage.transform import rescale

Array = Any
# All come with scikit-image, whose documentation gives these terms. docs/learned.md credits them.
PHOTOGRAPHS = (
    *("camera", "chelsea", "coffee", "brick", "grass", "gravel"),  # CC0
    *("astronaut", "rocket", "hubble_deep_field", "text"),  # Public domain
    *("coins", "immunohistochemistry"),  # No known copyright restrictions
)


def photographs() -> list[Array]:
    """As (y, x, 3), from 0 to 255. Smaller copies are sharper, and have less of the camera's own noise."""
    found = []
    for name in PHOTOGRAPHS:
        picture = getattr(skimage.data, name)().astype(np.float32)
        picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture
        found += [
            rescale(picture, scale, order=3, anti_aliasing=scale < 0.7, channel_axis=2) for scale in (1, 0.8, 0.6)
        ]
    return found


def turn(random: np.random.Generator, rank: int) -> Array:
    """Half of all shapes are upright, as in buildings and pages."""
    return np.linalg.qr(np.eye(rank) * random.choice([0, 30]) + random.normal(size=(rank, rank)))[0]


def texture(random: np.random.Generator, place: Array, grains: list[Array], box: tuple[slice, ...]) -> Array:
    """Stripes, a weave or a grain."""
    if random.random() < 0.5:
        return grains[random.integers(len(grains))][box]
    period = np.exp(random.uniform(np.log(2.8), np.log(16)))
    bent = place + random.normal() * 0.003 * place[..., ::-1] ** 2
    waves = np.tanh(random.uniform(0.5, 3) * np.sin(2 * np.pi * bent / period))
    return waves[..., 0] if random.random() < 0.75 else waves[..., 0] * waves[..., 1]


def leaves(random: np.random.Generator, shape: tuple[int, ...], tones: Array) -> Array:
    """Shaded and textured ellipsoids, boxes and shells of all sizes, each over the earlier ones."""
    rank = len(shape)
    canvas = np.full((*shape, tones.shape[1]), tones.mean(0), np.float32)
    grains = [ndimage.gaussian_filter(random.standard_normal(shape, np.float32), s) for s in (0.6, 1, 2, 4)]
    grains = [grain / grain.std() for grain in grains]
    least, textured, area = random.uniform(2, 14), random.uniform(0.1, 0.7), 0.0
    while area < 4 * np.prod(shape):
        radius = min(least / random.random() ** (1 / rank), max(shape) / 2)
        radii, centre = radius * random.uniform(0.05, 1, rank) ** np.arange(rank).clip(0, 1), random.uniform(0, shape)
        box = tuple(
            slice(max(int(c - 1.5 * radius), 0), min(int(c + 1.5 * radius) + 1, n))
            for c, n in zip(centre, shape, strict=True)
        )
        place = ((np.moveaxis(np.mgrid[box], 0, -1) - centre) @ turn(random, rank)).astype(np.float32)
        if random.random() < 0.35:
            depth = (radii - np.abs(place)).min(-1)
        else:
            reach = np.linalg.norm(place / radii, axis=-1) + 1e-6
            depth = (1 - reach) * reach / (np.linalg.norm(place / radii**2, axis=-1) + 1e-6)
        depth = depth + random.choice([0, 0, 1.5]) * grains[2][box]
        if random.random() < 0.1:
            depth = random.uniform(0.4, 2) - np.abs(depth)
        cover = np.clip(0.5 + depth / random.choice([1, 1, 1.5, 4]), 0, 1)[..., None]
        shade = place @ random.normal(0, 12 / radius, rank) + random.uniform(0, 4) * grains[3][box]
        if random.random() < textured:
            shade = shade + 35 * random.random() ** 2 * texture(random, place, grains, box)
        tone = tones[random.integers(len(tones))]
        canvas[box] += cover * (tone + shade[..., None] * (tone + 40) / (tone.mean() + 40) - canvas[box])
        area += cover.sum() + 1
    blur = random.uniform(0.2, 0.7 if rank == 2 else 1.2)
    return ndimage.gaussian_filter(canvas, [blur] * rank + [0]).clip(0, 255)


def collection(random: np.random.Generator, rank: int, colours: int, drawn: int) -> list[Array]:
    """Each is (colour, *pixels)."""
    real = photographs()
    if colours == 1:
        real = [picture.mean(2, keepdims=True) for picture in real]
    else:
        real = [picture for picture in real if np.ptp(picture, axis=2).any()] * 2
    palettes = (real[random.integers(len(real))].reshape(-1, colours) for _ in range(drawn))
    made = [leaves(random, (256, 256) if rank == 2 else (96, 64, 64), tones) for tones in palettes]
    return [np.moveaxis(picture, -1, 0).astype(np.float32) for picture in made + (real if rank == 2 else [])]


def patch(random: np.random.Generator, pictures: list[Array], side: int) -> Array:
    """Turned and flipped at random. Some volumes get thick slices."""
    picture = pictures[random.integers(len(pictures))]
    rank = picture.ndim - 1
    thickness = min(random.choice([1, 1, 1, 2, 3, 4]), picture.shape[1] // side) if rank == 3 else 1
    sides = [side * thickness] + [side] * (rank - 1)
    starts = [random.integers(extent - length + 1) for extent, length in zip(picture.shape[1:], sides, strict=True)]
    part = picture[(slice(None), *(slice(start, start + length) for start, length in zip(starts, sides, strict=True)))]
    part = part.reshape(len(part), side, thickness, *sides[1:]).mean(2)
    part = part.swapaxes(-1, -2) if random.random() < 0.5 else part
    part = part[random.permutation(len(part))] if random.random() < 0.3 else part
    return np.flip(part, tuple(1 + np.flatnonzero(random.random(rank) < 0.5))) * random.choice([-1, 1, 1, 1])


def noise(random: np.random.Generator, shape: tuple[int, ...], correlation: Array) -> Array:
    """Of variance 1. Along each of the last axes, pixels d apart have the correlation to the power d squared."""
    values = random.standard_normal(shape, np.float32)
    for axis, rho in enumerate(correlation, len(shape) - len(correlation)):
        if rho > 0:
            apart = np.subtract.outer(*[np.arange(shape[axis])] * 2)
            root = np.linalg.cholesky(rho ** (apart**2) + 1e-6 * np.eye(shape[axis]))
            values = np.moveaxis(np.tensordot(root.astype(np.float32), values, (1, axis)), 0, axis)
    return values
