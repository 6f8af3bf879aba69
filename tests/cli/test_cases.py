"""Case files, their tables and their outputs."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from command import ROOT, pixels, refusal, report, run

CASE = """version = 1
temperature_unit = "C"
grid = { cells = [12, 9, 8] }

[time]
end = 60
initial = 20
every = 20

[[materials]]
name = "steel"
k = 50
density = 8000
heat_capacity = 500

[[parts]]
name = "block"
material = "steel"
x = [0, 0.04]
y = [0, 0.03]
z = [0, 0.01]

[[parts]]
material = "void"
x = [0.02, 0.04]
y = [0.02, 0.03]

[[sources]]
name = "heater"
x = [0, 0.01]
power = { file = "tables/power.csv" }

[[boundaries]]
name = "air"
h = 100
ambient = 20

[[probes]]
name = '=corner, "hot" <é>'
at = [0, 0, 0]
"""
TABLE = "time,watts\n0,0\n12.5,1000\n30,20.25\n"


def write(case=CASE, table=TABLE):
    Path("cases/tables").mkdir(parents=True, exist_ok=True)
    for name, text in (("case.toml", case), ("tables/power.csv", table)):
        Path("cases", name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return "heat cases/case.toml"


def read_vtk(path):
    reader = pytest.importorskip("vtkmodules.vtkIOXML").vtkXMLRectilinearGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def test_the_summary_and_the_report():
    found = report(write())
    assert found["sources"]["heater"]["flow"] == pytest.approx(20.25)
    assert found["energy"]["generated"] == pytest.approx(6250 + 17.5 * 1020.25 / 2 + 30 * 20.25)
    assert abs(found["energy"]["imbalance"]) < 1e-9
    assert found["parts"]["block"]["volume"] == pytest.approx(1e-5)
    assert found["boundaries"]["air"]["area"] == pytest.approx(34e-4)
    summary = run(write())
    for name, value in found["probes"].items():
        assert f"{name}: {value:.2f} C" in summary


def test_the_outputs_agree_and_vtk_reads_them():
    found = report(f"{write()} -o a.npy -o a.vtr -o 'b&c.pvd' -o a.csv")
    field = np.load("a.npy")
    assert (field.shape, field.dtype) == ((8, 9, 12), np.float64)
    with Path("a.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["time"]) for row in rows] == [0, 20, 40, 60]
    assert {name: float(rows[-1][f"probe {name}"]) for name in found["probes"]} == found["probes"]
    series = {float(one.get("timestep")): one.get("file") for one in ElementTree.parse("b&c.pvd").iter("DataSet")}
    assert np.nanmax(read_vtk(series[0]).GetCellData().GetScalars()) == 20
    for grid in map(read_vtk, ("a.vtr", series[60])):
        np.testing.assert_array_equal(grid.GetCellData().GetScalars(), field.ravel())
        assert np.asarray(grid.GetYCoordinates()).tolist() == found["edges"][1]
        assert [grid.IsCellVisible(i) for i in range(field.size)] == np.isfinite(field).ravel().tolist()


@pytest.mark.parametrize("name", ["nafems_t2", "nafems_t4"])
def test_fewer_axes_have_the_same_outputs(name):
    run(f"heat {ROOT}/examples/heat/{name}.toml -o a.npy -o a.vtr -o a.png")
    assert pixels("a.png").std() > 20
    grid = read_vtk("a.vtr")
    assert grid.GetNumberOfCells() == np.load("a.npy").size
    np.testing.assert_array_equal(grid.GetCellData().GetScalars(), np.load("a.npy").ravel())


def test_the_heat_map_is_hot_by_the_heater_and_blank_in_the_void():
    run(f"{write()} -o a.png --slice z=0.005")
    brightness = pixels("a.png").sum(2)
    assert brightness[600, 800] < brightness[600, 400] < brightness[600, 40] < brightness[40, 800] == 3 * 255


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffPower of the heater;\r\n;\r\nZeit (s);Leistung\r\n0;0\r\n12,5;1000\r\n;\r\n30;20,25\r\n;\r\n",
        "time in s\tpower in W\r0\t0\r12,5\t1E+03\r30\t20,25\r",
        '"t","P"\n"0","0"\n"12,5","1000"\n"30","20,25"',
        "# typed\n 0   0\n 12.5\t +1000\n\n 30  20.25\n",
        "Power,Time (s),Remark\n0,0\n1000,12.5,at its peak\n20.25,30,\n",
        ",t,P,\n,0, 0,\n,12.5, 1000,\n,30, 20.25,\n",
        "Wärme in °C\n0,0\n12.5,1000\n30,20.25\n".encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it(table):
    assert report(write(table=table))["probes"] == report(write())["probes"]


def test_a_case_as_windows_saves_it():
    case = CASE.replace('"tables/power.csv"', r"'tables\power.csv', column = 'Watts'").replace('"C"', '"°C"')
    case = case.replace("[[parts]]", "[[Parts]]").replace('material = "steel"', 'Material = "Steel"')
    assert report(write("\ufeff" + case.replace("\n", "\r\n")))["probes"] == report(write())["probes"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("0\t0\n10\t1,000\n", "power.csv:2: a comma here may mark decimals or thousands"),
        ("0;0,5\n10;1.000\n", "decimals or thousands"),
        ("0,1O\n5,3\n", "power.csv:1: '1O' is not a number"),
        ("0,1\n5,\n6,2\n", "power.csv:2: this row has 1 numbers"),
        ("0,1\n#DIV/0!,2\n", "power.csv:2: '#DIV/0!' is not a number"),
        ("5,1\n3,2\n", "must rise"),
        ("t,a,b\n0,1,2\n", "name one with column"),
        (TABLE.encode("utf-16"), "save it as UTF-8"),
        ("time,power\n", "no row of numbers"),
    ],
)
def test_a_bad_table_is_named(table, words):
    assert words in refusal(write(table=table))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("density", "densty", "case.toml:13: there is no key 'densty' in materials; did you mean 'density'?"),
        ('material = "steel"', 'material = "stel"', "case.toml:18: there is no material 'stel'; did you mean 'steel'?"),
        ("[[probes]]", "[[probe]]", "did you mean 'probes'?"),
        ("[[probes]]", "[probes]", "written [[probes]]"),
        ("h = 100", "h = -1", "case.toml:35: h is -1"),
        ("end = 60", 'end = "1 min"', "case.toml:6: end must be a number"),
        ("k = 50", "k = 50,5", "case.toml:12: this is not TOML"),
        ("version = 1", "version = 2", "only case files of version = 1"),
        ("version = 1", "", "starts with version = 1"),
        ('temperature_unit = "C"', "", "must say temperature_unit"),
        ("[12, 9, 8]", "[1e5, 1e5, 1e5]", "of memory"),
    ],
)
def test_a_mistake_has_its_file_and_line(old, new, words):
    assert words in refusal(write(CASE.replace(old, new)) + " -o a.npy")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--steps 5", "for a bare grid"),
        ("-o a.txt", "outputs end in"),
        ("-o cases/tables/power.csv", "the case reads it"),
        ("--report cases/case.toml", "would replace an input"),
        ("-o a.png --slice z=1", "not in the solid"),
        ("-o missing/a.npy", "missing"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, words):
    assert words in refusal(f"{write()} {flags}")


def test_a_plan_writes_nothing():
    assert report(f"{write()} --explain --refine -o a.npy")["files"][0]["shape"] == [16, 18, 24]
    assert not Path("a.npy").exists()


def test_labels_take_their_spacing_from_the_file():
    labels = np.ones((6, 5, 4), np.uint8)
    labels[3:] = 2
    metadata = {"axes": "ZYX", "spacing": 50, "unit": "um"}
    tifffile.imwrite("ct.tif", labels, imagej=True, resolution=(0.1, 0.05), metadata=metadata)
    Path("ct.toml").write_text("""
        version = 1
        temperature_unit = "K"
        labels.file = "ct.tif"
        materials = [{ name = "a", k = 1 }, { name = "b", k = 3 }]
        parts = [{ material = "a", label = 1 }, { material = "b", label = [2, 255] }]
        boundaries = [{ name = "hot", z = 0, temperature = 301 }, { sides = "z+", temperature = 300 }]
    """)
    assert report("heat ct.toml")["boundaries"]["hot"]["flow"] == pytest.approx(1.5 * 40e-6 * 100e-6 / 300e-6)
