"""Draws noisy.png: a balloon over a mountain lake at dusk, with Gaussian noise. Needs NumPy and Pillow."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Grid = NDArray[np.float64]

SIZE = 512
OVERSAMPLING = 3
SHORE = 0.72
SIGMA = 16


def blend(picture: Grid, colour: ArrayLike, cover: ArrayLike) -> Grid:
    weight = np.clip(np.asarray(cover, dtype=np.float64), 0, 1)[..., None]
    return picture + weight * (np.asarray(colour) - picture)


def land(x: Grid, y: Grid, random: np.random.Generator) -> Grid:
    picture = blend(np.full((*x.shape, 3), (52.0, 78.0, 150.0)), (250, 176, 120), (y / 0.55) ** 1.5)
    from_sun = np.hypot(x - 0.68, y - 0.40)
    picture = blend(picture, (255, 226, 170), np.exp(-from_sun / 0.12))
    picture = blend(picture, (250, 242, 214), from_sun < 0.06)
    for height, colour in ((0.49, (156, 116, 146)), (0.57, (100, 82, 128)), (0.65, (48, 54, 92))):
        ridge = height + sum(0.04 / 2**k * np.sin(7 * 1.9**k * x + random.uniform(0, 7)) for k in range(6))
        picture = blend(picture, colour, y > ridge)
        picture = blend(picture, (226, 170, 160), 1.6 * (y - ridge))
    return picture


def add_balloon(picture: Grid, x: Grid, y: Grid) -> Grid:
    across, down = (x - 0.27) / 0.11, (y - 0.20) / 0.12
    half_width = np.where(down < 0.6, np.sqrt(np.maximum(1 - down**2, 1e-9)), 0.8 - 0.85 * (down - 0.6))
    side = across / half_width
    envelope = (abs(across) < half_width) & (down > -1) & (down < 1.3)
    gore = np.floor(np.arcsin(np.clip(side, -1, 1)) * 2.9 + 0.5) % 2
    cloth = np.where(gore[..., None] == 0, (214, 60, 58), (244, 228, 196)) * (0.86 + 0.14 * side[..., None])
    ropes = (abs(abs(across) - 0.14) < 0.012) & (down > 1.3) & (down < 1.5)
    basket = (abs(across) < 0.15) & (abs(down - 1.58) < 0.1)
    return blend(blend(picture, cloth, envelope), (74, 48, 40), ropes | basket)


def main() -> None:
    random = np.random.default_rng(7)
    y, x = np.indices((SIZE * OVERSAMPLING,) * 2) / (SIZE * OVERSAMPLING)
    depth = np.maximum(y - SHORE, 0)
    ripple = 0.05 * depth * np.sin(26 / (depth + 0.12))
    picture = blend(land(x + ripple, y - 2.5 * depth, random), (36, 62, 110), 0.3 * (depth > 0))
    picture = add_balloon(picture, x, y).reshape(SIZE, OVERSAMPLING, SIZE, OVERSAMPLING, 3).mean(axis=(1, 3))
    noisy = np.clip(np.rint(picture + random.normal(0, SIGMA, picture.shape)), 0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(Path(__file__).with_name("noisy.png"), optimize=True)


if __name__ == "__main__":
    main()
