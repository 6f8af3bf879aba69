"""Runs a stencil over the blocks of a Dask array, in worker processes that get the kernel pickled."""

from functools import partial

import dask.array
import numpy as np

import inspan

STEPS = 20


@inspan.stencil(boundary="clamp")
def heat(u: inspan.Expr, r: float) -> inspan.Expr:
    return u + r * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u)


if __name__ == "__main__":
    plate = np.random.default_rng(0).random((1500, 2000), np.float32)
    advance = partial(inspan.iterate, heat, r=0.2, steps=STEPS)
    # Each step carries a cell's value one cell further, so blocks that overlap by the steps are exact.
    blocks = dask.array.from_array(plate, chunks=(500, 1000)).map_overlap(advance, depth=STEPS, boundary="none")
    result = blocks.compute(scheduler="processes")
    assert result.tobytes() == advance(plate).tobytes()
    print(f"{blocks.npartitions} blocks gave the bits of one run")
