"""Inspan as it is installed, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, ROOT, pixels, run

import inspan

PICTURE = ROOT / "examples/noisy.png"
SYSTEM_LIBRARIES = (
    "linux-vdso",
    "ld-linux",
    "libc.",
    "libm.",
    "libstdc++",
    "libgcc_s",
    "libz.",
    "libpthread",
    "libdl.",
)


def call(*words):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if launcher := shutil.which("ccache"):
        environment["CMAKE_CXX_COMPILER_LAUNCHER"] = launcher
    done = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_denoises_from_python_and_from_the_command():
    call(ROOT / "scripts/wheel", "dist")
    call(sys.executable, "-m", "venv", "venv")
    call("venv/bin/pip", "install", *Path("dist").glob("*manylinux*.whl"))
    code = (
        f"import inspan as i; i.write_image('python.png', i.denoise(i.read_image({str(PICTURE)!r}))); print(i.__file__)"
    )
    package = Path(call("venv/bin/python", "-c", code).strip()).parent
    call("venv/bin/inspan", "denoise", PICTURE, "-o", "command.png")

    # An error has to cross from the library to the module, and the formats need the libraries that the wheel carries.
    code = "import inspan as i\ntry: i.read_image('absent.tif')\nexcept i.InputError as error: print(error)"
    assert "cannot read absent.tif" in call("venv/bin/python", "-c", code)
    for source, target in [
        ("command.png", "a.tif"),
        ("a.tif", "b.nrrd"),
        ("b.nrrd", "c.nii"),
        ("c.nii", "command.png"),
    ]:
        call("venv/bin/inspan", "denoise", source, "-o", target, "--steps", "0")

    wanted = inspan.denoise(pixels(PICTURE))
    assert np.array_equal(pixels("python.png"), wanted)
    assert np.array_equal(pixels("command.png"), wanted)
    assert package.is_relative_to(Path.cwd())
    assert {"_core.pyi", "py.typed"} <= {file.name for file in package.iterdir()}
    for binary in (package / "inspan", *package.glob("_core*.so")):
        foreign = [line for line in call("ldd", binary).splitlines() if str(Path.cwd()) not in line]
        assert all(any(name in line for name in SYSTEM_LIBRARIES) for line in foreign), foreign


@pytest.mark.parametrize("way", ["find_package", "FetchContent"])
def test_a_separate_cmake_project_runs_a_kernel(way):
    shutil.copytree(Path(__file__).with_name("project"), "project")
    if way == "find_package":
        call("cmake", "--install", COMMAND.parent, "--prefix", "first")
        Path("first").rename("moved")
        assert call("moved/bin/inspan", "--version") == run("--version")
    option = f"-DCMAKE_PREFIX_PATH={Path.cwd()}/moved" if way == "find_package" else f"-DINSPAN_SOURCE={ROOT}"
    call("cmake", "-S", "project", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", option)
    call("cmake", "--build", "build")
    assert call("build/user") == "1 4 6 4 1 "
