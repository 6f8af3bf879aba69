"""Runs the real command in the current directory, and makes inputs for it."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("INSPAN_COMMAND", ROOT / "build/inspan")).resolve()
DATA = ROOT / os.environ.get("INSPAN_TEST_DATA", "../shared/data")
HANG_SECONDS = 120
MODELS = ["perona-malik", "brightness", "curvature", "gradient", "tv", "learned"]


def argv(arguments):
    return [COMMAND, *shlex.split(arguments)]


def attempt(arguments, **options):
    return subprocess.run(
        argv(arguments), capture_output=True, errors="replace", timeout=HANG_SECONDS, check=False, **options
    )


def run(arguments):
    """Returns what a run that must succeed printed."""
    result = attempt(arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def report(arguments):
    run(f"{arguments} --report report.json")
    return json.loads(Path("report.json").read_text(encoding="utf-8"))


def folder_contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(arguments, status=2, **options):
    """Returns the one line of a run that must fail, and must leave every file as it was."""
    before = folder_contents()
    result = attempt(arguments, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("inspan: ")
    assert result.stderr.count("\n") == 1
    assert folder_contents() == before
    return result.stderr


def heated(field, flags=""):
    np.save("in.npy", field)
    run(f"heat --init in.npy -o out.npy {flags}")
    return np.load("out.npy")


def denoised(image, flags=""):
    np.save("in.npy", image)
    run(f"denoise in.npy -o out.npy {flags}")
    return np.load("out.npy")


def pixels(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


def random_field(*shape, dtype=np.float32):
    return np.random.default_rng(1).uniform(1, 100, shape).astype(dtype)


def drawing(colour=False):
    """A disc and a bar on a ramp, between 60 and 200."""
    y, x = np.mgrid[:96, :128]
    shades = [(190, 70), (90, 170), (120, 200)] if colour else [(190, 130)]
    layers = [
        np.select([np.hypot(y - 40, x - 45) < 25, (abs(x - 100) < 12) & (y > 20)], shade, 60 + x / 4)
        for shade in shades
    ]
    return np.stack(layers, axis=-1) if colour else layers[0]


def noisy(clean, sigma=15):
    return np.clip(np.rint(clean + np.random.default_rng(2).normal(0, sigma, clean.shape)), 0, 255).astype(np.uint8)


def rms(a, b):
    return np.sqrt(np.mean((a.astype(float) - b) ** 2))
