"""Starts the inspan command. It lies outside the package, so that it need not wait for NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "inspan", "inspan")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program would inherit that.
    os.execv(program, ["inspan", *sys.argv[1:]])
