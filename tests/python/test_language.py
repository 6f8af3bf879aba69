"""Kernels in Python, against NumPy."""

import math
import pickle
import traceback
import types

import numpy as np
import pytest
from command import random_field
from kernels import diffuse, in_new_process, plain_diffusion, same

import inspan


def apply(function, *arrays, **options):
    return inspan.iterate(inspan.stencil(function), *arrays, **options)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_heat_agrees_with_a_plain_loop(dtype):
    u = random_field(37, 53, dtype=dtype)
    result = inspan.iterate(diffuse, u, r=0.15, steps=20)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, plain_diffusion(u, 20, 0.15), rtol=20 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("boundary", "padding"),
    [
        ("clamp", {"mode": "edge"}),
        ("mirror", {"mode": "reflect"}),
        ("periodic", {"mode": "wrap"}),
        (7, {"constant_values": 7}),
        (((1, 2), (3, 4)), {"constant_values": ((1, 2), (3, 4))}),
        ({"u": "periodic"}, {"mode": "wrap"}),
    ],
)
def test_boundaries_are_numpys_padding(boundary, padding):
    u = random_field(6, 7)
    result = inspan.iterate(inspan.stencil(lambda u: u(-2, 1) + u(1, -2), boundary=boundary), u)
    padded = np.pad(u, 2, **padding)
    assert same(result, padded[:-4, 3:-1] + padded[3:-1, :-4])


def test_a_fixed_rim_keeps_its_values():
    result = inspan.iterate(inspan.stencil(lambda u: u + 1, boundary=(inspan.fixed(2), "fixed")), np.zeros((7, 5)))
    assert same(result, np.pad(np.ones((3, 3)), ((2, 2), (1, 1))))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: 7 // b - 7 % b + a // -3,
        lambda a, b: a**3 - abs(b) + (-a << 2) + (b >> 1) + (a & b | ~a ^ 5),
        lambda a, b: np.where((a > b) & ~(a == 2) | (b <= -3), np.minimum(a, b), np.int32(3) * a),
    ],
)
def test_integer_operators_mean_what_they_do_in_numpy(formula):
    a, b = np.meshgrid(np.arange(-9, 10, dtype=np.int32), np.array([-4, -3, -1, 1, 2, 5], np.int32))
    assert same(apply(formula, a, b), formula(a, b))


@pytest.mark.parametrize(
    "formula",
    [
        lambda u, n: n / 4 + 1 / (n + 1),
        lambda u, n: u**2 + u**-1 + u**0.5 + u**1.7 + 2**u + u**n + u**0,
        lambda u, n: u // 0.3 + -u % 0.3,
        lambda u, n: np.exp(-u) + np.sqrt(u) * np.float64(2) + np.clip(np.tanh(u), 0.1, 0.5) + np.log(u),
    ],
)
def test_floating_operators_and_functions_agree_with_numpy(formula):
    u, n = np.linspace(0.11, 3.11, 7), np.arange(7)
    np.testing.assert_allclose(apply(formula, u, n), formula(u, n), rtol=1e-13)


def test_a_number_never_widens_a_float32_or_makes_a_new_kernel(capsys):
    kernel = inspan.stencil(lambda u, r: print((u * r * np.float64(2)).dtype) or u * r)
    for r in (0.1, 0.7, np.float64(0.3), np.array(0.4)):
        assert same(inspan.iterate(kernel, np.ones(3, np.float32), r), np.full(3, r, np.float32))
    assert capsys.readouterr().out == "float32\n"
    assert same(inspan.iterate(kernel, np.ones(3, np.float32), 3), np.full(3, 3, np.float32))


RATE = 1


def rated(u):
    return RATE * u


def test_a_kernel_follows_what_it_takes_from_outside(monkeypatch):
    near, weights, module = 1, [1], types.ModuleType("settings")
    module.value = 1
    phases = (lambda u: near * u, lambda u: rated(u), lambda u: weights[0] * u, lambda u: module.value * u)
    kernels = [inspan.stencil(phase) for phase in phases]
    assert [inspan.iterate(kernel, [1.0])[0] for kernel in kernels] == [1, 1, 1, 1]
    near, weights[0], module.value = 2, 4, 5
    monkeypatch.setitem(globals(), "RATE", 3)
    assert [inspan.iterate(kernel, [1.0])[0] for kernel in kernels] == [2, 3, 4, 5]


def test_annotations_give_integer_params_and_other_scales():
    def kernel(u, fine: inspan.Fine, coarse: "inspan.Coarse", *, bits: int):
        return u + fine(1) + coarse + (inspan.index(0) >> bits)

    fine, coarse = np.arange(12.0), np.array([100.0, 200, 300])
    assert same(apply(kernel, np.zeros(6), fine, coarse, bits=1), fine[1::2] + coarse.repeat(2) + np.arange(6) // 2)


def test_phases_read_what_earlier_ones_wrote_and_kernels_compose():
    double = inspan.stencil(lambda x: 2 * x)
    kernel = inspan.stencil(lambda a, b: a + b, lambda a, b: (a, double(a)))
    a, b = inspan.iterate(kernel, [1.0, 2.0], [10.0, 20.0])
    assert (a.tolist(), b.tolist()) == ([11, 22], [22, 44])


def test_reductions_are_exact():
    u = random_field(300, 301)
    kernel = inspan.stencil(lambda u: (inspan.sum(u), inspan.min(u), np.max(u)))
    assert inspan.reduce(kernel, u) == (math.fsum(u.flat), u.min(), u.max())


def test_tables_sources_probes_and_snapshots_follow_the_step():
    kernel, seen = inspan.stencil(lambda k, u, rise: (k, u + rise + inspan.step())), []
    (_, u), report = inspan.iterate(
        kernel,
        np.zeros(3),
        np.zeros(3),
        inspan.Table(10 * np.arange(6)),
        steps=4,
        first_step=2,
        sources=[inspan.Source(1, np.full(6, 0.5), "u")],
        probes=[inspan.Probe((1,), "u")],
        snapshot_every=2,
        snapshot=lambda step, k, u: seen.append((step, u)),
        return_report=True,
    )
    assert u.tolist() == [154, 156, 154]
    assert report.probes == [[22.5, 56, 100.5, 156]]
    assert [(step, u[0]) for step, u in seen] == [(4, 55), (6, 154)]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda u: 1 if u > 0 else 0, "inspan.select"),
        (lambda u: max(u, 0), "inspan.max"),
        (lambda u: math.exp(u), "inspan.exp"),
        (lambda u: u[1, 0], "round brackets"),
        (lambda u: u(0.5, 0), "whole number"),
        (lambda u: sum(range(u)), "known when the kernel is recorded"),
        (lambda u: u * np.ones(3), "as an argument"),
        (lambda u: np.ones(3) * u, "as an argument"),
        (lambda u: np.arctan(u), "numpy.arctan"),
        (lambda u: np.roll(u, 1), "numpy.roll"),
    ],
)
def test_a_mistake_is_named_at_the_users_line(kernel, words):
    with pytest.raises(inspan.InputError, match=words) as caught:
        apply(kernel, np.ones((3, 3)))
    assert (__file__, kernel.__code__.co_firstlineno) in [
        (f.filename, f.lineno) for f in traceback.extract_tb(caught.tb)
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda u: inspan.iterate(lambda u: u, u), "@inspan.stencil"),
        (lambda u: diffuse(u, 0.1), "inspan.iterate"),
        (lambda u: inspan.stencil("clamp"), "boundary='clamp'"),
        (lambda u: inspan.stencil(lambda u: u, boundary="wrap"), "not 'wrap'"),
        (lambda u: inspan.iterate(inspan.stencil(lambda u: u, boundary={"v": 0}), u), "'v' is none"),
        (lambda u: inspan.iterate(inspan.stencil(lambda u: u, boundary=("clamp",)), u), "rules for 1 axes"),
        (lambda u: apply(lambda u: None, u), "not None"),
        (lambda u: apply(lambda u, k: u, u), "needs a value for k"),
        (lambda u: inspan.iterate(diffuse, u, 0.1, 3), "takes 2 arguments"),
        (lambda u: inspan.iterate(diffuse, u, "fast"), "r is 'fast'"),
        (lambda u: inspan.iterate(diffuse, 1.0), "needs an array"),
        (lambda u: inspan.iterate(diffuse, u, steps=1e3), "steps: expected a whole number"),
        (lambda u: inspan.iterate(diffuse, u, steps=-1), "-1 steps"),
        (lambda u: inspan.iterate(diffuse, u[0]), "2 axes, not 1"),
        (lambda u: inspan.iterate(diffuse, u + 1j), "complex128"),
        (lambda u: inspan.iterate(diffuse, np.ma.array(u)), "masked"),
        (lambda u: inspan.iterate(diffuse, u, probes=[(3, 0)]), "outside the grid"),
        (lambda u: inspan.iterate(diffuse, u, devices="abacus"), "abacus"),
        (lambda u: inspan.iterate(diffuse, u, balance="even"), "dynamic, static, equal"),
        (lambda u: inspan.iterate(diffuse, u, devices="cpu", team=inspan.Team()), "setting of the team"),
        (lambda u: inspan.iterate(diffuse, u, resume=True), "need checkpoint"),
        (lambda u: inspan.reduce(diffuse, u), "no inspan.sum"),
    ],
)
def test_misuse_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(np.ones((3, 3)))


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="'step'"):
        inspan.iterate(diffuse, np.ones((3, 3)), step=5)


def test_a_kernel_pickles_with_its_closure():
    weight = 0.3
    kernel = inspan.stencil(lambda u: u + weight * diffuse(u)(0, 1), boundary=(inspan.fixed(2), "mirror"))
    u = random_field(9, 9)
    code = f"import pickle, inspan; print(inspan.iterate(*pickle.loads({pickle.dumps((kernel, u))!r})).tobytes().hex())"
    assert in_new_process(code).strip() == inspan.iterate(kernel, u).tobytes().hex()


def test_hand_written_code_and_emitted_source():
    code = """void update(Grid g, const int* u, int* v, int n) {
      for (long i = g.first[0]; i < g.end[0]; ++i) v[i] = u[i] + n;
    }"""
    kernel = pickle.loads(pickle.dumps(inspan.handwritten(rank=1, updated=[np.int32], params=[np.int32], c=code)))
    assert inspan.iterate(kernel, np.zeros(3, np.int32), 2, steps=4).tolist() == [8, 8, 8]
    emitted = inspan.emit_source(diffuse, np.empty((1, 1), np.float32), multipliers=100)
    assert "max_global_work_dim" in emitted.source
    assert 0 < emitted.kernels[0].multipliers <= 100


def test_an_indexed_array_reads_as_numpy_does():
    table, rows, columns = np.arange(1.0, 13).reshape(3, 4), [2, 0], [3, -1, 1]
    result = inspan.iterate(inspan.stencil(lambda u, a: u + a), np.ones((2, 3)), inspan.Indexed(table, (rows, columns)))
    assert result.tolist() == (1 + np.pad(table, ((0, 0), (0, 1)))[np.ix_(rows, columns)]).tolist()
