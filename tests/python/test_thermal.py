"""Cases against analytic answers, published benchmarks and a sparse direct solver."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from command import DATA, ROOT, report
from scipy import ndimage, optimize, sparse, special
from scipy.sparse.linalg import spsolve

import inspan
from inspan.thermal import (
    Boundary,
    Case,
    Contact,
    Grid,
    Labels,
    Material,
    Part,
    Probe,
    Source,
    Table,
    Time,
    read_case,
    solve,
)

EXAMPLES = ROOT / "examples/heat"
STEEL = Material("steel", 50, 8000, 500)


def case(parts, boundaries=(), materials=(STEEL,), **rest):
    rest.setdefault("temperature_unit", "C")
    return Case(materials=list(materials), parts=parts, boundaries=list(boundaries), **rest)


def bar(*boundaries, **rest):
    return case([Part("bar", "steel", x=(0, 0.1))], boundaries, **rest)


def ends(length, low=100, high=0):
    return [Boundary("low", x=0, temperature=low), Boundary("high", x=length, temperature=high)]


def solved(problem, **options):
    result = solve(problem, **options)
    assert abs(result.energy.imbalance) < 1e-6
    return result


def centres(result):
    return np.meshgrid(*((edges[1:] + edges[:-1]) / 2 for edges in result.edges[::-1]), indexing="ij")[::-1]


@pytest.mark.parametrize(("name", "answer"), [("nafems_t2", 927.0), ("nafems_t3", 36.60), ("nafems_t4", 18.25)])
def test_nafems(name, answer):
    assert list(solved(EXAMPLES / f"{name}.toml").probes.values()) == [pytest.approx(answer, abs=0.02)]


def test_iso_10211():
    result = solved(EXAMPLES / "iso10211_case2.toml")
    assert list(result.probes.values()) == pytest.approx([7.1, 0.8, 7.9, 6.3, 0.8, 16.4, 16.3, 16.8, 18.3], abs=0.1)
    assert result.boundaries["inside"].flow == pytest.approx(9.5, abs=0.1)


def test_a_pin_fin_has_its_true_area_and_flow():
    k, h, r, length = 200, 60, 0.002, 0.05
    m = np.sqrt(2 * h / (k * r))
    tip, tanh = h / (m * k), np.tanh(m * length)
    result = solved(replace(read_case(EXAMPLES / "pin_fin.toml"), grid=Grid(cells=(16, 16, 30))))
    assert result.boundaries["base"].flow == pytest.approx(
        70 * k * np.pi * r**2 * m * (tanh + tip) / (1 + tip * tanh), 3e-3
    )
    assert result.boundaries["air"].size == pytest.approx(2 * np.pi * r * length + np.pi * r**2)
    assert result.parts["pin"].size == pytest.approx(np.pi * r**2 * length)


@pytest.mark.parametrize("inner", [0.01, 0.0195])
def test_a_pipe_however_thin_its_wall(inner):
    parts = [Part("pipe", "steel", centre=(0, 0), radius=0.02), Part("bore", "void", centre=(0, 0), radius=inner)]
    boundaries = [Boundary("air", h=20, ambient=0), Boundary("water", facing="bore", h=900, ambient=80)]
    result = solved(case(parts, boundaries, depth=2, probes=[Probe("skin", (0.012, 0.016))]))
    flow = 2 * 2 * np.pi * 80 / (1 / (900 * inner) + np.log(0.02 / inner) / 50 + 1 / (20 * 0.02))
    assert result.boundaries["water"].flow == pytest.approx(flow, 1e-3)
    assert result.probes["skin"] == pytest.approx(flow / (20 * 2 * 2 * np.pi * 0.02), 1e-3)


@pytest.mark.parametrize("graded", [False, True])
def test_a_manufactured_solution_has_second_order(graded):
    exact = "exp(x) * sin(2 * y + 1)"
    source = "-exp(x) * sin(2 * y + 1) * (2 + x - 4 * 3)"
    errors = []
    for cells in (16, 32, 64):
        problem = case(
            [Part("plate", "odd", x=(0, 1), y=(0, 1))],
            [Boundary(temperature=exact)],
            [Material("odd", ("1 + x", 3))],
            sources=[Source(power_density=source)],
            grid=Grid(cells=(cells, cells), graded=graded),
        )
        result = solved(problem)
        x, y = centres(result)
        errors.append(abs(result.temperature - np.exp(x) * np.sin(2 * y + 1)).max())
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.15)


def test_voxels_match_a_direct_solver():
    labels = np.random.default_rng(0).integers(0, 3, (14, 19, 23))
    k, size = np.array([0.01, 1, 100])[labels], np.array([3e-3, 2e-3, 1e-3])
    index, links = np.arange(k.size).reshape(k.shape), 0
    for axis in range(3):
        a, b = (np.delete(index, end, axis).ravel() for end in (-1, 0))
        g = 2 / (1 / k.flat[a] + 1 / k.flat[b]) * size.prod() / size[axis] ** 2
        links += sparse.coo_array((np.r_[g, g], (np.r_[a, b], np.r_[b, a])), (k.size, k.size))
    leak, load = np.zeros((2, *k.shape))
    leak[..., [0, -1]] = 2 * k[..., [0, -1]] * size.prod() / size[2] ** 2
    load[..., 0] = 100 * leak[..., 0]
    wanted = spsolve((sparse.diags_array(links.sum(1) + leak.ravel()) - links).tocsc(), load.ravel())
    materials = [Material(str(label), value) for label, value in enumerate([0.01, 1, 100])]
    parts = [Part(material=str(label), label=label) for label in range(3)]
    problem = case(parts, ends(0.023), materials, labels=Labels(cells=labels, spacing=size[::-1]))
    assert solved(problem).temperature.ravel() == pytest.approx(wanted, abs=1e-4)


def test_a_ball_of_voxels_has_its_true_area_and_loose_grains_are_left_out():
    labels = np.linalg.norm(np.indices((36, 36, 36)) - 17.3, axis=0) < 14
    voxels = Labels(cells=labels, spacing=1e-3)
    result = solved(case([Part("ball", "steel", label=1)], [Boundary("air", h=5, ambient=1)], labels=voxels))
    assert result.boundaries["air"].size == pytest.approx(4 * np.pi * 0.014**2, 0.02)
    labels[0, 0, 0] = True
    result = solved(case([Part("ball", "steel", label=1)], [Boundary(x=(0.01, 1), h=5, ambient=1)], labels=voxels))
    assert np.isnan(result.temperature).sum() == (~labels).sum() + 1
    assert result.report.parameters["volume left out"] == pytest.approx(1e-9)


@pytest.mark.parametrize("rest", [{}, {"y": (0, 1), "z": (0, 1)}])
def test_layers_thinner_than_a_cell_and_contacts_add_in_series(rest):
    materials = [Material("copper", 400), Material("glue", 0.04)]
    parts = [
        Part("a", "copper", (0, 0.04), **rest),
        Part("b", "copper", (0.04, 0.1)),
        Part("glue", "glue", (0.07, 0.070001)),
    ]
    grid = Grid(spacing=(0.01, 0.1, 0.1)[: 1 + len(rest)])
    result = solved(case(parts, ends(0.1), materials, contacts=[Contact(("a", "b"), 1e-4)], grid=grid))
    flow = 100 / (0.099999 / 400 + 1e-6 / 0.04 + 1e-4)
    assert result.boundaries["low"].flow == pytest.approx(flow, 1e-7)
    assert result.parts["a"].min - result.parts["b"].max == pytest.approx(flow * 1e-4, 1e-6)


@pytest.mark.parametrize("k", ["10 + 0.5 * T", Table(temperature=(0, 100), values=(10, 60))])
def test_a_conductivity_that_follows_the_temperature(k):
    result = solved(bar(*ends(0.1), materials=[Material("steel", k)], probes=[Probe("middle", 0.05)]))
    assert result.boundaries["low"].flow == pytest.approx(35 * 100 / 0.1, 1e-4)
    assert result.probes["middle"] == pytest.approx(optimize.brentq(lambda t: 10 * t + t * t / 4 - 1750, 0, 100), 1e-4)


def test_a_conductivity_that_jumps():
    boundaries = Boundary(x=0, temperature=0), Boundary("hot", x=0.1, flux=3e3)
    result = solved(bar(*boundaries, materials=[Material("steel", "T < 50 ? 1 : 100")]))
    assert result.boundaries["hot"].mean == pytest.approx(50 + (300 - 50) / 100, abs=1)


@pytest.mark.parametrize(("unit", "zero"), [("C", 273.15), ("K", 0)])
def test_radiation_into_space_in_either_unit(unit, zero):
    boundaries = Boundary(x=0, power=5000), Boundary("cold", x=0.1, emissivity=0.8, ambient=-zero)
    result = solved(bar(*boundaries, temperature_unit=unit, area=2))
    assert result.boundaries["cold"].mean + zero == pytest.approx((2500 / 0.8 / 5.670374419e-8) ** 0.25)
    assert result.parts["bar"].max - result.parts["bar"].min == pytest.approx(2500 * 0.1 / 50)


@pytest.mark.parametrize("transient", [False, True])
def test_the_answer_does_not_depend_on_the_scale_or_the_offset(transient):
    def answer(metres, offset):
        parts = [
            Part("a", "steel", (0, metres), (0, metres)),
            Part("b", "void", centre=(metres / 2,) * 2, radius=metres / 5),
        ]
        boundaries = [Boundary(x=0, temperature=offset + 1), Boundary(facing="b", h=100 / metres, ambient=offset)]
        time = Time(2e4 * metres**2, offset, every=1e4 * metres**2) if transient else None
        return solved(case(parts, boundaries, time=time, grid=Grid(cells=(40, 40)))).temperature - offset

    for other in (answer(1e-9, 0), answer(1e3, 0), answer(1, 300)):
        np.testing.assert_allclose(other, answer(1, 0), atol=1e-5 if transient else 1e-7)


@pytest.mark.parametrize("precision", [32, 64])
def test_tiny_increments_on_300_k(precision):
    problem = bar(sources=[Source("heater", power=0.4)], time=Time(1, 300), temperature_unit="K")
    assert solve(problem, precision=precision).parts["bar"].mean - 300 == pytest.approx(1e-6, 1e-4)


@pytest.mark.parametrize("cells", [(5, 5), (37, 23)])
def test_a_source_in_watts_has_its_total_on_any_grid(cells):
    parts = [Part("plate", "steel", (0, 1), (0, 1)), Part("disc", "steel", centre=(0.4, 0.3), radius=0.1)]
    sources = [Source(part="disc", power=7), Source(x=(0.35, 0.77), power=4)]
    result = solved(case(parts, [Boundary("edge", temperature=0)], sources=sources, grid=Grid(cells=cells)))
    assert result.boundaries["edge"].flow == pytest.approx(-11, 1e-9)


@pytest.mark.parametrize(("cells", "method"), [(24, "explicit"), (600, "implicit")])
@pytest.mark.parametrize("tolerance", [0.1, 1e-3])
def test_a_transient_keeps_to_its_tolerance(cells, method, tolerance):
    """Against the same grid's modes, which are exact in time."""
    time, grid = Time(100, 100, every=25, tolerance=tolerance), Grid(cells=cells, graded=False)
    result = solved(bar(*ends(0.1, 0, 0), time=time, grid=grid, probes=[Probe("near", 0.1 * 2.5 / cells)]))
    modes = np.sin(np.pi * np.outer(np.arange(1, cells + 1), np.arange(cells) + 0.5) / cells)
    rates = 4 * 50 / 4e6 * (cells / 0.1 * np.sin(np.pi * np.arange(1, cells + 1) / (2 * cells))) ** 2
    weights = 100 * modes.sum(1) / (modes**2).sum(1)
    for readings in result.history[1:]:
        assert readings.probes["near"] == pytest.approx(
            weights * np.exp(-rates * readings.time) @ modes[:, 2], abs=tolerance
        )
    assert result.temperature == pytest.approx(weights * np.exp(-rates * 100) @ modes, abs=tolerance)
    assert result.report.parameters["method"].endswith(method)


def test_a_flux_into_a_deep_solid():
    result = solved(bar(Boundary("face", x=0, flux=1e5), time=Time(20, 0), probes=[Probe("below", 0.01)]))
    depth = 2 * np.sqrt(50 / 4e6 * 20)
    assert result.boundaries["face"].mean == pytest.approx(1e5 / 50 * depth / np.sqrt(np.pi), 2e-4)
    below = depth / np.sqrt(np.pi) * np.exp(-((0.01 / depth) ** 2)) - 0.01 * special.erfc(0.01 / depth)
    assert result.probes["below"] == pytest.approx(1e5 / 50 * below, 2e-4)


@pytest.mark.parametrize(
    ("power", "joules"),
    [
        (Table(time=(0, 300, 301), values=(0, 50, 0), hold=True), 50),
        (Table(time=(100, 200, 200), values=(0, 2, 0)), 100),
        ("t > 300 && t < 301 ? 50 : 0", 50),
        ("mod(t, 100) < 1 ? 5 : 0", 50),
        ("40 * exp(-(t - 613)^2)", 40 * np.sqrt(np.pi)),
        ("t^3 / 1e9", 250),
    ],
)
def test_no_pulse_is_missed(power, joules):
    result = solved(bar(sources=[Source(power=power)], time=Time(1000, 0, every=1000), grid=Grid(cells=5)))
    assert result.parts["bar"].mean * 4e5 == pytest.approx(joules, 2e-4)


def test_cooling_by_radiation_and_by_a_fan_that_speeds_up():
    lump, time = [Material("steel", 1e7, 8000, 500)], Time(5000, 1000, every=5000)
    result = solved(bar(Boundary(emissivity=1, ambient=0), materials=lump, time=time, temperature_unit="K"))
    assert result.parts["bar"].mean == pytest.approx((1e-9 + 3 * 2 * 5.670374419e-8 * 5000 / 4e5) ** (-1 / 3), 2e-4)
    result = solved(bar(Boundary(h="t / 50", ambient=0), materials=lump, time=time))
    assert result.parts["bar"].mean == pytest.approx(1000 * np.exp(-(5000**2) / 50 / 4e5), abs=0.1)


def chip(cells=(24, 20, 16), **changes):
    return replace(read_case(EXAMPLES / "chip.toml"), grid=Grid(cells=cells), **changes)


def test_a_trace_starts_from_the_steady_state_of_its_mean():
    steady, transient = solved(chip()), solved(chip(time=Time(0.06, "steady", every=0.03)))
    assert steady.boundaries["fan"].flow == pytest.approx(-np.loadtxt(EXAMPLES / "chip.ptrace", skiprows=1).sum() / 6)
    assert transient.history[0].probes == pytest.approx(steady.probes)
    assert transient.energy.generated == pytest.approx(0.06 * steady.energy.generated)
    assert transient.history[1].sources["chip/core0"].max > steady.sources["chip/core0"].max + 1


def test_hotspots_own_files():
    folder = DATA / "hotspot/example1"
    if not folder.exists():
        pytest.skip(f"no {folder}")
    source = Source("ev6", "die", floorplan=folder / "ev6.flp", trace=folder / "gcc.ptrace", interval=0.01)
    result = solved(chip((48, 48, 16), sources=[source]))
    assert result.energy.generated == pytest.approx(np.loadtxt(folder / "gcc.ptrace", skiprows=1).mean(0).sum())
    assert max(result.sources, key=lambda name: result.sources[name].mean).startswith("ev6/IntReg")


def test_iterations_do_not_grow_with_the_grid():
    def iterations(cells):
        parts = [
            Part("foam", "foam", (0, 1), (0, 1), (0, 1)),
            Part("core", "metal", (0.2, 0.7), (0.3, 0.6), (0.1, 0.8)),
        ]
        problem = case(parts, ends(1), [Material("foam", 0.04), Material("metal", 400)], grid=Grid(cells=(cells,) * 3))
        return solved(problem).report.parameters["iterations"]

    assert iterations(64) < min(1.5 * iterations(24), 25)


def test_separate_grains_do_not_stall_the_iterations():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 2)
    parts, materials = (
        [Part("", "foam", label=0), Part("", "metal", label=1)],
        [Material("foam", 0.04), Material("metal", 400)],
    )
    problem = case(parts, ends(48), materials, labels=Labels(cells=noise > np.quantile(noise, 0.9), spacing=1))
    result = solved(problem)
    assert result.report.parameters["iterations"] < 80
    assert result.boundaries["low"].flow == pytest.approx(
        solved(replace(problem, residual=1e-11)).boundaries["low"].flow
    )


@pytest.mark.parametrize("time", [None, Time(0.01, "steady", every=0.01), Time(1e3, 35, every=1e3, tolerance=1)])
def test_every_team_gives_equal_bits(time):
    problem = chip(time=time, sources=[Source(part="die", power=Table(time=(0, 0.005), values=(40, 90)))])
    teams = [{"devices": "cpu,interpreter,cpu", "shares": (3, 1, 5)}, {"devices": "cpu", "wait_for_compiler": True}]
    teams += [{"devices": "cuda:0"} for device in inspan.devices() if device.name == "cuda:0" and device.usable]
    wanted = solve(problem, devices="interpreter")
    for team in teams:
        assert solve(problem, **team).temperature.tobytes() == wanted.temperature.tobytes()


def test_objects_files_and_the_command_agree():
    path = EXAMPLES / "iso10211_case2.toml"
    assert solve(pickle.loads(pickle.dumps(read_case(path)))).probes == report(f"heat {path}")["probes"]


def test_refining_reports_both_answers():
    result = solved(replace(read_case(EXAMPLES / "nafems_t4.toml"), grid=Grid(cells=(15, 25))), refine=True)
    assert result.temperature.shape == (50, 30)
    assert abs(result.probes["E"] - 18.2538) < abs(result.coarser.probes["E"] - 18.2538) / 2
    assert "by refining" in repr(result)


def test_progress_can_stop_a_case():
    def stop(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(chip(), progress=stop)


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (bar(sources=[Source(power=1)]), "no way to leave"),
        (bar(Boundary(h=0, ambient=0)), "no way to leave"),
        (case([Part("a", "steel", (0, 1)), Part("b", "steel", (2, 3))], ends(1)), "no way to leave 'b'"),
        (case([Part("a", "steel", (0, 1)), Part("b", "steel", (0, 1))], ends(1)), "nothing is left of the part 'a'"),
        (bar(Boundary("mid", x=0.05, temperature=0)), "'mid' has no surface"),
        (bar(Boundary(h=5)), "ambient goes with h"),
        (bar(Boundary(temperature=5, flux=1)), "needs a temperature, or else"),
        (bar(Boundary(emissivity=1.5, ambient=0)), "from 0 to 1"),
        (bar(Boundary(emissivity=1, ambient=-300)), "above absolute zero"),
        (bar(Boundary(temperature="20 C")), "nor a formula"),
        (bar(Boundary(temperature="2,5")), "decimals with a point"),
        (bar(Boundary(temperature="T")), "but not on T"),
        (bar(*ends(0.1), materials=[Material("steel", "50 - T")]), "k is .* at T = "),
        (bar(*ends(0.1), probes=[Probe("far", 0.2)]), "not in a solid"),
        (bar(*ends(0.1), grid=Grid(cells=1e14)), "of memory"),
        (bar(*ends(0.1), temperature_unit=None), "must say temperature_unit"),
        (bar(*ends(0.1), depth="deep"), "depth cannot be 'deep'"),
        (bar(materials=[Material("steel", 1)], time=Time(1, 0)), "density is missing"),
        (chip(time=Time(1, 35)), "the trace has 6 lines"),
        (chip(contacts=[Contact(("die", "sink"), 1)]), "do not touch"),
    ],
)
def test_mistakes_are_named(problem, words):
    with pytest.raises(inspan.InputError, match=words):
        solve(problem)


def test_a_case_that_cannot_balance_is_an_error():
    with pytest.raises(inspan.Error, match="has not converged"):
        solve(bar(Boundary(x=0, flux=-1e4), Boundary(x=0.1, emissivity=1, ambient=20)))
