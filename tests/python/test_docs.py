"""Runs the samples in the docs, and the examples. A page's samples in one language build on each other."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, ROOT, pixels, random_field, run
from kernels import in_new_process, on_ranks

import inspan

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CPP = """
#include <inspan/denoise.hpp>
#include <inspan/heat.hpp>
#include <inspan/image.hpp>
#include <inspan/inspan.hpp>
#include <inspan/thermal.hpp>
#include <inspan/workloads.hpp>
#include <algorithm>
#include <cstdio>
#include <iostream>
using namespace inspan;
int main() {
"""


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def _inputs():
    shutil.copy(ROOT / "examples/noisy.png", ".")
    Path("plate.toml").write_text(blocks(ROOT / "docs/cases.md", "toml")[0])
    for name in ("plate.npy", "big.npy"):
        np.save(name, random_field(12, 12))
    inspan.write_image("stack.tif", random_field(6, 12, 12))


@pages_with("python")
def test_python(page):
    code = "\n".join(blocks(page, "python"))
    if "mpi4py" in code:
        Path("sample.py").write_text(code)
        on_ranks(2, "sample.py")
    else:
        assert in_new_process(f"{code}\nprint('done')").endswith("done\n")


@pages_with("cpp")
def test_cpp(page):
    code = "\n".join(blocks(page, "cpp"))
    Path("sample.cpp").write_text(code if "int main" in code else f"{CPP}{code}}}")
    libraries = [f"-L{COMMAND.parent}", f"-Wl,-rpath,{COMMAND.parent}", "-linspan"]
    subprocess.run(["c++", "-std=c++23", f"-I{ROOT}/include", "sample.cpp", *libraries], check=True)
    assert subprocess.run(["./a.out"], check=False).returncode == 0


@pages_with("sh|console")
def test_commands(page):
    """Transcripts come from larger machines, so their jobs are only planned."""
    for prompt, line in re.findall(r"^(\$ )?inspan ([^#\n]*)", "".join(blocks(page, "sh|console")), re.MULTILINE):
        if "opencl" in line and not any(device.name == "opencl:0" and device.usable for device in inspan.devices()):
            pytest.skip("no usable opencl:0")
        if "--fpga-binary" in line:  # No compiler here builds one; the engine's tests load others.
            line = re.sub(r" --fpga-binary \S+", ":fpga", line)
        extra = (
            {"heat": " --explain", "bench": " --size 64x64 --seconds 0.01"}.get(line.split()[0], "") if prompt else ""
        )
        assert run(line + extra)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/python/*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_draws_a_picture(example):
    runpy.run_path(example)
    assert len(example.read_text().splitlines()) < 60
    assert pixels(f"{example.stem}.png").std() > 20
