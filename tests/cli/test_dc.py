from pathlib import Path

import numpy as np
import pytest
from command import DATA, refusal, report, run

DIVIDER = "A divider\nV1 top 0 10\nR1 top Mid 1k\nR2 Mid 0 3000\nI1 Mid 0 2m\n.op\n.end\n"


def volts_in(path):
    return {name: float(value) for name, value in map(str.split, Path(path).read_text(encoding="utf-8").splitlines())}


def solved(text, flags=""):
    Path("in.spice").write_bytes(text.encode())
    run(f"dc in.spice -o out.txt {flags}")
    return volts_in("out.txt")


@pytest.mark.parametrize(
    "text",
    [
        DIVIDER,
        DIVIDER.replace("\n", "\r\n"),
        DIVIDER.replace("\n", "\r").replace(" ", "\t"),
        "\ufeff" + DIVIDER.partition("\n")[2],
        DIVIDER + "R9 top Mid 1\n",
        "Resistors in series 2\n\nv1 top GND dc 1E1V ac 1 ; supply\n* the upper one\n"
        "r1 TOP\n\n* between\n+ Mid\n+0.001MEG $ ohms\n"
        "R2 MID 0 r=3kOhm\nC1 mid 0 1u\ni1 0 mid -2000\u00b5A PULSE(0 1 0)\n.control\nop\n.endc\n",
    ],
)
def test_a_netlist_as_people_write_it(text):
    assert solved(text) == {"top": 10, "Mid": pytest.approx(6)}


def test_a_random_circuit_obeys_kirchhoff_with_equal_bits_on_a_team():
    random, n = np.random.default_rng(0), 300
    links = [(i, random.integers(i)) for i in range(1, n)] + list(random.integers(n, size=(200, 2)))
    lines, matrix, load = ["* random"], np.zeros((n + 9, n + 9)), np.zeros(n + 9)
    for number, (a, b) in enumerate(links):
        ohms, amperes = 10 ** random.uniform(-2, 3), random.normal() / 100
        lines += [f"r{number} {a} {b} {ohms}", f"i{number} {a} {b} {amperes}"]
        np.add.at(matrix, ([a, b, a, b], [a, b, b, a]), np.array([1, 1, -1, -1]) / ohms)
        np.add.at(load, [a, b], [-amperes, amperes])
    for row, (a, b) in enumerate(zip(range(10, 280, 30), [40, 0, 40, *range(201, 207)], strict=True), n):
        load[row] = random.normal() if a != 250 else 0
        lines.append(f"v{row} {a} {b} {load[row]}" if a != 250 else f"l{row} {a} {b} 1n")
        matrix[row, [a, b]] = matrix[[a, b], row] = 1, -1
    found = solved("\n".join(lines))
    np.testing.assert_allclose(
        [found[str(i)] for i in range(1, n)], np.linalg.solve(matrix[1:, 1:], load[1:])[: n - 1], atol=1e-6
    )
    assert solved("\n".join(lines), "--devices interpreter,cpu --shares 1,2") == found


def test_a_long_chain_takes_no_iterations():
    Path("in.spice").write_text("chain\nv1 50000 0 5\n" + "".join(f"r{i} {i} {i + 1} 1\n" for i in range(50000)))
    assert report("dc in.spice -o out.txt")["parameters"]["iterations"] == 0
    assert volts_in("out.txt")["20000"] == pytest.approx(2)


def test_ibms_power_grid():
    if not (DATA / "powergrid").is_dir():
        pytest.skip("no public test data")
    run(f"dc {DATA}/powergrid/ibmpg1.spice -o out.txt")
    wanted = volts_in(DATA / "powergrid/ibmpg1.solution")
    assert volts_in("out.txt") | {"G": 0} == pytest.approx(wanted, abs=2e-5)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("R3 lost Also 1\nI2 lost Mid 1", "node lost floats"),
        ("C1 Mid open 1p", "node open floats"),
        ("V2 0 TOP -9", "conflict at node top: V2 holds it 9 V above node 0, and others 10 V"),
        ("R3 top 0 0", "conflict at node top"),
        ("R3 top 0 4k7", "in.spice:6: R3 has the value '4k7'"),
        ("R3 top 0 1,5", "'1,5'"),
        ("R3 top 0 -1", "negative"),
        ("R3 top 0 1 m=2", "'m' after its value"),
        ("R3 top 0", "needs two nodes and a value"),
        ("D1 top 0 diode", "D1 is not supported"),
        (".include more.spice", ".include is not supported"),
    ],
)
def test_what_has_no_answer_is_named(line, words):
    Path("in.spice").write_text(DIVIDER.replace(".op", line))
    assert words in refusal("dc in.spice -o out.txt")


def test_the_netlist_is_never_replaced():
    Path("in.spice").write_text(DIVIDER)
    assert "in.spice" in refusal("dc in.spice -o in.spice")
