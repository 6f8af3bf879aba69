"""Two chemicals that react and diffuse grow a coral pattern. Writes gray_scott.png."""

import numpy as np

import inspan


def laplacian(f: inspan.Expr) -> inspan.Expr:
    return f(-1, 0) + f(1, 0) + f(0, -1) + f(0, 1) - 4 * f


@inspan.stencil(boundary="periodic")
def gray_scott(u: inspan.Expr, v: inspan.Expr, feed: float, kill: float) -> tuple[inspan.Expr, inspan.Expr]:
    reaction = u * v * v
    return (
        u + 0.16 * laplacian(u) - reaction + feed * (1 - u),
        v + 0.08 * laplacian(v) + reaction - (feed + kill) * v,
    )


u, v = np.ones((512, 512), np.float32), np.zeros((512, 512), np.float32)
for y, x in np.random.default_rng(1).integers(0, 500, (30, 2)):
    u[y : y + 12, x : x + 12], v[y : y + 12, x : x + 12] = 0.5, 0.25

(u, v), report = inspan.iterate(gray_scott, u, v, feed=0.055, kill=0.062, steps=10_000, return_report=True)
print(report)

shade = np.clip(v / 0.4, 0, 1)[..., None]
inspan.write_image("gray_scott.png", ((1 - shade) * (10, 30, 70) + shade * (255, 200, 120)).astype(np.uint8))
