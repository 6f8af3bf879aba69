"""Light from a point passes through a glass ball, on Yee's staggered grid. Writes fdtd.png."""

import numpy as np

import inspan
from inspan import Expr

COURANT, STEPS = 0.5, 1100


def magnetic(hx: Expr, hy: Expr, ez: Expr, permittivity: Expr, loss: Expr) -> tuple[Expr, Expr]:
    return (1 - loss) * hx - COURANT * (ez(1, 0) - ez), (1 - loss) * hy + COURANT * (ez(0, 1) - ez)


def electric(hx: Expr, hy: Expr, ez: Expr, permittivity: Expr, loss: Expr) -> tuple[Expr, Expr, Expr]:
    curl = (hy - hy(0, -1)) - (hx - hx(-1, 0))
    return hx, hy, (1 - loss) * ez + COURANT / permittivity * curl


maxwell = inspan.stencil(magnetic, electric, boundary=0)

y, x = np.mgrid[:400, :600].astype(np.float32)
glass = np.hypot(y - 200, x - 300) < 90
permittivity = np.where(glass, 2.25, 1).astype(np.float32)
to_wall = np.minimum(np.minimum(y, 399 - y), np.minimum(x, 599 - x))
loss = 0.1 * np.clip(1 - to_wall / 40, 0, 1) ** 2  # The walls absorb.
dark = np.zeros_like(y)
lamp = inspan.Source((200, 70), np.sin(0.15 * np.arange(STEPS)), field="ez")

(hx, hy, ez), report = inspan.iterate(
    maxwell, dark, dark, dark, permittivity, loss, steps=STEPS, sources=[lamp], return_report=True
)
print(report)

level = np.clip(ez / np.percentile(abs(ez), 99), -1, 1)
colours = np.stack([1 + np.minimum(level, 0), 1 - abs(level), 1 - np.maximum(level, 0)], axis=-1)
inspan.write_image("fdtd.png", (colours * np.where(glass, 215, 255)[..., None]).astype(np.uint8))
