"""JAX, with all the steps in one jitted fori_loop. It tries padding before each phase, and carrying ghost cells."""

from functools import partial, reduce
from operator import and_
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..cases import Case
from ..suite import CONSTANT
from . import Run, Variants
from .grids import Frame, noise

jax.config.update("jax_enable_x64", True)
PAD_MODES = {"clamp": "edge", "mirror": "reflect", "periodic": "wrap"}
FUNCTIONS = {"exp": jnp.exp, "sqrt": jnp.sqrt, "cbrt": jnp.cbrt}
# The barrier keeps the compiler from building a whole input as a constant.
XP = SimpleNamespace(asarray=lambda array: jax.lax.optimization_barrier(jnp.asarray(array)), tile=jnp.tile)


def pad(frame: Frame, array: Any) -> Any:
    if frame.copies_ghosts:
        return jnp.pad(array, frame.ghosts, PAD_MODES[frame.case.rule])
    return jnp.pad(array, frame.ghosts, constant_values=CONSTANT) if frame.ghosts else array


def with_margin(frame: Frame, box: Any, old: Any, ghost_copies: list[Any]) -> Any:
    new = jnp.pad(box, frame.margin, constant_values=CONSTANT)
    if frame.copies_ghosts:
        cells, (targets, sources) = new.ravel(), ghost_copies
        ghosts = cells.at[sources].get(mode="promise_in_bounds")
        return cells.at[targets].set(ghosts, mode="promise_in_bounds", unique_indices=True).reshape(new.shape)
    if frame.case.rule == "constant":
        return new
    indices = (jax.lax.broadcasted_iota(np.int32, old.shape, axis) for axis in range(old.ndim))
    return jnp.where(reduce(and_, ((i > 0) & (i < n - 1) for i, n in zip(indices, old.shape, strict=True))), new, old)


def variant(frame: Frame, framed: bool) -> Any:
    case, member = frame.case, frame.case.member
    indices = frame.ghost_copies if framed and frame.copies_ghosts else ()

    def inputs() -> list[Any]:
        arrays = [noise(case, field, XP) for field in range(len(member.ranges))]
        return [pad(frame, array) for array in arrays] if framed else arrays

    def step(ghost_copies: list[Any], _: Any, arrays: list[Any]) -> list[Any]:
        for phase in member.phases:
            new = frame.values(phase, arrays if framed else [pad(frame, array) for array in arrays], FUNCTIONS)
            if framed:
                new = {field: with_margin(frame, box, arrays[field], ghost_copies) for field, box in new.items()}
            arrays = [new.get(field, old) for field, old in enumerate(arrays)]
        return member.after_step(arrays)

    def steps(arrays: list[Any], ghost_copies: list[Any]) -> list[Any]:
        # Two steps a turn end in the buffer that they began in, which saves a copy. More save launches.
        unroll = 4 if case.cells < 2**22 else 2
        return jax.lax.fori_loop(0, case.steps, partial(step, ghost_copies), arrays, unroll=unroll)

    make = jax.jit(inputs).lower().compile()
    run = jax.jit(steps, donate_argnums=0).lower(jax.eval_shape(inputs), list(indices)).compile()

    def start() -> Run:
        arrays, ghost_copies = make(), [jax.device_put(array) for array in indices]

        def advance() -> None:
            arrays[:] = jax.block_until_ready(run(arrays, ghost_copies))

        return Run(advance, lambda: [np.asarray(array)[frame.grid if framed else ...] for array in arrays])

    return start


def variants(case: Case, gpu: bool) -> Variants:
    if gpu and jax.default_backend() != "gpu":
        raise RuntimeError("JAX sees no GPU")
    frame = Frame(case)
    return {"carried margin": variant(frame, True)} | ({"padded": variant(frame, False)} if frame.ghosts else {})
