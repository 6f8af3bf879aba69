"""The command under mpirun gives the files of one process."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import HANG_SECONDS, ROOT, argv, drawing, folder_contents, noisy, random_field, report, run

MPIRUN = ROOT / "tests/mpirun"
KEEP = "--checkpoint job --checkpoint-every 0 --resume"


@pytest.fixture(scope="module", autouse=True)
def _mpirun():
    if subprocess.run([MPIRUN, "1", "true"], check=False).returncode == 77:
        pytest.skip("no mpirun, or no network namespace")


def attempt(ranks, arguments, *more):
    command = [MPIRUN, str(ranks), *argv(arguments), *more]
    return subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)


def on_ranks(ranks, arguments):
    result = attempt(ranks, f"{arguments} --report report.json")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("\ntime ") == 1
    return json.loads(Path("report.json").read_text(encoding="utf-8"))


def same_on_ranks(ranks, job, name, flags="--balance equal"):
    run(f"{job} -o one-{name}")
    done = on_ranks(ranks, f"{job} -o {name} {flags}")
    assert Path(name).read_bytes() == Path(f"one-{name}").read_bytes()
    assert not list(Path().glob(".inspan*"))
    return done


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_heat_and_denoising_have_the_bits_of_one_process(ranks):
    field = random_field(90, 70, 50)
    field[20:] = 0
    np.save("in.npy", field)
    np.save("noisy.npy", noisy(drawing(colour=True)))
    for job in ("heat --init in.npy --steps 70 --boundary periodic", f"heat {ROOT}/examples/heat/iso10211_case2.toml"):
        done = same_on_ranks(ranks, job, "out.npy")
        assert [device["share"] for device in done["devices"]] == pytest.approx([1 / ranks] * ranks, abs=0.02)
    same_on_ranks(ranks, "denoise noisy.npy", "out.npy")


def test_the_balancer_moves_rows_without_changing_bits():
    same_on_ranks(2, "heat --size 1500x1000 --steps 3000", "out.npy", flags="")


@pytest.mark.parametrize(
    "flags",
    [
        "--model tv --steps 20 --mask mask.npy",
        "--model gradient --mask mask.npy",
        "--model curvature --crop 2:9,10:70,20:90",
        "--model perona-malik --compare compared.png",
    ],
)
def test_a_stack_keeps_its_format(flags):
    stack = noisy(np.broadcast_to(drawing(), (2, 10, 2, 96, 128)))
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(2, 2), metadata={"axes": "TZCYX", "spacing": 1.5})
    np.save("mask.npy", (random_field(10, 96, 128) > 2).astype(np.uint8))
    same_on_ranks(3, f"denoise in.tif {flags}", "out.tif", flags="--shares 3,0,1")


def test_a_ranks_measure_of_its_speed_stays_finite_over_many_short_rounds():
    same_on_ranks(2, "heat --size 10x96x128 --steps 3000 --devices interpreter", "out.npy", flags="--shares 3,1")


def test_an_image_that_does_not_fit_goes_through_in_tiles():
    np.save("in.npy", noisy(np.tile(drawing(), (30, 20))))
    same_on_ranks(2, "denoise in.npy --model perona-malik --steps 9", "out.npy", flags="--balance equal --memory 70M")


def test_a_checkpoint_resumes_on_another_number_of_ranks():
    field = random_field(700, 600)
    np.save("in.npy", field)
    job = "heat --init in.npy --steps 6000 --boundary periodic"
    run(f"{job} -o wanted.npy")
    for ranks in (3, 1, 4):
        seen = set()
        with subprocess.Popen(
            [MPIRUN, str(ranks), *argv(f"{job} --devices interpreter --balance equal {KEEP}")]
        ) as jobs:
            deadline = time.monotonic() + HANG_SECONDS
            while len(seen) < 4 and jobs.poll() is None and time.monotonic() < deadline:
                if Path("job").exists() and (status := Path("job").stat()).st_size > field.nbytes:
                    seen.add((status.st_ino, status.st_mtime_ns))
                time.sleep(0.001)
            jobs.kill()
        assert jobs.returncode == -signal.SIGKILL
    assert (
        on_ranks(2, f"{job} -o out.npy --checkpoint job --resume --balance equal")["parameters"]["resumed_at_step"] > 0
    )
    assert Path("out.npy").read_bytes() == Path("wanted.npy").read_bytes()
    assert not Path("job").exists()


def refused(ranks, arguments, *more):
    before = folder_contents()
    result = attempt(ranks, arguments, *more)
    assert (result.returncode, result.stderr.count("inspan: ")) == (2, 1), result.stderr
    assert folder_contents() == before
    return result.stderr


def test_an_error_on_one_rank_ends_all_with_its_cause():
    field = random_field(400, 300)
    field[390, 7] = np.nan
    np.save("in.npy", field)
    cause = refused(4, "heat --init in.npy -o out.npy --balance equal")
    assert "rank 3: " in cause
    assert "390" in cause
    job = "heat --size 99x99 -o out.npy"
    assert "rank 1: cannot use the device" in refused(1, job, ":", "-n", "1", *argv(f"{job} --devices cuda:99"))
    assert "give all the same job" in refused(1, job, ":", "-n", "1", *argv(f"{job} --steps 7"))
    assert "--alone" in refused(1, job, ":", "-n", "1", *argv("heat --size 99x99 -o other.npy"))


def test_ranks_that_are_told_to_stay_alone_run_their_own_jobs():
    result = attempt(1, "heat --size 9x9 -o a.npy --alone", ":", "-n", "1", *argv("heat --size 7 -o b.npy --alone"))
    assert (result.returncode, np.load("a.npy").shape, np.load("b.npy").shape) == (0, (9, 9), (7,))


def test_a_transient_has_the_readings_of_one_process():
    job = f"heat {ROOT}/examples/heat/nafems_t3.toml"
    assert same_on_ranks(3, job, "history.csv")["probes"] == report(job)["probes"]
