"""The files that the command reads and writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _foreign
from ._arrays import as_numpy, samples_of
from ._teams import Path

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Reals = float | Sequence[float] | None


def reals(values: Any) -> list[float]:
    """From one number, several, or the text that a report has for several."""
    if values is None:
        return []
    return [float(value) for value in (values.split(",") if isinstance(values, str) else np.ravel(values))]


def on_host(image: Any) -> NDArray[Any]:
    return as_numpy(_foreign.to_host(image) if _foreign.is_foreign(image) else image)


def image_of(values: NDArray[Any], axes: str) -> _core.Image:
    image = _core.Image(values.dtype.name, values.shape, axes)
    if values.flags.c_contiguous and values.dtype.isnative:
        image.fill(values)
    else:
        samples_of(image)[...] = values
    return image


class ImageFile:
    """A file or a folder of slices, of which only the header has been read. The arguments say what it does not.

    Args:
        axes: A letter for each axis: z, y, x for space, t for frames, c for channels, a for those with alpha.
        spacing: The distance between cells, on each axis of space.
        unit: Of the spacing, such as "um".
        shape: Of a file of bare samples, which also needs a `dtype` such as ">u2", and may start at an `offset`.

    Attributes:
        shape, dtype, axes, description: As it is read.
        spacing, unit: Empty if they are not known.
        scaling: The slope and the intercept that turn a sample into the value that it stands for.
    """

    def __init__(
        self,
        path: Path,
        *,
        axes: str = "",
        spacing: Reals = None,
        unit: str = "",
        shape: Sequence[int] = (),
        dtype: DTypeLike | None = None,
        offset: int = 0,
    ) -> None:
        stored = "" if dtype is None else np.dtype(dtype).name + ("be" if np.dtype(dtype).byteorder == ">" else "")
        self.path = path
        self._options = (axes, reals(spacing), unit, list(shape), stored, offset)
        info = self._open().info
        self.shape, self.dtype, self.axes = tuple(info.shape), np.dtype(info.sample), info.axes
        self.spacing, self.unit, self.scaling = tuple(info.spacing), info.unit, info.scaling
        self.description = info.description
        self._summary = str(info)

    def __repr__(self) -> str:
        return f"<inspan.ImageFile {self.path}: {self._summary}>"

    def _open(self) -> _core.ImageStore:
        return _core.ImageStore.open(self.path, _core.ReadOptions(*self._options))

    def read(self) -> NDArray[Any]:
        """All its samples, as they are stored."""
        return samples_of(self._open().take())


def open_store(path: Path, axes: str = "") -> _core.ImageStore:
    return _core.ImageStore.open(path, _core.ReadOptions(axes, [], "", [], "", 0))


def read_image(path: Path, axes: str = "") -> NDArray[Any]:
    """Reads a file of any format that the command reads, in its own sample type. `ImageFile` tells more of it."""
    return samples_of(open_store(path, axes).take())


def write_image(
    path: Path, image: Any, axes: str = "", *, spacing: Reals = None, unit: str = "", like: ImageFile | None = None
) -> None:
    """Writes a file in the format that its name gives. It appears whole or not at all.

    Args:
        like: A file of the same shape, whose axes, calibration and metadata it gets.
    """
    result = image_of(on_host(image), like.axes if like else axes)
    if like:
        result.resemble(like._open().info)
    result.amend(_core.ReadOptions(axes, reals(spacing), unit, [], "", 0))
    _core.write_image(path, result)
