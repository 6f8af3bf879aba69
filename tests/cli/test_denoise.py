import os
from pathlib import Path

import numpy as np
import pytest
from command import MODELS, denoised, drawing, noisy, pixels, random_field, refusal, report, rms, run
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

each_model = pytest.mark.parametrize("model", MODELS)
grey_and_colour = pytest.mark.parametrize("colour", [False, True], ids=["grey", "colour"])
EDGE_STOPS = {
    "exponential": lambda s: np.exp(-s),
    "rational": lambda s: 1 / (1 + s),
    "tukey": lambda s: np.maximum(1 - s / 2, 0) ** 2 / 2,
}


@each_model
@grey_and_colour
def test_defaults_remove_most_of_the_noise_from_a_png(model, colour):
    clean = drawing(colour)
    Image.fromarray(noisy(clean)).save("in.png")
    run(f"denoise in.png -o out.png --model {model}")
    assert rms(pixels("out.png"), clean) < 0.5 * rms(pixels("in.png"), clean)


@pytest.mark.parametrize("edge_stop", EDGE_STOPS)
@pytest.mark.parametrize("shape", [(50,), (20, 31), (9, 8, 7)])
def test_perona_malik_matches_numpy(shape, edge_stop):
    u = random_field(*shape, dtype=np.float64)
    result = denoised(u, f"--steps 5 --dt 0.1 --kappa 30 --edge-stop {edge_stop}")
    for _ in range(5):
        differences = [np.diff(u, axis=axis) for axis in range(u.ndim)]
        fluxes = [d * EDGE_STOPS[edge_stop]((d / 30) ** 2) for d in differences]
        u = u + 0.1 * sum(np.diff(flux, axis=axis, prepend=0, append=0) for axis, flux in enumerate(fluxes))
    assert_allclose(result, u, rtol=1e-9)


@each_model
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [(np.uint16, 257, 0), (np.float32, 1 / 255, 0), (np.int16, 1, 1000), (np.float64, 1, -1000)],
)
def test_the_units_of_a_picture_do_not_matter(model, dtype, scale, offset):
    picture = noisy(drawing())
    expected = denoised(picture, f"--model {model}")
    result = denoised((picture.astype(float) * scale + offset).astype(dtype), f"--model {model}")
    assert result.dtype == dtype
    # Rounding to 8 bits alone gives 0.29.
    assert rms((result.astype(float) - offset) / scale, expected) < 0.5


@each_model
def test_every_team_gives_the_same_bits(model):
    picture = noisy(drawing(colour=True)).astype(np.float32)
    flags = f"--model {model} --devices"
    assert (
        denoised(picture, f"{flags} cpu,cpu --balance equal").tobytes()
        == denoised(picture, f"{flags} interpreter").tobytes()
    )


@each_model
@pytest.mark.parametrize("shape", [(20, 30), (1, 30), (1, 1), (6, 5, 3)])
def test_a_constant_picture_is_unchanged(model, shape):
    picture = np.full(shape, 77, np.uint8)
    assert_array_equal(denoised(picture, f"--model {model}"), picture, strict=True)


@each_model
def test_alpha_is_copied_and_changes_nothing(model):
    picture = noisy(drawing(colour=True))
    alpha = random_field(*picture.shape[:2], dtype=np.uint8)
    Image.fromarray(np.dstack([picture, alpha])).save("in.png")
    assert "3 channels and alpha" in run(f"denoise in.png -o out.png --model {model}")
    assert_array_equal(pixels("out.png"), np.dstack([denoised(picture, f"--model {model}"), alpha]))


@pytest.mark.parametrize(("axes", "apart"), [("tyx", 0), ("cyx", 0), ("yxc", 2), ("ytx", 1)])
def test_frames_and_channels_are_smoothed_apart(axes, apart):
    stack = random_field(5, 6, 7)
    flags = "--steps 4 --kappa 50 --dt 0.1"
    expected = np.stack([denoised(np.take(stack, i, apart), flags) for i in range(stack.shape[apart])], apart)
    assert_array_equal(denoised(stack, f"{flags} --axes {axes}"), expected)


def test_the_summary_and_the_report_say_what_was_done():
    np.save("in.npy", noisy(drawing(colour=True)))
    flags = "denoise in.npy -o out.npy --steps 7 --devices cpu"
    summary = run(flags)
    assert all(part in summary for part in ("96x128 uint8, 3 channels", "steps 7", "kappa", "Gcell/s", "100.0%"))
    assert run(f"{flags} --quiet") == ""
    found = report(flags)
    assert [float(sigma) for sigma in found["parameters"]["sigma"].split(",")] == pytest.approx([15] * 3, rel=0.15)
    assert found["files"][0].items() >= {"input": "in.npy", "shape": [96, 128, 3], "axes": "yxc"}.items()


def test_explain_needs_no_output_and_writes_none():
    np.save("in.npy", noisy(drawing()))
    assert "predicted" in run("denoise in.npy --explain")
    assert "predicted" in run("denoise in.npy --explain -o new/folder/")
    assert os.listdir() == ["in.npy"]


def test_several_inputs_go_to_a_folder_each_as_if_alone():
    pictures = {"a.npy": noisy(drawing(), 5), "b c.npy": noisy(drawing(colour=True), 20)}
    for name, picture in pictures.items():
        np.save(name, picture)
    found = report("denoise a.npy 'b c.npy' -o new/folder")
    assert [file["output"] for file in found["files"]] == ["new/folder/a.npy", "new/folder/b c.npy"]
    assert found["parameters"]["model"] == "learned"
    assert "sigma" not in found["parameters"]
    for name, picture in pictures.items():
        assert_array_equal(np.load(Path("new/folder", name)), denoised(picture))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dt 0.3", "0.25"),
        ("--model brightness --kappa 10", "kappa"),
        ("--model brightness --edge-stop tukey", "edge"),
        ("--chroma-steps 3", "chroma"),
        ("--model brightness --chroma-steps 3", "chroma"),
        ("--sigma -1", "sigma"),
        ("--kappa -1", "kappa"),
        ("--axes zyx", "do not fit"),
        ("--devices cuda:99", "cuda:99"),
        ("absent.npy", "absent.npy"),
    ],
)
def test_refuses_a_bad_setting(flags, cause):
    np.save("in.npy", noisy(drawing()))
    assert cause in refusal(f"denoise in.npy {flags} -o out/")


@each_model
def test_refuses_nan_with_its_position(model):
    picture = drawing(colour=True)
    picture[5, 6, 2] = np.nan
    np.save("in.npy", picture)
    assert "in.npy: the value at (5, 6, 2) is NaN" in refusal(f"denoise in.npy -o out/ --model {model}")
