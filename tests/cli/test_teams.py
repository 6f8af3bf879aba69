"""The trace, and inspan bench."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import drawing, noisy, refusal, report, run


def test_the_trace_shows_each_members_work_and_share():
    done = report("heat --size 256x300 --steps 200 --devices cpu,cpu --shares 1,3 --trace trace.json")
    events = json.loads(Path("trace.json").read_text(encoding="utf-8"))["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert names == {0: "team", 1: "cpu", 2: "cpu (2)"}
    assert [event["args"] for event in events if event["ph"] == "C"] == [{"cpu": 0.25, "cpu (2)": 0.75}]
    for process, device in enumerate(done["devices"], 1):
        spans = [event for event in events if event["ph"] == "X" and event["pid"] == process]
        computing = sum(span["args"]["busy_us"] for span in spans if span["name"] == "compute")
        assert computing == pytest.approx(1e6 * device["compute_seconds"], rel=0.01)
        copied = [span["args"]["bytes"] for span in spans if span["name"].startswith("copy")]
        assert copied
        assert all(size > 0 and size % (300 * 4) == 0 for size in copied)


def test_denoising_has_a_trace_too():
    np.save("in.npy", noisy(drawing()))
    run("denoise in.npy -o out.npy --trace trace.json")
    assert "compute" in {event["name"] for event in json.loads(Path("trace.json").read_bytes())["traceEvents"]}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--trace in.npy", "the trace would replace an input"),
        ("--trace out.npy", "the trace would replace an output"),
        ("--trace a.json --report a.json", "the trace would replace an output"),
        ("--trace missing/trace.json", "missing/trace.json"),
        ("--trace a.json --explain", "excludes"),
    ],
)
def test_a_trace_that_cannot_be_written_is_refused_first(flags, words):
    np.save("in.npy", np.ones((8, 8), np.float32))
    assert words in refusal(f"heat --init in.npy -o out.npy {flags}")


def test_bench_times_each_member_and_then_the_team():
    rows = json.loads(run("bench --devices cpu,interpreter --size 200x300 --seconds 0.02 --json"))
    teams = ["cpu", "interpreter", "cpu,interpreter"]
    assert [(row["job"], row["team"]) for row in rows] == [(job, team) for job in ("heat", "denoise") for team in teams]
    for row in rows:
        assert row["cell_updates"] == 200 * 300 * row["parameters"]["steps"]
        assert row["gcells_per_s"] == pytest.approx(1e-9 * row["cell_updates"] / row["seconds"])
        assert sum(device["share"] for device in row["devices"]) == pytest.approx(1)
        assert set(row["joules"]) <= {"cpu"}


def test_bench_compares_only_a_team_with_its_best_member():
    assert "best member" not in run("bench --devices interpreter --size 64x64 --seconds 0.01")
    assert run("bench --devices interpreter,interpreter --size 64x64 --seconds 0.01").count("its best member") == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--devices abacus", "abacus"), ("--size 100", "--size"), ("--seconds 0", "--seconds"), ("--steps 3", "--steps")],
)
def test_bench_refuses_bad_flags(flags, words):
    assert words in refusal(f"bench {flags}")
