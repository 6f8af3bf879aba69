"""Denoising, of arrays and from file to file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core, _foreign
from ._arrays import samples_of
from ._core import InputError
from ._fields import check_out
from ._files import ImageFile, Reals, image_of, on_host, open_store, reals
from ._iterate import whole
from ._teams import Job, JobOptions, Path, precision_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Counts = int | Sequence[int] | None
Crop = str | slice | tuple[slice | int, ...] | Mapping[str, slice | int] | None


def counts(name: str, values: Any) -> list[int]:
    if isinstance(values, str):
        return [int(value) for value in values.split(",")]
    return [] if values is None else [whole(name, value) for value in (values if np.ndim(values) else [values])]


def crop_text(crop: Any) -> str:
    if isinstance(crop, Mapping):
        return ",".join(f"{axis}={crop_text(part)}" for axis, part in crop.items())
    if isinstance(crop, tuple | list):
        return ",".join(map(crop_text, crop))
    if not isinstance(crop, slice):
        return "" if crop is None else str(crop)
    if crop.step not in (None, 1):
        raise InputError(f"crop: the step is {crop.step}; a crop has none")
    return f"{crop_text(crop.start)}:{crop_text(crop.stop)}"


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


def is_file(image: Any) -> bool:
    return isinstance(image, str | os.PathLike | ImageFile)


def store_of(image: Any, axes: str = "") -> _core.ImageStore:
    if isinstance(image, ImageFile):
        return image._open()
    return open_store(image, axes) if is_file(image) else _core.ImageStore(image_of(on_host(image), axes))


def mask_of(mask: Any) -> _core.ImageStore:
    """Only the shape of an array counts, so any letters do."""
    return store_of(mask) if is_file(mask) else store_of(mask, "ctzyx"[-np.ndim(mask) :])


def require_apart(outputs: list[Any], inputs: list[Any]) -> None:
    present = {(found.st_dev, found.st_ino) for found in map(os.stat, inputs)}
    for path in filter(os.path.exists, outputs):
        if (os.stat(path).st_dev, os.stat(path).st_ino) in present:
            raise InputError(
                f"cannot write {path}: it is an input; choose another path, or give overwrite=True for the image"
            )


def denoise(
    image: Any,
    model: Literal["perona-malik", "brightness", "curvature", "gradient", "tv", "learned"] | None = None,
    *,
    sigma: Reals = None,
    steps: Counts = None,
    dt: Reals = None,
    kappa: Reals = None,
    edge_stop: Literal["exponential", "rational", "tukey"] | None = None,
    chroma_steps: int | None = None,
    conductance: Reals = None,
    update_interval: int | None = None,
    weight: Reals = None,
    iterations: Counts = None,
    quality: Literal["fast", "best"] | None = None,
    strength: float | None = None,
    gain: Reals = None,
    dark: Reals = None,
    correlation: Reals = None,
    slice_correlation: Reals = None,
    colours: Literal["together", "apart"] | None = None,
    spacing: Reals = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    axes: str | None = None,
    mask: Any = None,
    crop: Crop = None,
    compare: Path | None = None,
    out: Any = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Any:
    """Denoises a picture or a volume, and returns one of the same shape and type. The input is left unchanged.

    The image is an array, a path or an `ImageFile`. From a file to a path it streams within `memory`, and keeps the
    calibration. Settings that are not given follow from the noise, and the report lists them. Most take a value for
    each channel, or one for all. `iterate` lists the `options` of every job. An image on a GPU goes through the host,
    which estimates its noise.

    Args:
        model: By default "learned", or else the first that has a use for all the settings that are given.
        sigma: The noise's standard deviation in the image's units, in place of the estimate.
        steps: Time steps. For "tv" they are passes of Chambolle's method, in place of `iterations` of a faster one.
        kappa: Perona-Malik's edge threshold, in the image's units.
        chroma_steps: The brightness model's steps for the colour.
        conductance: The gradient model's edge threshold over the mean gradient, which it finds every `update_interval`.
        weight: Of the total variation, in the image's units.
        quality, strength: The learned model's weights for a grey picture, and a factor on the noise's level.
        gain, dark: For it too: a sample s has the variance gain * (s - dark), as counts of photons have.
        correlation, slice_correlation: Of the noise, between neighbours in a slice and between slices.
        colours: Whether it takes an RGB picture's colours as one.
        spacing: The distance between cells, on each axis of space.
        channel_axis: The axis of channels, or None for none. "auto" takes a last axis of 1, 3 or 4 after two or three
            others for grey, RGB or RGBA.
        axes: A letter for each axis instead: z, y, x for space, t for frames, c for channels, a for those with alpha.
        mask: An array or a file, with the shape of the grid or of a slice. Cells at which it is zero are left alone.
        crop: Gives only a region, with the settings of the whole: a slice for each axis of space, or some by letter.
        compare: A picture to write of before, after and what was removed.
        out: Where the result goes: an array, which may be the input, or a path.
        overwrite: Lets that path be the input's.
    """
    settings = _core.DenoiseOptions(model, edge_stop, precision_of(options))
    settings.set_strengths(reals(sigma), reals(kappa), reals(conductance), reals(weight))
    settings.set_stepping(counts("steps", steps), reals(dt), counts("iterations", iterations))
    settings.set_learned(quality, strength, colours)
    settings.set_noise(reals(gain), reals(dark), reals(correlation), reals(slice_correlation))
    settings.chroma_steps, settings.update_interval = chroma_steps, update_interval
    settings.spacing, settings.crop = reals(spacing), crop_text(crop)
    masks = []
    if mask is not None:
        settings.mask = mask_of(mask)
        masks = settings.mask.files
    if compare is not None:
        settings.compare = compare
    if not is_file(image):
        values = on_host(image)
        letters = axes_of(values.ndim, channel_axis, axes)
    elif channel_axis != "auto" or (axes and isinstance(image, ImageFile)):
        raise InputError("a file's axes are given as letters, to ImageFile or with its path")
    store = store_of(image, axes or "") if is_file(image) else store_of(values, letters) if is_file(out) else None
    require_apart([compare] if compare else [], masks + (store.files if store else []))
    if store and is_file(out):
        require_apart(_core.files_written(out, store.info), masks + ([] if overwrite else store.files))
    elif out is not None and not store and crop is None:
        check_out(out, values.shape, values.dtype.name)

    with Job(options) as job:
        if options.get("explain"):
            if store:
                return job.team.explain_store(store, settings)
            return job.team.explain_denoise(values.dtype.name, values.shape, letters, settings)
        if store and is_file(out):
            return job.outcome(out, job.team.denoise_store(store, out, settings, job.progress, job.checkpoint))
        result = store.take() if store else image_of(values, letters)
        report = job.team.denoise(result, settings, job.progress, job.checkpoint)
        values = samples_of(result)
        if out is not None:
            check_out(out, values.shape, values.dtype.name)
            _foreign.assign(out, values)
            return job.outcome(out, report)
        return job.outcome(_foreign.like(image, values) if _foreign.is_foreign(image) else values, report)
