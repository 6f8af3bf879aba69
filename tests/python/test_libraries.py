"""The arrays of PyTorch, CuPy and JAX. Each case skips without its library or its GPU."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, random_field
from kernels import diffuse, in_new_process, same

import inspan

pytestmark = pytest.mark.filterwarnings("default")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@cache
def has_gpu():
    return any(device.name == "cuda:0" and device.usable for device in inspan.devices())


def on_gpu(name):
    if not has_gpu():
        pytest.skip("no usable cuda:0")
    return pytest.importorskip(name)


@pytest.fixture(params=["torch on the CPU", "jax on the CPU", "torch", "cupy", "jax.numpy"])
def convert(request):
    """To the library, and back."""
    if request.param == "torch on the CPU":
        return pytest.importorskip("torch").tensor, np.asarray
    if request.param == "jax on the CPU":
        jax = pytest.importorskip("jax")
        return lambda u: jax.device_put(u, jax.devices("cpu")[0]), np.asarray
    library = on_gpu(request.param)
    if request.param == "torch":
        return lambda u: library.tensor(u, device="cuda"), lambda u: u.cpu().numpy()
    return library.asarray, library.asnumpy if request.param == "cupy" else np.asarray


@pytest.mark.parametrize("shape", [(64, 128), (37, 51)])
@pytest.mark.parametrize(
    "job", [lambda u: inspan.iterate(diffuse, u, steps=29), lambda u: inspan.heat(u, 29), inspan.denoise]
)
def test_the_result_is_of_the_inputs_library_and_device(convert, shape, job):
    to, back = convert
    u = random_field(*shape)
    for given, plain in ((to(u), u), (to(u).T, u.T)):
        result = job(given)
        assert (type(result), result.device) == (type(given), given.device)
        assert same(back(result), job(plain))
        assert same(back(given), plain)


def test_out_is_written_where_it_is(convert):
    to, back = convert
    u = random_field(33, 33)
    given = to(u)
    if "jax" in type(given).__module__:
        with pytest.raises(inspan.InputError, match="can be written"):
            inspan.heat(given, out=given)
        return
    for out in (to(0 * u), to(0 * u).T, given):
        assert inspan.heat(given, out=out) is out
        assert same(back(out), inspan.heat(u))


def test_a_job_waits_for_the_callers_stream_and_nothing_visits_the_host():
    torch = on_gpu("torch")
    line = inspan.stencil(lambda u, k: u + k(1))
    inspan.iterate(line, torch.zeros(1001, device="cuda"), torch.zeros(1001, device="cuda"))
    with torch.cuda.stream(torch.cuda.Stream()):
        u, k = torch.zeros(1001, device="cuda"), torch.zeros(1001, device="cuda")
        torch.cuda._sleep(500_000_000)
        u += 1
        k += 2
        assert (inspan.iterate(line, u, k) == 3).all()
    spot = torch.zeros(512, 512, device="cuda")
    spot[256, 256] = 1
    _, report = inspan.heat(spot, 200, trace="trace.json", return_report=True)
    assert report.parameters["underflow"] == "flush"
    names = {event["name"] for event in json.loads(Path("trace.json").read_bytes())["traceEvents"]}
    assert not names & {"copy in", "copy out"}


def test_a_tensor_may_be_shared_among_a_team_that_has_its_gpu():
    torch, u = on_gpu("torch"), random_field(90, 70)
    result = inspan.heat(torch.tensor(u, device="cuda"), devices="cpu,cuda:0", shares=[1, 2])
    assert same(result.cpu(), inspan.heat(u))
    with pytest.raises(inspan.InputError, match="not an NVIDIA GPU of this team"):
        inspan.heat(result, devices="cpu")
    with pytest.raises(inspan.InputError, match="float16"):
        inspan.heat(result.half())


def test_gpu_arrays_on_the_simulated_driver():
    """Its memory is the host's, so a NumPy array can pose as a GPU's."""
    code = """
        import ctypes, numpy as np, inspan
        from kernels import diffuse, same
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, (ctypes.py_object, ctypes.c_char_p)

        def moved(capsule, device_type):
            ctypes.c_int.from_address(pointer(capsule, b"dltensor") + 8).value = device_type
            return capsule

        class Posing:
            def __init__(self, source, device_type=2):
                self.source, self.device_type = source, device_type
            def __getattr__(self, name):
                return getattr(self.source, name)
            def __setitem__(self, key, values):
                raise AssertionError("a dense out needs no help")
            def __dlpack_device__(self):
                return self.device_type, 0
            def __dlpack__(self, stream=None, **_):
                assert stream == 1 or self.device_type == 1
                return moved(self.source.__dlpack__(), self.device_type)
            def __array_namespace__(self):
                return Posing
            def from_dlpack(result):
                return Posing(np.from_dlpack(Posing(result, 1)))

        for shape in (8, 16), (7, 9):
            u = np.random.default_rng(1).random(shape, np.float32)
            wanted = inspan.iterate(diffuse, u, steps=2, devices="cpu")
            print(same(inspan.iterate(diffuse, Posing(u), steps=2).source, wanted))
            inspan.iterate(diffuse, Posing(u), steps=2, out=Posing(u))
            print(same(u, wanted))
    """
    environment = {**os.environ, "LD_LIBRARY_PATH": str(COMMAND.parent / "tests/simulated_cuda")}
    assert in_new_process(code, env=environment).split() == ["True"] * 4


def test_maps_and_workloads_take_them(convert):
    there, back = convert
    x = random_field(40, 37)
    assert same(back(inspan.map(lambda x: x + x)(there(x))), x + x)
    assert same(back(inspan.matmul(there(x), there(x.T))), inspan.matmul(x, x.T))
    assert same(back(inspan.kmeans(there(x), 3).labels), inspan.kmeans(x, 3).labels)
