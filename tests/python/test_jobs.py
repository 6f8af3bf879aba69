"""The solvers, and what all jobs share."""

import io
import json
import pickle
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tqdm
from command import COMMAND, denoised, drawing, heated, noisy, random_field, rms
from kernels import diffuse, in_new_process, same

import inspan

FOREVER = 10**12


def test_python_cpp_and_the_command_give_equal_bits():
    u = random_field(50, 70)
    assert same(inspan.heat(u, 33, boundary="periodic"), heated(u, "--steps 33 --boundary periodic"))

    @inspan.stencil(boundary="periodic")
    def gray_scott(u, v, feed, kill):
        def laplacian(f):
            return f(-1, 0) + f(1, 0) + f(0, -1) + f(0, 1) - 4 * f

        reaction = u * v * v
        return u + 0.16 * laplacian(u) - reaction + feed * (1 - u), v + 0.08 * laplacian(v) + reaction - (
            feed + kill
        ) * v

    def from_cpp(steps):
        case = f"gray-scott:40x50:float32:periodic:steps={steps}"
        subprocess.run([COMMAND.with_name("inspan_bench"), "--dump", ".", case], check=True, capture_output=True)
        return np.fromfile(case, np.float32).reshape(2, 40, 50)

    assert same(inspan.iterate(gray_scott, *from_cpp(1), 0.04, 0.05, steps=30), from_cpp(31))


@pytest.mark.parametrize("model", ["perona-malik", "brightness"])
@pytest.mark.parametrize("colour", [False, True])
def test_denoising_gives_the_commands_bits_and_helps(model, colour):
    image = noisy(drawing(colour))
    result = inspan.denoise(image, model)
    assert same(result, denoised(image, f"--model {model}"))
    assert rms(result, drawing(colour)) < 0.5 * rms(image, drawing(colour))


def test_channels_may_lie_on_any_axis_and_are_not_mixed():
    image = noisy(drawing(colour=True))
    each = np.stack([inspan.denoise(image[..., c]) for c in range(3)])
    assert same(inspan.denoise(np.moveaxis(image, -1, 0), channel_axis=0), each)
    assert same(inspan.denoise(np.moveaxis(image, -1, 1), axes="YCX"), np.moveaxis(each, 0, 1))
    assert same(inspan.denoise(image, channel_axis=None), denoised(image, "--axes zyx"))
    with pytest.raises(inspan.InputError, match="channel_axis is 3"):
        inspan.denoise(image, channel_axis=3)


def test_spacing_divides_each_difference():
    u, spacing, kappa, dt = random_field(9, 10, 11, dtype=float), (2.0, 0.5, 0.8), 30, 0.05
    result = inspan.denoise(u, spacing=spacing, kappa=kappa, dt=dt, steps=3)
    assert same(result, denoised(u, "--spacing 2,0.5,0.8 --kappa 30 --dt 0.05 --steps 3"))
    for _ in range(3):
        change = 0
        for axis, h in enumerate(spacing):
            d = np.diff(u, axis=axis) / h
            flux = d * np.exp(-((d * min(spacing) / kappa) ** 2))
            change += np.diff(flux, axis=axis, prepend=0, append=0) / h
        u = u + dt * change
    np.testing.assert_allclose(result, u, rtol=1e-12)


def test_the_unit_of_the_spacing_does_not_matter():
    u = noisy(drawing()).astype(np.float32)
    np.testing.assert_allclose(
        inspan.denoise(u, spacing=(3e-6, 1e-6)), inspan.denoise(u, spacing=(3e3, 1e3)), atol=1e-3
    )
    np.testing.assert_allclose(inspan.denoise(u, spacing=0.1), inspan.denoise(u), atol=1e-3)
    for options, words in [({"spacing": (1, 0)}, "positive"), ({"spacing": (2, 1), "dt": 0.5}, "limit 0.4")]:
        with pytest.raises(inspan.InputError, match=words):
            inspan.denoise(u, **options)


def test_files_keep_their_samples():
    image = noisy(drawing(colour=True))
    inspan.write_image(Path("picture.png"), image)
    assert same(inspan.read_image("picture.png"), image)


def test_the_report_the_plan_and_the_devices_are_readable_and_pickle():
    u = random_field(80, 80)
    _, report = inspan.heat(u, 10, devices=["cpu", "interpreter"], shares=np.array([3, 1]), return_report=True)
    report = pickle.loads(pickle.dumps(report))
    assert [(device.name, device.share) for device in report.devices] == [("cpu", 0.75), ("interpreter", 0.25)]
    assert "fourier 0.2" in str(report)
    assert "cpu          75.0% of the work" in str(report)
    for plan in (
        inspan.iterate(diffuse, u, explain=True),
        inspan.heat(u, explain=True),
        inspan.denoise(u, explain=True),
    ):
        assert plan.seconds > 0
        assert "predicted" in str(plan)
    assert str(inspan.devices()[0]).startswith("cpu ")


def test_progress_drives_a_tqdm_bar_and_a_trace_is_written():
    with tqdm.tqdm(file=io.StringIO()) as bar:
        inspan.denoise(noisy(drawing(colour=True)), progress=bar, trace="trace.json")
        assert (bar.n, bar.total, bar.postfix) == (100, 100, "cpu 100%")
    assert "compute" in {event["name"] for event in json.loads(Path("trace.json").read_bytes())["traceEvents"]}


def stop(progress):
    raise KeyError(progress.fraction)


def test_an_exception_from_progress_stops_the_job_and_it_resumes():
    u, steps = random_field(300, 300), 30_000
    options = {"steps": steps, "checkpoint": "job.ckpt", "checkpoint_every": 0.01, "resume": True}
    with pytest.raises(KeyError):
        inspan.iterate(diffuse, u, **options, progress=lambda now: Path("job.ckpt").exists() and stop(now))
    result, report = inspan.iterate(diffuse, u, **options, return_report=True)
    assert report.cell_updates < steps * u.size
    assert same(result, inspan.iterate(diffuse, u, steps=steps))
    assert not Path("job.ckpt").exists()


def test_ctrl_c_interrupts_a_job():
    code = f"""
        import os, signal, threading, numpy as np, inspan
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            inspan.heat(np.ones((500, 500)), {FOREVER})
        except KeyboardInterrupt:
            print(inspan.heat(np.ones(3)))
    """
    assert in_new_process(code) == "[1. 1. 1.]\n"


def test_two_threads_run_at_once():
    """Each waits inside its job for the other to be inside its own."""
    meeting, fields = threading.Barrier(2, timeout=60), [random_field(90, 90), random_field(70, 110)]

    def work(u):
        return inspan.iterate(diffuse, u, steps=300, snapshot_every=100, snapshot=lambda *_: meeting.wait())

    with ThreadPoolExecutor(2) as threads:
        for u, result in zip(fields, threads.map(work, fields), strict=True):
            assert same(result, inspan.iterate(diffuse, u, steps=300))


def test_python_goes_on_while_a_job_runs():
    u = np.zeros((300, 300), np.float32)
    kernel, seen = inspan.stencil(lambda u: u + 1), set()
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(inspan.iterate, kernel, u, steps=50_000, out=u, devices="interpreter")
        while not job.done():
            seen.add(float(u[0, 0]))
    # With the lock held, it would get a turn only at the few checks for signals.
    assert len(seen) > 200


def test_threads_may_share_a_team():
    team, u = inspan.Team(), random_field(100, 100)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda n: inspan.heat(u, n, team=team, progress=lambda _: None), range(40)))
    assert all(same(result, inspan.heat(u, n)) for n, result in enumerate(results))


def test_importing_starts_no_thread_and_opens_no_device():
    code = """
        import os, numpy
        threads = os.listdir("/proc/self/task")
        import inspan
        maps = open("/proc/self/maps").read()
        print(os.listdir("/proc/self/task") == threads, "libcuda" in maps or "libOpenCL" in maps)
    """
    assert in_new_process(code) == "True False\n"


def test_a_forked_child_works_or_raises():
    code = """
        import gc, multiprocessing, warnings, numpy as np, inspan
        from kernels import diffuse, same
        warnings.simplefilter("ignore")
        u, team = np.random.default_rng(1).random((700, 700)), inspan.Team("cpu,cpu", balance="equal")
        inspan.devices()
        wanted, array = inspan.iterate(diffuse, u, steps=300), inspan.iterate(diffuse, inspan.Array(u), team=team)

        def work(number):
            global array
            works = [same(inspan.iterate(diffuse, u, steps=300, **how), wanted) for how in ({}, {"team": team})]
            for attempt in (lambda: array.numpy(), lambda: inspan.Team("opencl:0"), lambda: inspan.Team("cuda:0")):
                try:
                    attempt()
                except inspan.Error as error:
                    works.append("fork" in str(error))
            array = gc.collect()
            return works

        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            print(pool.map(work, range(3), 1))
    """
    assert in_new_process(code) == f"{[[True] * 5] * 3}\n"
