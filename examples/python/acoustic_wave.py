"""A shot over two layers of rock. Writes acoustic_wave.png: the wave field, and beside it what the receivers heard."""

import numpy as np

import inspan

WEIGHTS = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)  # Of eighth order.
SIZE, STEPS = 500, 1000


@inspan.stencil(boundary=0)
def wave(u: inspan.Expr, previous: inspan.Expr, velocity: inspan.Expr) -> tuple[inspan.Expr, inspan.Expr]:
    laplacian = 2 * WEIGHTS[0] * u
    for d in range(1, 5):
        laplacian += WEIGHTS[d] * (u(-d, 0) + u(d, 0) + u(0, -d) + u(0, d))
    return 2 * u - previous + velocity**2 * laplacian, u


velocity = np.full((SIZE, SIZE), 0.3, np.float32)  # In cells a step.
velocity[120:] = 0.5
phase = (0.08 * (np.arange(STEPS) - 50)) ** 2
ricker = (1 - 2 * phase) * np.exp(-phase)
still = np.zeros_like(velocity)

(field, _), report = inspan.iterate(
    wave,
    still,
    still,
    velocity,
    steps=STEPS,
    sources=[inspan.Source((6, SIZE // 2), ricker)],
    probes=[(6, x) for x in range(SIZE)],
    return_report=True,
)
print(report)

record = np.transpose(report.probes)[:: STEPS // SIZE]  # Time runs down.
panels = [np.clip(panel / np.percentile(abs(panel), 99), -1, 1) for panel in (field, record)]
inspan.write_image("acoustic_wave.png", (128 + 127 * np.hstack(panels)).astype(np.uint8))
