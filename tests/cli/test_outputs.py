"""No run loses a file, or leaves part of one."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import HANG_SECONDS, argv, denoised, drawing, noisy, refusal, report, run
from numpy.testing import assert_array_equal

# A refusal with this many steps shows that the check came before the computing.
ENDLESS = "--steps 1000000000000"


@pytest.fixture(autouse=True)
def picture(_empty_working_directory):
    picture = noisy(drawing())
    np.save("in.npy", picture)
    return picture


@pytest.mark.parametrize("command", ["denoise", "heat --init"])
@pytest.mark.parametrize("output", ["in.npy", "./sub/../in.npy", "soft.npy", "hard.npy"])
def test_the_input_is_not_replaced_under_any_name(command, output):
    os.mkdir("sub")
    os.symlink("in.npy", "soft.npy")
    os.link("in.npy", "hard.npy")
    assert "--overwrite" in refusal(f"{command} in.npy -o {output}")


def test_overwrite_replaces_the_input(picture):
    assert "--overwrite" in refusal("denoise in.npy -o .")
    run("denoise in.npy -o . --overwrite")
    assert_array_equal(np.load("in.npy"), denoised(picture))


def test_the_report_replaces_neither_input_nor_output():
    assert "an input" in refusal("denoise in.npy -o out.npy --report in.npy --overwrite")
    assert "an output" in refusal("denoise in.npy -o out.npy --report ./out.npy")


def test_two_inputs_cannot_share_an_output(picture):
    os.mkdir("sub")
    np.save("sub/in.npy", picture)
    assert "both in.npy and sub/in.npy" in refusal("denoise in.npy sub/in.npy -o out")


def test_several_inputs_cannot_go_to_a_file(picture):
    np.save("other.npy", picture)
    assert "folder" in refusal("denoise in.npy other.npy -o out.npy")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise in.npy -o absent/out.npy", "absent/out.npy: No such file"),
        ("denoise in.npy -o out.npy --report absent/report.json", "absent/report.json: No such file"),
        ("denoise in.npy -o in.npy/sub/", "Not a directory"),
        ("denoise in.npy -o out.bmp", "use .tif, .nrrd"),
        ("denoise in.npy -o out.png --axes tx", "or .npy"),
        ("heat --init in.npy -o out.png", "not float32; use .tif"),
    ],
)
def test_a_bad_output_is_refused_before_computing(arguments, cause):
    assert cause in refusal(f"{arguments} {ENDLESS}")


@pytest.mark.parametrize("output", ["out.npy", "out.png"])
def test_running_out_of_room_keeps_the_old_output(output):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path(output).write_text("old")
    arguments = f"denoise in.npy -o {output} --devices interpreter"
    assert f"cannot write {output}" in refusal(arguments, status=1, preexec_fn=limit_file_size)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_write_leaves_no_part_of_a_file(stop):
    def default_signals():
        signal.signal(stop, signal.SIG_DFL)

    def writing():
        try:
            return any(path.stat().st_size > 0 for path in Path("out").iterdir())
        except FileNotFoundError:
            return False

    os.mkdir("out")
    arguments = argv("heat --size 4096x4096 --steps 0 --devices interpreter -q -o out/a.npy")
    with subprocess.Popen(arguments, preexec_fn=default_signals) as process:
        while process.poll() is None and not writing():
            pass
        process.send_signal(stop)
        assert process.wait(HANG_SECONDS) in (-stop, 0)
    # The write may have won the race.
    assert os.listdir("out") == [] or (os.listdir("out") == ["a.npy"] and np.load("out/a.npy").shape == (4096, 4096))


def test_a_name_that_is_not_utf8_gives_a_valid_report():
    name = os.fsdecode(b"caf\xe9.npy")
    os.rename("in.npy", name)
    assert report(f"denoise {name} -o out/")["files"][0]["input"] == "caf\ufffd.npy"
    assert os.listdir("out") == [name]
