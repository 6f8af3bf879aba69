"""Checkpoints, and limits on memory."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import HANG_SECONDS, argv, drawing, noisy, random_field, refusal, report, run

KEEP = "--checkpoint job --checkpoint-every 0 --resume"


def stop_once(ready, arguments, how=signal.SIGKILL):
    with subprocess.Popen(argv(arguments), stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + HANG_SECONDS
        while not ready() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        process.send_signal(how)
    assert process.returncode == -how


def after_checkpoints(count, least_bytes):
    """Each takes the place of the last, so it is another file."""
    seen = set()

    def ready():
        if Path("job").exists() and (status := Path("job").stat()).st_size > least_bytes:
            seen.add((status.st_ino, status.st_mtime_ns))
        return len(seen) >= count

    return ready


@pytest.mark.parametrize("flags", ["", "--memory 52M"])
def test_heat_resumes_after_kills_to_the_same_bits(flags):
    field = random_field(700, 600)
    np.save("in.npy", field)
    job = "heat --init in.npy --steps 3000 --boundary periodic"
    run(f"{job} -o wanted.npy")
    for how in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        stop_once(after_checkpoints(3, field.nbytes), f"{job} -o out.npy --devices interpreter {KEEP} {flags}", how)
    assert not Path("out.npy").exists()
    assert "steps: 3000 there, 3001 here" in refusal(f"heat --init in.npy --steps 3001 --boundary periodic {KEEP}")
    assert "exists" in refusal(f"{job} --checkpoint job")
    done = report(f"{job} -o out.npy --checkpoint job --resume --devices cpu,cpu --balance equal")
    resumed = done["parameters"]["resumed_at_step"]
    assert resumed > 0
    assert done["cell_updates"] == field.size * (3000 - resumed)
    assert Path("out.npy").read_bytes() == Path("wanted.npy").read_bytes()
    assert not Path("job").exists()


def test_a_batch_resumes_within_the_input_that_it_had_reached():
    for name in "abc":
        np.save(f"{name}.npy", noisy(drawing(colour=True) + ord(name) - 97))
    job = "denoise a.npy b.npy c.npy --model brightness --steps 2000"
    run(f"{job} -o wanted")
    within = after_checkpoints(3, 40_000)
    stop_once(lambda: Path("out/a.npy").exists() and within(), f"{job} -o out --devices interpreter {KEEP}")
    assert "another job's" in refusal(f"{job} -o wanted {KEEP}")
    assert "out/a.npy, from before the checkpoint" in run(f"{job} -o out --checkpoint job --resume")
    for name in "abc":
        assert Path(f"out/{name}.npy").read_bytes() == Path(f"wanted/{name}.npy").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("heat --init in.npy --resume", "--checkpoint"),
        ("heat --init in.npy --checkpoint in.npy --resume", "would replace an input"),
        ("heat --init in.npy --checkpoint out.npy -o out.npy", "would replace an output"),
        ("heat --init in.npy --checkpoint other.npy --resume", "not a checkpoint"),
        ("heat --init in.npy --checkpoint missing/job", "missing/job"),
        ("heat --init in.npy --checkpoint job --checkpoint-every=-1", "every -1 seconds"),
        ("denoise in.npy other.npy -o . --overwrite --checkpoint job", "cannot be resumed"),
        ("heat --init in.npy --memory 2", "too little"),
        ("heat --init in.npy --memory 2X", "such as 2G"),
        ("heat --init in.npy --memory G", "such as 2G"),
        ("heat --size 10x3000x3000 --memory 100M", "even a few rows at a time"),
        ("heat --init other.npy --memory 50M", "Fortran order"),
        ("denoise other.npy -o out.npy --memory 50M", "more than the limit allows"),
    ],
)
def test_bad_flags_are_refused_with_nothing_changed(arguments, words):
    np.save("in.npy", random_field(8, 8))
    np.save("other.npy", random_field(600, 700).T)
    assert words in refusal(arguments)


@pytest.mark.parametrize(
    ("shape", "dtype", "flags"),
    [
        ((900, 700), "<f4", "--steps 700"),
        ((900, 700), ">u2", "--steps 30 --boundary periodic --underflow flush"),
        ((300, 40, 50), "<f8", "--steps 40 --boundary insulated --devices cpu,cpu --balance equal"),
        ((700_001,), "<f8", "--steps 20 --precision 32"),
        ((900, 700), "<f4", "--steps 0"),
    ],
)
def test_a_file_that_does_not_fit_streams_to_the_same_bits(shape, dtype, flags):
    np.save("in.npy", random_field(*shape).astype(dtype))
    assert report(f"heat --init in.npy -o wanted.npy {flags}")["passes"] == 0
    passes = report(f"heat --init in.npy -o in.npy --overwrite --memory '50 mb' {flags}")["passes"]
    assert passes > 0 or "--steps 0" in flags
    assert Path("in.npy").read_bytes() == Path("wanted.npy").read_bytes()
    assert {path.name for path in Path().iterdir()} == {"in.npy", "wanted.npy", "report.json"}


@pytest.mark.parametrize("size", ["999999", "1001x999", "103x101x99"])
def test_the_built_in_field_streams_too(size):
    run(f"heat --size {size} --steps 3 -o wanted.npy")
    assert "streamed in" in run(f"heat --size {size} --steps 3 -o out.npy --memory 0.048GiB")
    assert Path("out.npy").read_bytes() == Path("wanted.npy").read_bytes()


def test_the_plan_of_a_stream_keeps_within_the_limit():
    plan = report("heat --size 50000x50000 --steps 5000 --memory 1G --devices cpu --explain")
    assert plan["host_bytes"] < 1e9
    assert plan["passes"] > 1
    assert plan["scratch_bytes"] >= 1e10


def test_a_bad_value_or_scratch_folder_ends_a_stream_with_no_output():
    field = random_field(900, 700)
    np.save("in.npy", field)
    assert "nowhere" in refusal("heat --init in.npy -o out.npy --memory 50M --steps 5000 --scratch nowhere", 1)
    field[880, 5] = np.nan
    np.save("in.npy", field)
    assert "(880, 5) is NaN" in refusal("heat --init in.npy -o out.npy --memory 50M")
