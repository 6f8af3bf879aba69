"""The arrays of PyTorch, CuPy and JAX, and any others that speak DLPack."""

import sys
from functools import cache
from typing import Any

import numpy as np

from ._core import InputError

# DLPack's numbers.
CPU, CUDA, PINNED = 1, 2, 3
DEFAULT_STREAM = 1


def is_foreign(value: Any) -> bool:
    return not isinstance(value, (np.ndarray, np.generic)) and hasattr(value, "__dlpack_device__")


def gpu_of(value: Any) -> int | None:
    """The number of the NVIDIA GPU that holds it, or None for the host."""
    kind, ordinal = value.__dlpack_device__()
    if kind not in (CPU, CUDA, PINNED):
        raise InputError(f"the array is on a device of DLPack's kind {int(kind)}; move it to the CPU or an NVIDIA GPU")
    return ordinal if kind == CUDA else None


def library_of(value: Any) -> Any:
    if hasattr(value, "__array_namespace__"):
        return value.__array_namespace__()
    names = (cls.__module__.partition(".")[0] for cls in type(value).__mro__)
    return next((sys.modules[name] for name in names if hasattr(sys.modules.get(name), "from_dlpack")), np)


@cache
def name_of(dtype: Any) -> str:
    return getattr(dtype, "name", str(dtype)).removeprefix("torch.")


def is_dense(value: Any) -> bool:
    if hasattr(value, "is_contiguous"):
        return value.is_contiguous()
    return not hasattr(value, "flags") or value.flags.c_contiguous


def capsule(value: Any) -> object:
    """Its cells in C order. Its library makes the default stream wait for whatever it has queued on them."""
    if not is_dense(value):
        value = value.contiguous() if hasattr(value, "contiguous") else value.copy(order="C")
    return value.__dlpack__(stream=DEFAULT_STREAM)


def to_host(value: Any) -> Any:
    if hasattr(value, "cpu"):
        return value.cpu().numpy()
    return value.get() if hasattr(value, "get") else np.asarray(value)


def like(model: Any, values: Any) -> Any:
    """A NumPy array, as one of the model's library and on its device."""
    library = library_of(model)
    if gpu_of(model) is None:
        return library.from_dlpack(values)
    if library.__name__ == "cupy":
        with model.device:
            return library.asarray(values)
    return library.asarray(values, device=model.device)


def assign(out: Any, values: Any) -> None:
    out[...] = like(out, values) if is_foreign(out) else values
