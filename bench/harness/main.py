"""The command line of bench/run."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from .cases import load_cases
from .chart import chart
from .install import install
from .measure import Measurement
from .peers import OPENCL_DEVICE, PEERS
from .results import Results
from .runner import ROOT, Runner, build_runner
from .table import report, summary


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Times Inspan beside its peers, and checks they agree."
    )
    add = parser.add_argument
    add("--devices", default="cpu", metavar="LIST", help="Inspan's team (default: cpu); a GPU picks the GPU cases")
    add("--cases", default="", metavar="REGEX", help="only cases whose GROUP:MEMBER:SHAPE:PRECISION:RULE matches")
    add("--peers", metavar="LIST", help=f"none, or some of {','.join(PEERS)} (default: those for the device)")
    add("--install", action="store_true", help="first install the peers under build/peers")
    add("--runner", type=Path, metavar="FILE", help="a built inspan_bench (default: build one in build/bench)")
    add("--tune", action="store_true", help="let Inspan search for its schedules")
    add("--check", action="store_true", help="only check that the results agree")
    add("--json", type=Path, default=ROOT / "build/bench.json", metavar="FILE", help="where to save the results")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the large cases")
    add("--show", type=Path, metavar="FILE.json", help="print and draw saved results, and run nothing")
    return parser


def choose_peers(wanted: str | None, kind: str) -> list[str]:
    if wanted is None:
        return [name for name, peer in PEERS.items() if peer.device == kind]
    names = [] if wanted == "none" else list(dict.fromkeys(wanted.split(",")))
    if unknown := [name for name in names if name not in PEERS]:
        raise LookupError(f"unknown peer '{unknown[0]}': use none, or some of {','.join(PEERS)}")
    return names


def measure(options: argparse.Namespace) -> Results:
    runner = Runner((options.runner or build_runner()).resolve(), options.devices, ("--tune",) * options.tune)
    device = runner.device()
    kind, _, os.environ[OPENCL_DEVICE] = device["name"].partition(":")
    gpu = kind == "cuda" or (kind == "opencl" and "own cores" not in device["problem"])
    peers = choose_peers(options.peers, kind if kind in ("cuda", "opencl") else "cpu")
    cases = {case: group for case, group in load_cases(gpu).items() if re.search(options.cases, f"{group}:{case}")}
    if not cases:
        raise LookupError(f"no case matches '{options.cases}': see bench/cases.txt")
    if options.install:
        install(peers)
    groups = {str(case): group for case, group in cases.items()}
    results = Results(device["description"], shlex.join(["bench/run", *sys.argv[1:]]), peers, groups)
    options.json.parent.mkdir(parents=True, exist_ok=True)
    Measurement(runner, gpu, device["memory_bytes"], results, options.json).run(list(cases), timing=not options.check)
    return results


def main() -> int:
    """Returns 1 if anything failed or disagreed, and 2 for bad usage."""
    options = parser().parse_args()
    try:
        results = Results.load(options.show) if options.show else measure(options)
        print(report(results) if results.timings else summary(results))
        if options.chart:
            options.chart.write_text(chart(results))
    except (LookupError, OSError, ValueError, re.error, subprocess.CalledProcessError) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 2
    return 1 if results.problems() else 0
