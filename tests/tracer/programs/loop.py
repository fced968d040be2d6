"""A timing loop as people write their own. It knows nothing of the tracer, and marks nothing."""

import contextlib
import fcntl
import json
import os
import time

TURNS = os.open(os.environ["GPU_TURNS"], os.O_CREAT) if "GPU_TURNS" in os.environ else None


def start():
    """With GPU_TURNS, which names a file, several of these programs can share a GPU and still be timed one at a time.

    They start CUDA side by side, unless GPU_ALONE makes each wait until the one before has exited.
    """
    if TURNS is not None:
        fcntl.flock(TURNS, fcntl.LOCK_EX if "GPU_ALONE" in os.environ else fcntl.LOCK_SH)


@contextlib.contextmanager
def turn_on_gpu():
    if TURNS is not None:
        fcntl.flock(TURNS, fcntl.LOCK_EX)
    yield
    if TURNS is not None and "GPU_ALONE" not in os.environ:
        fcntl.flock(TURNS, fcntl.LOCK_UN)


def print_result(name, samples_ms):
    print(json.dumps({"relspeed": 1, "cases": [{"name": name, "unit": "ms", "samples": samples_ms}]}), flush=True)


def run(name, step, synchronize, steps=20):
    for _ in range(2):
        step()
    synchronize()
    samples = []
    with turn_on_gpu():
        for _ in range(steps + 3):
            began = time.perf_counter()
            step()
            synchronize()
            samples.append((time.perf_counter() - began) * 1e3)
    print_result(name, samples[3:])
