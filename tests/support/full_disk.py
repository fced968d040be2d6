"""Stops a program in mid-write, through the limit on the size of a file."""

import resource
import signal

import pytest

killed_or_not = pytest.mark.parametrize("killed", [False, True], ids=["disk full", "killed"])


def room_for(size, killed):
    """A `preexec_fn`. A write past `size` bytes of a file fails, or if `killed`, ends the process on the spot."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit
