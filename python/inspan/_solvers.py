"""Heat diffusion and denoising, and the files that the command reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core, _foreign
from ._arrays import as_numpy, samples_of, storing
from ._core import InputError
from ._fields import check_out, field_of
from ._iterate import whole
from ._teams import Job, JobOptions, Path, choice, precision_of

if TYPE_CHECKING:
    from numpy.typing import NDArray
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


def axes_of(rank: int, channel_axis: int | str | None, axes: str | None) -> str:
    """Empty if they are to be guessed."""
    if channel_axis == "auto":
        return (axes or "").lower()
    if axes:
        raise InputError("give channel_axis or axes, not both")
    space = rank - (channel_axis is not None)
    if not 1 <= space <= 3:
        raise InputError(f"the image has {space} axes of space, not 1 to 3; name them all, as in axes='tzyx'")
    letters = list("zyx"[-space:])
    if channel_axis is not None:
        if not -rank <= (place := whole("channel_axis", channel_axis)) < rank:
            raise InputError(f"channel_axis is {place}, but the image has {rank} axes")
        letters.insert(place % rank, "c")
    return "".join(letters)


def on_host(image: Any) -> NDArray[Any]:
    return as_numpy(_foreign.to_host(image) if _foreign.is_foreign(image) else image)


def image_of(values: NDArray[Any], axes: str) -> _core.Image:
    image = _core.Image(values.dtype.name, values.shape, axes)
    samples_of(image)[...] = values
    return image


def denoise(
    image: Any,
    model: Literal["perona-malik", "brightness"] | None = None,
    *,
    sigma: float | None = None,
    steps: int | None = None,
    dt: float | None = None,
    kappa: float | None = None,
    edge_stop: Literal["exponential", "rational", "tukey"] | None = None,
    chroma_steps: int | None = None,
    spacing: float | Sequence[float] | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    axes: str | None = None,
    out: Any = None,
    **options: Unpack[JobOptions],
) -> Any:
    """Denoises a picture or a volume, and returns one of the same shape and type. The input is left unchanged.

    Settings that are not given follow from the noise, and the report lists them. `iterate` lists the `options` of
    every job. An image on a GPU goes through the host, which estimates its noise.

    Args:
        model: By default "perona-malik".
        sigma: The noise's standard deviation in the image's units, in place of the estimate.
        kappa: Perona-Malik's edge threshold, in the image's units.
        chroma_steps: The brightness model's steps for the colour.
        spacing: The distance between cells, on each axis of space.
        channel_axis: The axis of channels, or None for none. "auto" takes a last axis of 1, 3 or 4 after two or three
            others for grey, RGB or RGBA.
        axes: A letter for each axis instead: z, y, x for space, t for frames, c for channels, a for those with alpha.
        out: Where the result goes. It may be the input.
    """
    values = on_host(image)
    letters = axes_of(values.ndim, channel_axis, axes)
    if spacing is not None and np.ndim(spacing) == 0:
        spacing = np.full(_core.space_axes(values.shape, letters), spacing).tolist()
    distances = [] if spacing is None else np.asarray(spacing, float).tolist()
    settings = _core.DenoiseOptions(
        model, sigma, steps, dt, kappa, edge_stop, chroma_steps, precision_of(options), distances
    )
    if out is not None:
        check_out(out, values.shape, values.dtype.name)
    with Job(options) as job:
        if options.get("explain"):
            return job.team.explain_denoise(values.dtype.name, values.shape, letters, settings)
        result = image_of(values, letters)
        report = job.team.denoise(result, settings, job.progress, job.checkpoint)
        values = samples_of(result)
        if out is not None:
            _foreign.assign(out, values)
            return job.outcome(out, report)
        return job.outcome(_foreign.like(image, values) if _foreign.is_foreign(image) else values, report)


def read_image(path: Path, axes: str = "") -> NDArray[Any]:
    """Reads a file of any format that the command reads, in its own sample type."""
    return samples_of(_core.read_image(path, axes))


def write_image(path: Path, image: Any, axes: str = "") -> None:
    """Writes a file in the format that its name gives. It appears whole or not at all."""
    _core.write_image(path, image_of(on_host(image), axes))
