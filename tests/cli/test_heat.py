import os

import numpy as np
import pytest
from command import heated, random_field, refusal, report, run
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image


def plain_heat(u, steps, fourier, boundary):
    inner = (slice(1, -1),) * u.ndim
    for _ in range(steps):
        padded = np.pad(u, 1, "wrap" if boundary == "periodic" else "edge")
        neighbours = sum(np.roll(padded, shift, axis)[inner] for axis in range(u.ndim) for shift in (-1, 1))
        stepped = u + fourier * (neighbours - 2 * u.ndim * u)
        if boundary == "fixed":
            u = u.copy()
            u[inner] = stepped[inner]
        else:
            u = stepped
    return u


@pytest.mark.parametrize("boundary", ["fixed", "insulated", "periodic"])
@pytest.mark.parametrize("shape", [(101,), (37, 53), (1, 9), (11, 7, 3)])
def test_matches_numpy(shape, boundary):
    field = random_field(*shape, dtype=np.float64)
    result = heated(field, f"--steps 13 --fourier 0.15 --boundary {boundary}")
    assert_allclose(result, plain_heat(field, 13, 0.15, boundary), rtol=1e-13, strict=True)


def test_a_sine_decays_at_the_analytic_rate():
    sine = np.sin(np.linspace(0, np.pi, 65))
    field = np.outer(sine, sine)
    factor = 1 - 4 * 2 * 0.2 * np.sin(np.pi / 128) ** 2
    assert_allclose(heated(field, "--steps 500 --fourier 0.2"), field * factor**500, atol=1e-13)


@pytest.mark.parametrize(
    "team", ["cpu,cpu", "cpu,interpreter --balance equal", "cpu,cpu --balance static", "cpu,cpu,cpu --shares 0.9,0,0.1"]
)
def test_every_team_gives_the_same_bits(team):
    field = random_field(301, 257)
    flags = "--steps 70 --boundary periodic --devices"
    assert heated(field, f"{flags} {team}").tobytes() == heated(field, f"{flags} interpreter").tobytes()


def test_fast_math_stays_close():
    field = random_field(64, 64)
    assert_allclose(heated(field, "--fast-math"), heated(field), rtol=1e-5)


def test_tuning_changes_no_bit():
    field = random_field(200, 200)
    assert_array_equal(heated(field, "--devices cpu --tune"), heated(field, "--devices interpreter"))


@pytest.mark.parametrize(
    ("stored", "flags", "computed"),
    [
        (np.float32, "", np.float32),
        (np.float64, "", np.float64),
        (np.uint16, "", np.float32),
        (np.int64, "", np.float64),
        (np.float32, "--precision 64", np.float64),
        (np.float64, "--precision 32", np.float32),
    ],
)
def test_precision_follows_the_input_unless_given(stored, flags, computed):
    field = random_field(5, 6, dtype=stored)
    assert_array_equal(heated(field, f"--steps 0 {flags}"), field.astype(computed), strict=True)


def test_starts_from_a_grey_png():
    field = random_field(5, 6, dtype=np.uint8)
    Image.fromarray(field).save("in.png")
    run("heat --init in.png --steps 0 -o out.npy")
    assert_array_equal(np.load("out.npy"), field)


@pytest.mark.parametrize("shape", [(1,), (1001,), (30, 41), (9, 10, 11)])
def test_the_built_in_field_is_the_documented_one(shape):
    index = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    expected = 1 + (index * np.uint32(0x9E3779B9) >> 16) / 65536
    expected[tuple(slice(n // 4, n - n // 4) for n in shape)] += 4
    for precision in (32, 64):
        run(f"heat --size {'x'.join(map(str, shape))} --steps 0 --precision {precision} -o out.npy")
        assert_array_equal(np.load("out.npy"), expected)


def test_the_report_has_the_work_the_parameters_and_the_shares():
    found = report("heat --size 400x300 --steps 20 --fourier 0.1 --devices cpu,cpu --shares 0.25,0.75")
    assert found["cell_updates"] == 400 * 300 * 20
    assert found["gcells_per_s"] == pytest.approx(found["cell_updates"] / found["seconds"] / 1e9)
    assert found["parameters"].items() >= {"steps": 20, "fourier": 0.1, "boundary": "fixed"}.items()
    assert [device["share"] for device in found["devices"]] == pytest.approx([0.25, 0.75], abs=0.02)
    assert found["devices"][0].keys() >= {"name", "compute_seconds", "copy_seconds", "wait_seconds"}


def test_explain_predicts_and_runs_nothing():
    # Running this would take days.
    flags = "heat --size 4096x4096 --steps 1000000000 --devices cpu --explain -o out.npy"
    text = run(flags)
    assert all(part in text for part in ("4096x4096 float32", "predicted", "memory", "limited by"))
    assert os.listdir() == []
    plan = report(flags)
    assert plan["predicted_seconds"] > 0
    assert plan["host_bytes"] >= 2 * 4 * 4096**2
    assert plan["devices"][0]["limit"] in text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--size 64x64 --fourier 0.26", "0.25"),
        ("--size 8x8x8 --fourier 0.2", "unstable"),
        ("--size 2000000x2000000", "memory"),
        ("--size 9999999999x9999999999x9999999999", "memory"),
        ("--size 8x8 --devices cuda:99", "cuda:99"),
        ("--size 8x8 --devices abacus", "abacus"),
        ("--size 8x8 --devices cpu --shares 0.5,0.5", "shares"),
        ("--init absent.npy", "absent.npy: No such file"),
    ],
)
def test_refuses_an_impossible_job(flags, cause):
    assert cause in refusal(f"heat {flags} -o out.npy --report report.json")


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "(3, 4) is NaN"), (-np.inf, "(3, 4) is infinite")])
def test_refuses_a_cell_that_is_not_finite(value, cause):
    field = random_field(6, 7)
    field[3, 4] = value
    np.save("in.npy", np.asfortranarray(field))
    assert cause in refusal("heat --init in.npy -o out.npy")
