"""Masks, crops, comparisons, settings for reuse, and images that do not fit in memory."""

import numpy as np
import pytest
import tifffile
from command import MODELS, denoised, drawing, noisy, pixels, refusal, report, rms, run
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

each_model = pytest.mark.parametrize("model", MODELS)
SETTINGS = {
    "perona-malik": "--steps 4 --kappa 40",
    "brightness": "--steps 4",
    "curvature": "--steps 4",
    "gradient": "--steps 4 --conductance 1.5",
    "tv": "--iterations 6 --weight 10",
}


def volume(*shape):
    place = np.indices(shape, sparse=True)
    clean = 120 + 50 * np.sign(np.sin(sum(along / (5 + 3 * axis) for axis, along in enumerate(place))))
    return noisy(clean).astype(np.float32)


@pytest.mark.parametrize("model", SETTINGS)
@pytest.mark.parametrize("spacing", ["", "--spacing 2,1,1.5"])
def test_a_mask_acts_as_the_images_border_and_hides_what_is_outside(model, spacing):
    image, box = volume(14, 30, 40), np.s_[3:12, 5:25, :31]
    mask = np.zeros(image.shape, np.uint8)
    mask[box] = 7
    image[mask == 0] = np.nan
    tifffile.imwrite("mask.tif", mask)
    flags = f"--model {model} {SETTINGS[model]} {spacing}"
    result = denoised(image, f"{flags} --mask mask.tif")
    assert np.isnan(result[mask == 0]).all()
    assert_allclose(result[box], denoised(image[box], flags), atol=1e-3)


def test_the_noise_is_estimated_inside_the_mask_which_may_be_one_painted_slice():
    image = volume(8, 64, 96)
    image[..., 30:] *= 5
    np.save("in.npy", image)
    painted = np.zeros((64, 96, 3), np.uint8)
    painted[:, :30, 1] = 255
    Image.fromarray(painted).save("mask.png")
    assert report("denoise in.npy -o out.npy --mask mask.png")["parameters"]["sigma"] == pytest.approx(16, rel=0.2)
    assert_array_equal((np.load("out.npy") != image).any(axis=0), painted.any(axis=2))
    assert "another of the inputs" in refusal("denoise mask.png -o mask.png --mask mask.png --overwrite")
    np.save("mask.npy", np.zeros((64, 96)))
    assert "zero everywhere" in refusal("denoise in.npy -o out.npy --mask mask.npy")
    np.save("mask.npy", np.eye(64, 96))
    assert "give sigma" in refusal("denoise in.npy -o out.npy --mask mask.npy")
    np.save("mask.npy", np.ones((96, 64)))
    assert "the mask is 96x64" in refusal("denoise in.npy -o out.npy --mask mask.npy")


@each_model
def test_a_crop_is_that_region_of_the_whole_result(model):
    image, flags = volume(3, 150, 200, 3), f"--model {model} --axes tyxc"
    image[:, :, 120:] = image[:, :, 120:] / 4 + 90
    whole = denoised(image, flags)
    for crop, region in [("61:80,-31:", np.s_[:, 61:80, -31:]), ("t=1,X=:20", np.s_[1:2, :, :20])]:
        part = denoised(image, f"{flags} --crop {crop}")
        if model == "gradient":
            assert rms(part, whole[region]) < 0.2 * rms(image[region], whole[region])
        else:
            assert_array_equal(part, whole[region])


@pytest.mark.parametrize("crop", ["1:5", "5:5,:", "200:,:", "z=1", "c=0", "a:b,:", "y=1,y=2"])
def test_refuses_a_crop_that_is_no_region(crop):
    np.save("in.npy", drawing(colour=True))
    assert "no region" in refusal(f"denoise in.npy -o out.npy --crop {crop}")


@each_model
def test_the_printed_settings_give_the_same_bits_whatever_the_noise(model):
    image = np.stack([noisy(drawing(), sigma) for sigma in (5, 20, 0)]).astype(np.float32)
    image[2] = 9
    np.save("in.npy", image)
    summary = run(f"denoise in.npy -o first.npy --axes cyx --spacing 0.3,0.2 --model {model}")
    flags = next(line for line in summary.splitlines() if line.startswith("to reuse")).removeprefix("to reuse")
    flags += " --sigma 3" * ("--sigma" not in flags)
    assert_array_equal(denoised(image, f"--axes cyx --spacing 0.3,0.2 {flags}"), np.load("first.npy"))


@pytest.mark.parametrize("model", SETTINGS)
@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_the_unit_of_the_spacing_does_not_matter(model, unit):
    image, flags = volume(12, 30, 40), f"--model {model} --spacing"
    expected = denoised(image, f"{flags} 4,1,2")
    assert rms(denoised(image, f"{flags} {4 * unit},{unit},{2 * unit}"), expected) < 0.01
    assert rms(denoised(image, f"{flags} 1"), expected) > 0.5


def test_a_comparison_shows_before_after_and_their_difference():
    np.save("in.npy", volume(9, 40, 50))
    run("denoise in.npy -o out.npy --compare look.png")
    picture = pixels("look.png")
    before, after = np.load("in.npy")[4], np.load("out.npy")[4]
    assert picture.shape == (40, 3 * 50 + 16)
    for panel, values in enumerate([before, after, before - after]):
        assert np.corrcoef(picture[:, 58 * panel :][:, :50].ravel(), values.ravel())[0, 1] > 0.99
    assert "would replace an input" in refusal("denoise look.png -o out.png --compare look.png")


@pytest.mark.parametrize(
    ("model", "shape", "axes"),
    [(model, (70, 150, 260), "zyx") for model in SETTINGS]
    + [
        ("perona-malik", (24, 2, 500, 300), "zcyx"),
        ("gradient", (2, 900, 1400, 2), "tyxc"),
        ("brightness", (3, 1000, 700), "cyx"),
        ("curvature", (400, 60, 70), "tyx"),
    ],
)
def test_a_stream_has_the_bits_of_the_whole(model, shape, axes):
    image = volume(*shape)
    np.save("mask.npy", volume(*[n for n, axis in zip(shape, axes, strict=True) if axis != "c"]) > 60)
    flags = (
        f"--model {model} --axes {axes} --mask mask.npy"
        + " --iterations 5" * (model == "tv")
        + " --steps 5" * (model == "brightness")
    )
    expected = denoised(image, f"{flags} --checkpoint whole.checkpoint --compare whole.png")
    tifffile.imwrite(
        "in.tif",
        image,
        photometric="rgb" if axes == "cyx" else "minisblack",
        planarconfig={"cyx": "separate", "tyxc": "contig"}.get(axes),
        compression="zstd",
    )
    run(f"denoise in.tif -o out.tif {flags} --memory 80M --compare parts.png")
    assert tifffile.imread("out.tif").tobytes() == expected.tobytes()
    assert_array_equal(pixels("parts.png"), pixels("whole.png"))


@pytest.mark.parametrize("name", ["in.nii.gz", "in.png"])
def test_a_format_that_is_read_in_order_streams_too(name):
    image = volume(2500, 2500).astype(np.uint16)
    np.save("in.npy", image)
    run(f"denoise in.npy -o {name} --steps 0")
    run(f"denoise {name} -o small.npy --memory 80M")
    assert_array_equal(np.load("small.npy"), denoised(image))


def test_a_bad_sample_is_found_in_any_tile_before_anything_is_written():
    image = volume(3000, 2000)
    image[2900, 7] = np.inf
    np.save("in.npy", image)
    assert "(2900, 7) is infinite" in refusal("denoise in.npy -o out.npy --memory 80M")
