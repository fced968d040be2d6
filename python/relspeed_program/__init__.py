"""The command `relspeed` in a wheel. The program itself is installed in this folder, beside its tracer and data."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and so would the program and every benchmark that it starts.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "relspeed"), ["relspeed", *sys.argv[1:]])
