"""Compiles C and C++ into shared libraries, which are kept between runs."""

import ctypes
import hashlib
import os
import platform
import subprocess

from . import CACHE


def load(source: str, suffix: str, command: list[str], libraries: tuple[str, ...] = ()) -> ctypes.CDLL:
    key = hashlib.sha256(repr((source, command, platform.node())).encode()).hexdigest()[:24]
    library = CACHE / f"{key}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        file, partial = library.with_suffix(suffix), library.with_suffix(f".{os.getpid()}")
        file.write_text(source)
        arguments = [*command, "-shared", "-fPIC", str(file), "-o", str(partial), *libraries]
        compiled = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if compiled.returncode:
            raise RuntimeError(f"{command[0]} failed on {file}:\n{compiled.stderr}")
        partial.rename(library)
    return ctypes.CDLL(str(library))
