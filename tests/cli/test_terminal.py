import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest
from command import HANG_SECONDS, argv

ENDLESS = "heat --size 512x512 --steps 1000000000 --devices cpu,interpreter --shares 0.75,0.25 -o out.npy"


@contextlib.contextmanager
def on_terminal(arguments, columns=80):
    """Yields the process, and the terminal on which its standard error appears."""
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen(
        argv(arguments),
        stdout=subprocess.PIPE,
        stderr=device,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(device)
        try:
            yield process, screen
        finally:
            process.kill()
            os.close(screen)


def read_screen(screen, frames=None):
    """Returns that many whole frames, or all that there are when the process ends."""
    text = ""
    with contextlib.suppress(OSError):
        while frames is None or text.count("\r") <= frames:
            assert select.select([screen], [], [], HANG_SECONDS)[0]
            text += os.read(screen, 4096).decode()
    return text.split("\r")[1:][:frames] if "\r" in text else list(text)


def test_the_bar_shows_the_time_left_and_each_share_until_ctrl_c():
    with on_terminal(ENDLESS) as (process, screen):
        frame = read_screen(screen, frames=3)[-1]
        process.send_signal(signal.SIGINT)
        assert process.wait(HANG_SECONDS) == -signal.SIGINT
    assert re.fullmatch(r"\[[#.]+\] +\d+%  \d.* left  cpu 7\d%  interpreter 2\d% *", frame)
    assert os.listdir() == []


@pytest.mark.parametrize("columns", [20, 60, 200])
def test_the_bar_never_wraps(columns):
    with on_terminal(ENDLESS, columns) as (_, screen):
        assert [len(frame) for frame in read_screen(screen, frames=2)] == [columns - 1] * 2


def test_the_bar_is_gone_when_the_summary_appears():
    with on_terminal("heat --size 1024x1024 --steps 300 --devices interpreter") as (process, screen):
        assert "".join(read_screen(screen)[-2:]).strip() == ""
        assert b"Gcell/s" in process.stdout.read()


def test_quiet_draws_nothing():
    with on_terminal("heat --size 1024x1024 --steps 300 --devices interpreter --quiet") as (process, screen):
        assert read_screen(screen) == []
        assert process.wait(HANG_SECONDS) == 0
