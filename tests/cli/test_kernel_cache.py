"""Whatever state the cache and the compiler are in, a job gives the same bits."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from command import HANG_SECONDS, argv, run

JOB = "heat --size 200x300 --steps 50 --quiet"
# Long enough for the compiler to finish while the interpreter works.
LONG_JOB = "heat --size 512x512 --steps 10000 --devices cpu --quiet"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def result(job):
    run(f"{job} -o out.npy")
    return Path("out.npy").read_bytes()


def cached_files(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_16_processes_start_on_an_empty_cache(cache):
    processes = [subprocess.Popen(argv(f"{JOB} --devices cpu -o {n}.npy")) for n in range(16)]
    assert [process.wait(HANG_SECONDS) for process in processes] == [0] * 16
    assert {Path(f"{n}.npy").read_bytes() for n in range(16)} == {result(f"{JOB} --devices interpreter")}


def test_cache_files_that_are_cut_short_are_not_used(cache):
    expected = result(LONG_JOB)
    assert cached_files(cache)
    for path in cached_files(cache):
        os.truncate(path, path.stat().st_size // 2)
    assert result(LONG_JOB) == expected


def test_a_missing_cache_folder_is_created_for_its_owner_alone(cache):
    run(LONG_JOB)
    assert cache.stat().st_mode & 0o077 == 0


def test_a_read_only_cache_folder(cache):
    cache.mkdir(mode=0o500)
    assert result(f"{JOB} --devices cpu") == result(f"{JOB} --devices interpreter")


def test_a_cache_folder_that_not_even_root_can_create(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("INSPAN_CACHE_DIR", os.path.abspath("file/cache"))
    assert result(f"{JOB} --devices cpu") == result(f"{JOB} --devices interpreter")


def test_without_a_compiler_the_job_runs_and_devices_gives_the_cause(cache, monkeypatch):
    expected = result(f"{JOB} --devices interpreter")
    monkeypatch.setenv("INSPAN_CC", "/nonexistent")
    assert result(JOB) == expected
    assert result(f"{JOB} --devices cpu") == expected
    assert any("/nonexistent" in device["problem"] for device in json.loads(run("devices --json")))
