"""OpenCL devices and inspan emit. With Intel's emulator as opencl:0, the FPGA here is that."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from command import attempt, denoised, drawing, heated, noisy, random_field, refusal, report, run


@cache
def listing():
    return {device["name"]: device for device in json.loads(run("devices --json"))}


@pytest.fixture(params=["opencl:0", "opencl:0:fpga"])
def device(request):
    if not listing().get("opencl:0", {}).get("usable"):
        pytest.skip("no usable opencl:0")
    if request.param.endswith("fpga") and "own cores" not in listing()["opencl:0"]["problem"]:
        pytest.skip("a GPU's compiler takes too long over shift registers")
    return request.param


def test_heat_gives_the_bits_of_the_cpu(device):
    field = random_field(90, 301)
    together = heated(field, f"--steps 37 --devices cpu,{device} --shares 1,2 --report report.json")
    assert json.loads(Path("report.json").read_bytes())["devices"][1]["share"] == pytest.approx(2 / 3)
    assert together.tobytes() == heated(field, "--steps 37 --devices cpu").tobytes()


def test_denoising_gives_the_bits_of_the_cpu(device):
    image = noisy(drawing()).astype(np.float32)
    together = denoised(image, f"--model perona-malik --devices cpu,{device} --shares 1,1 --report report.json")
    assert json.loads(Path("report.json").read_bytes())["devices"][1]["share"] == pytest.approx(0.5)
    assert together.tobytes() == denoised(image, "--model perona-malik --devices cpu").tobytes()


def test_only_halos_cross_the_link(device):
    report(f"heat --size 1000x301 --steps 100 --devices cpu,{device}:copies --shares 1,1 --trace trace.json")
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    copies = [event for event in events if event["pid"] == 2 and event["name"].startswith("copy")]
    rows = sum(copy["args"]["bytes"] for copy in copies) / (301 * 4)
    # Its slab goes up once, and a row goes each way for each step.
    assert 500 + 100 <= rows <= 500 + 3 * 100


@pytest.mark.usefixtures("device")
def test_the_default_team_does_not_count_the_cores_twice():
    on_cores = [name for name, entry in listing().items() if "own cores" in entry["problem"]]
    assert not any(listing()[name]["in_default_team"] for name in on_cores)
    assert not set(on_cores) & {
        entry["name"] for entry in report("heat --size 8192x8192 --steps 9999 --explain")["devices"]
    }


def test_a_broken_driver_is_named_and_the_job_runs_without_it():
    Path("vendors").mkdir()
    Path("vendors/gone.icd").write_text("libgone.so\n")
    env = {**os.environ, "OCL_ICD_VENDORS": f"{Path('vendors').resolve()}/"}
    assert "gone.icd names a driver that does not load (libgone.so" in " ".join(
        attempt("devices", env=env).stdout.split()
    )
    assert attempt("heat --size 8192x8192 --steps 9999 --explain", env=env).returncode == 0
    assert "opencl:0" in refusal("heat --size 64x64 --devices cpu,opencl:0", env=env)


@pytest.mark.parametrize(
    ("target", "word"),
    [("fpga", "max_global_work_dim"), ("opencl", "get_local_id"), ("cuda", "__global__"), ("c", "vector_size")],
)
def test_emit_writes_each_language(target, word):
    summary = run(f"emit heat --target {target} --rank 3 -o kernel.txt")
    assert word in Path("kernel.txt").read_text()
    assert ("multipliers" in summary) == (target == "fpga")
    printed = attempt(f"emit heat --target {target} --rank 3")
    assert (printed.stdout, printed.stderr) == (Path("kernel.txt").read_text(), summary)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "subcommand"),
        ("heat --rank 4", "1 to 3"),
        ("heat --multipliers 2", "too large"),
        ("heat --target c --on-chip 1M", "for --target fpga"),
        ("denoise --model brightness --edge-stop tukey", "perona-malik"),
    ],
)
def test_emit_refuses_bad_flags(flags, words):
    assert words in refusal(f"emit {flags} -o kernel.cl" if flags else "emit")
