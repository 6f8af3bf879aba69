"""Heat diffusion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from . import _core
from ._arrays import storing
from ._fields import field_of
from ._iterate import whole
from ._teams import Job, JobOptions, choice, precision_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def heat(
    temperature: Any,
    steps: int = 100,
    *,
    fourier: float | None = None,
    boundary: Literal["fixed", "insulated", "periodic"] = "fixed",
    underflow: Literal["automatic", "keep", "flush"] = "automatic",
    out: Any = None,
    **options: Unpack[JobOptions],
) -> Any:
    """Takes explicit steps of the heat equation on a grid of 1 to 3 axes, and returns the new temperatures.

    Integers become floats. `iterate` says how arrays pass, and lists the `options` of every job.

    Args:
        fourier: Diffusivity * time step / spacing ** 2. With N axes it is at most 1 / (2N), and by default 0.8 of that.
        boundary: "fixed" keeps the outermost cells, "insulated" lets no heat out, and "periodic" wraps.
        underflow: Whether values that fade towards the subnormal range become zero.
        out: Where the result goes. It may be the input.
    """
    field = field_of(temperature, precision_of(options), floating=True)
    settings = _core.HeatOptions(
        whole("steps", steps), fourier, boundary, choice("underflow", _core.Underflow, underflow)
    )
    if out is not None:
        field.set_out(out)
    with Job(options, field.gpu) as job:
        if options.get("explain"):
            return job.team.explain_heat(field.type, field.shape, settings, field.in_memory)
        cells = field.update(job.team, [])
        if not field.in_memory and out is not None and out is not temperature:
            settings.set_sink(cells, storing(out))
        report = job.team.heat(cells, settings, job.progress, job.checkpoint)
        return job.outcome(field.result(job.team), report)
