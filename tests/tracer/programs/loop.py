"""A timing loop as people write their own. It knows nothing of the tracer, and marks nothing."""

import contextlib
import fcntl
import json
import os
import time


@contextlib.contextmanager
def turn_on_gpu():
    """Lets several of these programs start side by side, and still be timed one at a time."""
    with open(os.environ.get("GPU_TURNS", os.devnull), "w") as turns:
        if "GPU_TURNS" in os.environ:
            fcntl.flock(turns, fcntl.LOCK_EX)
        yield


def print_result(name, samples_ms):
    print(json.dumps({"relspeed": 1, "cases": [{"name": name, "unit": "ms", "samples": samples_ms}]}), flush=True)


def run(name, step, synchronize, steps=20):
    for _ in range(2):
        step()
    synchronize()
    samples = []
    with turn_on_gpu():
        for _ in range(steps + 3):
            start = time.perf_counter()
            step()
            synchronize()
            samples.append((time.perf_counter() - start) * 1e3)
    print_result(name, samples[3:])
