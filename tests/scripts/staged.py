"""A stand-in for a rank of the PyTorch runner, for the tests of its processes."""

import os
import signal


def rank(behaviour):
    yield os.getpid()
    if behaviour == "raise":
        raise MemoryError("out of memory\nand advice")
    if behaviour == "die":
        os._exit(9)
    if behaviour == "hang":
        signal.pause()
    yield behaviour
