import json
import re

import pytest
from command import ROOT, refusal, run


def test_version():
    assert re.fullmatch(r"inspan \d+\.\d+\.\d+\n", run("--version"))


@pytest.mark.parametrize("command", ["", "devices", "bench", "heat", "denoise", "emit heat", "emit denoise"])
def test_the_manual_has_every_flag_of_the_help(command):
    flags = set(re.findall(r"--[a-z-]+", run(f"{command} --help")))
    assert len(flags) > 1
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/command-line.md").read_text()))


def test_devices_lists_the_cpu_and_a_cause_for_what_is_unusable():
    devices = {device["name"]: device for device in json.loads(run("devices --json"))}
    assert devices["cpu"]["usable"]
    assert devices["cpu"]["in_default_team"]
    assert all(device["usable"] or device["problem"] for device in devices.values())
    text = run("devices")
    assert all(name in text and device["problem"] in text for name, device in devices.items())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give a command"),
        ("cool", "cool"),
        ("heat", "--init"),
        ("heat --size 8 --init a.npy", "excludes"),
        ("heat --size 8 --kappa 3", "--kappa"),
        ("heat --size 8 --steps -1", "--steps"),
        ("heat --size 8 --steps 1.5", "'1.5'"),
        ("heat --size 8 --steps 99999999999999999999", "--steps"),
        ("heat --size 8 --fourier nan", "--fourier"),
        ("heat --size 8 --fourier 0,1", "'0,1'"),
        ("heat --size 8 --boundary open", "fixed|insulated|periodic"),
        ("heat --size 8 --precision 16", "32|64"),
        ("heat --size 8 --shares 1 --balance equal", "excludes"),
        ("heat --size 8 -o ''", "--output"),
        ("heat --size 8x", "--size"),
        ("heat --size 0x8", "--size"),
        ("heat --size 2x2x2x2", "--size"),
        ("denoise -o out.png", "IN"),
        ("denoise in.png", "-o"),
        ("denoise in.png -o out.png --model median", "perona-malik|brightness"),
    ],
)
def test_bad_usage_names_the_fault(arguments, cause):
    assert cause in refusal(arguments)
