"""The learned model: its step against NumPy, its estimate of the noise, and its pictures."""

import itertools

import numpy as np
import pytest
from command import ROOT, denoised, drawing, noisy, refusal, report, rms, run
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

LEARNED = "--model learned"


def scene(*shape):
    """Blobs with sharp edges, from 10 to 200."""
    smooth = ndimage.gaussian_filter(np.random.default_rng(4).normal(size=shape), 6)
    return 10 + 95 * (np.tanh(2 * smooth / smooth.std()) * 0.6 + np.sign(smooth) * 0.4 + 1)


def blurred_noise(shape, widths):
    noise = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=shape), widths)
    return noise / noise.std()


def plain_steps(name, f):
    """`f` is (colour, *pixels), in units of the noise, with even extents."""
    content = (ROOT / f"src/solvers/denoise/learned/{name}.weights").read_bytes()
    rank, seen, side, filters, steps, hidden = np.frombuffer(content[:24], "<i4")
    colours, f = seen + hidden, np.concatenate([f, np.zeros((hidden, *f.shape[1:]))])
    taps, margin = colours * (2 * side) ** rank, 2 * side - 2
    sizes = np.cumsum([filters * taps, filters * taps, filters**2, 4 * filters]) * steps
    arrays = (part.reshape(steps, -1) for part in np.split(np.frombuffer(content[24:], "<f4").astype(float), sizes))
    places = [
        (
            colour,
            *(
                slice(2 * cell + pixel, 2 * cell + pixel + n + margin, 2)
                for cell, pixel, n in zip(cells, pixels, f.shape[1:], strict=True)
            ),
        )
        for cells in itertools.product(range(side), repeat=rank)
        for colour in range(colours)
        for pixels in itertools.product((0, 1), repeat=rank)
    ]
    # The outermost cell of two pixels is replicated.
    sources = [
        2 * (np.arange(-margin, n + margin) // 2).clip(0, n // 2 - 1) + np.arange(n + 2 * margin) % 2
        for n in f.shape[1:]
    ]
    u = f
    for analysis, synthesis, mix, gains, pull in zip(*arrays, strict=True):
        padded = u[np.ix_(range(colours), *sources)]
        z = np.stack([padded[place] for place in places], -1) @ analysis.reshape(filters, taps).T
        g = 1 / (1 + z**2 @ mix.reshape(filters, filters).T)
        y = z * g * (gains[:filters] + gains[filters : 2 * filters] * g) @ synthesis.reshape(filters, taps)
        change = np.zeros_like(padded)
        for tap, place in enumerate(places):
            change[place] += y[..., tap]
        u = u - change[(slice(None), *[slice(margin, -margin)] * rank)] - pull[0] * (u - f)
    return u[:seen]


@pytest.mark.parametrize(
    ("name", "shape", "flags"),
    [
        ("grey", (20, 30), ""),
        ("grey-best", (20, 30), "--quality best"),
        ("colour", (20, 30, 3), "--colours together"),
        ("volume", (8, 12, 14), "--slice-correlation 0"),
    ],
)
def test_matches_numpy(name, shape, flags):
    image = noisy(scene(*shape)).astype(float)
    layers = np.moveaxis(image, -1, 0) if name == "colour" else image[None]
    expected = 15 * plain_steps(name, layers / 15)
    result = denoised(image, f"{LEARNED} --sigma 15 --correlation 0 {flags}")
    assert_allclose(result, np.moveaxis(expected, 0, -1).reshape(shape), atol=1e-3)


@pytest.mark.parametrize("shape", [(201, 255), (120, 130, 3), (41, 60, 70)])
def test_beats_total_variation_and_keeps_the_mean(shape):
    clean = scene(*shape[:2])[..., None] * [1, 0.8, 0.5] if shape[-1] == 3 else scene(*shape)
    image = (clean + np.random.default_rng(1).normal(0, 20, shape)).astype(np.float32)
    result = denoised(image, LEARNED)
    assert rms(result, clean) < 0.95 * rms(denoised(image, "--model tv"), clean)
    assert result.mean() == pytest.approx(image.mean(), abs=0.1)
    assert rms(denoised(image, f"{LEARNED} --strength 0.5"), image) < 0.8 * rms(result, image)
    assert_array_equal(denoised(image, f"{LEARNED} --strength 0"), image)


@pytest.mark.parametrize(
    ("shape", "flags"),
    [((96, 96), ""), ((96, 96), "--quality best"), ((96, 96, 3), "--colours together"), ((24, 32, 32), "")],
)
@pytest.mark.parametrize("sigma", [0.001, 0.03, 0.1, 0.3, 1, 4])
def test_makes_no_pattern_out_of_less_noise_than_it_was_told_of(shape, flags, sigma):
    image = np.random.default_rng(1).normal(0, sigma, shape).astype(np.float32)
    assert denoised(image, f"{LEARNED} --sigma 15 {flags}").std() < sigma


def test_finds_the_gain_of_counted_photons_and_leaves_no_bias():
    clean = scene(400, 400) / 8
    image = (100 + 30 * np.random.default_rng(1).poisson(clean)).astype(np.uint16)
    np.save("in.npy", image)
    found = report(f"denoise in.npy -o out.npy {LEARNED}")["parameters"]
    assert found["gain"] == pytest.approx(30, rel=0.15)
    result, truth = np.load("out.npy"), 100 + 30 * clean
    for part in (clean < 3, clean > 22):
        assert result[part].mean() == pytest.approx(truth[part].mean(), abs=0.2 * 30)
    assert rms(result, truth) < rms(denoised(image, f"{LEARNED} --sigma {found['sigma']}"), truth)


@pytest.mark.parametrize(
    ("shape", "widths"), [((400, 400), 0.7), ((30, 100, 100), (0, 0.7, 0.7)), ((30, 100, 100), 0.7)]
)
def test_finds_noise_that_is_correlated(shape, widths):
    clean = scene(*shape)
    image = (clean + 20 * blurred_noise(shape, widths)).astype(np.float32)
    np.save("in.npy", image)
    found = report(f"denoise in.npy -o out.npy {LEARNED}")["parameters"]
    assert (found["sigma"], found["correlation"]) == pytest.approx((20, 0.58), rel=0.15)
    if len(shape) == 3:
        assert found["slice_correlation"] == pytest.approx(0.58 if widths == 0.7 else 0, abs=0.1)
    assert rms(np.load("out.npy"), clean) < 0.6 * 20


@pytest.mark.parametrize(
    ("shape", "flags", "model"),
    [
        ((40, 50), "", "learned"),
        ((40, 50), "--sigma 9", "learned"),
        ((200,), "", "perona-malik"),
        ((40, 50), "--steps 3", "perona-malik"),
        ((40, 50), "--weight 3", "tv"),
    ],
)
def test_it_is_the_default_unless_the_job_calls_for_another(shape, flags, model):
    np.save("in.npy", noisy(scene(*shape)))
    assert report(f"denoise in.npy -o out.npy {flags}")["parameters"]["model"] == model


def test_colours_that_share_their_noise_go_apart():
    grey = noisy(scene(120, 130))
    assert_array_equal(denoised(np.dstack([grey] * 3), LEARNED), np.dstack([denoised(grey, LEARNED)] * 3))


def test_channels_that_are_no_rgb_picture_never_mix():
    layers = noisy(np.moveaxis(drawing(colour=True), 2, 0))
    assert_array_equal(denoised(layers, f"{LEARNED} --axes cyx"), [denoised(layer, LEARNED) for layer in layers])


def test_two_slices_are_two_pictures():
    slices, flags = noisy(scene(2, 50, 60)), f"{LEARNED} --sigma 15 --correlation 0"
    assert_array_equal(denoised(slices, f"{flags} --axes zyx"), [denoised(one, flags) for one in slices])


def test_what_a_mask_hides_is_not_read():
    clean = scene(120, 130)
    inside = np.hypot(*np.indices(clean.shape) - 60) < 50
    np.save("mask.npy", inside)
    results = [
        denoised(np.where(inside, noisy(clean), outside), f"{LEARNED} --mask mask.npy") for outside in (np.nan, 1e9)
    ]
    assert_array_equal(results[0][inside], results[1][inside])
    assert np.isnan(results[0][~inside]).all()
    assert rms(results[0][inside], clean[inside]) < 7


@pytest.mark.parametrize("shape", [(1501, 1203), (161, 130, 60)])
def test_tiles_have_the_bits_of_the_whole(shape):
    image = noisy(scene(*shape))
    expected = denoised(image, f"{LEARNED} --checkpoint whole.checkpoint")
    run(f"denoise in.npy -o tiled.npy {LEARNED} --memory 80M --checkpoint tiled.checkpoint")
    assert_array_equal(np.load("tiled.npy"), expected)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--steps 3", "no use for a number of steps"),
        ("--correlation 0.9", "0 to 0.8"),
        ("--strength=-1", "strength"),
        ("--colours apart", "RGB"),
        ("--dt 0.1", "no use for dt"),
    ],
)
def test_refuses_a_bad_setting(flags, cause):
    np.save("in.npy", noisy(drawing()))
    assert cause in refusal(f"denoise in.npy -o out.npy {LEARNED} {flags}")
