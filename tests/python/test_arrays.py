"""How arrays go in and come out."""

import pickle
import tracemalloc

import numpy as np
import pytest
from command import random_field
from kernels import diffuse, in_new_process, same

import inspan

JOBS = {
    "iterate": lambda u, **options: inspan.iterate(diffuse, u, steps=5, **options),
    "read-only field": lambda u, **options: inspan.iterate(ADD, np.zeros(u.shape, np.float32), u, **options),
    "heat": lambda u, **options: inspan.heat(u, 5, **options),
    "denoise": inspan.denoise,
}
ADD = inspan.stencil(lambda total, u: total + u(1, -1))
each_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def mapped(u):
    np.save("mapped.npy", u)
    return np.load("mapped.npy", mmap_mode="r")


def misaligned(u):
    result = np.empty(u.nbytes + 1, np.uint8)[1:].view(u.dtype).reshape(u.shape)
    result[...] = u
    return result


LAYOUTS = {
    "transposed": np.transpose,
    "sliced": lambda u: u[3::2, 1:-4],
    "reversed": lambda u: u[::-1, ::-1],
    "byte-swapped": lambda u: u.astype(u.dtype.newbyteorder()),
    "read-only": lambda u: np.frombuffer(u.tobytes(), u.dtype).reshape(u.shape),
    "broadcast": lambda u: np.broadcast_to(u[0], u.shape),
    "memory-mapped": mapped,
    "misaligned": misaligned,
}


@each_job
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_result_of_its_copy_and_is_unchanged(job, layout):
    u = layout(random_field(40, 50))
    before = u.tobytes()
    assert same(job(u), job(np.array(u, np.float32, order="C")))
    assert u.tobytes() == before


@each_job
@pytest.mark.parametrize("make_out", [np.empty_like, np.asfortranarray, lambda u: u, lambda u: u[::-1]])
def test_out_gets_the_result_even_if_it_overlaps_the_input(job, make_out):
    u = random_field(40, 50)
    wanted, out = job(u), make_out(u)
    assert job(u, out=out) is out
    assert same(out, wanted)


@each_job
@pytest.mark.parametrize(
    ("out", "words"),
    [
        (np.zeros((4, 5)), "float64"),
        (np.zeros((5, 4), np.float32), r"\(5, 4\)"),
        (LAYOUTS["read-only"](random_field(4, 5)), "read-only"),
    ],
)
def test_an_unfit_out_is_refused(job, out, words):
    with pytest.raises(inspan.InputError, match=words):
        job(random_field(4, 5), out=out)


def test_one_array_may_be_several_arguments_and_outs_may_change_places():
    kernel = inspan.stencil(lambda a, b: (a + b(1), a - b))
    a, b = np.arange(5.0), np.arange(5.0) ** 2
    assert same(inspan.iterate(kernel, a, a, steps=3), inspan.iterate(kernel, a, a.copy(), steps=3))
    wanted = inspan.iterate(kernel, a, b, steps=3)
    inspan.iterate(kernel, a, b, steps=3, out=(b, a))
    assert same((b, a), wanted)


def test_a_job_works_in_the_callers_own_memory():
    u, k, seen = np.zeros((500, 500), np.float32), np.ones((500, 500), np.float32), []

    def look(step, copy):
        seen.append(u[0, 0])
        k[...] = 10

    inspan.iterate(ADD, u, k, steps=2, out=u, snapshot_every=1, snapshot=look)
    assert seen == [1, 11]


def test_narrow_integers_round_once_and_saturate():
    u = np.array([0, 100, 250], np.uint8)
    assert same(inspan.iterate(inspan.stencil(lambda u: u + 0.3), u, steps=32), np.array([10, 110, 255], np.uint8))
    assert inspan.heat(u).dtype == np.float32
    assert inspan.heat(u.astype(np.int32)).dtype == np.float64
    assert inspan.heat(u, precision=64).dtype == np.float64


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_an_empty_array_gives_an_empty_one(dtype):
    assert same(inspan.iterate(diffuse, np.zeros((0, 5), dtype), steps=3), np.zeros((0, 5), dtype))


@pytest.mark.parametrize("devices", ["cpu", "cpu,interpreter"])
def test_an_array_of_inspans_goes_on_from_call_to_call(devices):
    u, team = random_field(60, 70), inspan.Team(devices, balance="equal")
    array = inspan.Array(u)
    for _ in range(3):
        assert inspan.iterate(diffuse, array, steps=7, team=team) is array
    early = np.asarray(array)
    array[0, 0] = 5
    inspan.iterate(diffuse, array, team=team)
    assert same(early, inspan.iterate(diffuse, u, steps=21))
    early[0, 0] = 5
    assert same(pickle.loads(pickle.dumps(array)), inspan.iterate(diffuse, early))


@pytest.mark.parametrize("start", [0, 20])
def test_heat_decides_alike_on_the_devices_and_on_the_host(start):
    u = np.full((200, 200), start, np.float32)
    u[100, 100] = 50
    options = {"devices": "cpu,interpreter", "shares": [1, 1], "return_report": True}
    array, _ = inspan.iterate(inspan.stencil(lambda u: 2 * u), inspan.Array(u), **options)
    _, report = inspan.heat(array, 80, **options)
    assert report.parameters["underflow"] == ("keep" if start else "flush")
    assert same(array, inspan.heat(2 * u, 80))


def test_heat_finds_a_bad_cell_on_the_devices():
    array = inspan.iterate(
        inspan.stencil(lambda u: 1 / u), inspan.Array(np.arange(-5.0, 5)), devices="cpu,cpu", balance="equal"
    )
    with pytest.raises(inspan.InputError, match=r"cell \(5\) is inf"):
        inspan.heat(array)


@pytest.mark.parametrize("job", [JOBS["iterate"], JOBS["heat"]])
def test_rows_stream_from_a_file_to_a_file(job):
    u = random_field(3000, 1000)
    source, out = mapped(u), np.lib.format.open_memmap("out.npy", "w+", u.dtype, u.shape)
    fractions = []
    tracemalloc.start()
    result, report = job(
        inspan.Array.from_rows(source), out=out, memory="6M", return_report=True, progress=fractions.append
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is out
    assert report.passes > 0
    assert fractions[-1].fraction == 1
    assert peak < u.nbytes / 2
    assert same(out, job(u))


def test_an_error_in_a_source_of_rows_reaches_the_caller():
    class Broken:
        shape, dtype = (50, 50), np.float32

        def __getitem__(self, rows):
            raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        inspan.iterate(diffuse, inspan.Array.from_rows(Broken()))


def test_results_are_freed():
    code = """
        import resource, numpy as np, inspan
        from kernels import diffuse
        u = np.ones((500, 500), np.float32)
        def peak(calls):
            for _ in range(calls):
                inspan.iterate(diffuse, u), inspan.heat(u, 1), inspan.denoise(u)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        first = peak(20)
        print(peak(300) - first)
    """
    assert int(in_new_process(code)) < 100_000  # KiB. A leak would take 300,000 or more.
