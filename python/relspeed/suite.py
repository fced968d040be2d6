"""The cases that this process has measured, and the result that relspeed reads."""

from __future__ import annotations

import atexit
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from typing import Any

from relspeed import devices, timing

_cases: dict[str, timing.Json] = {}


def _write() -> None:
    timing.write({"relspeed": 1, "cases": list(_cases.values())})


def report(name: str, samples_ms: Sequence[float], **details: Any) -> None:
    """Adds a case that you timed yourself. `details` are further fields of the format, such as `settings`.

    Under relspeed the result is written at once. Otherwise it is printed when the program exits.
    Of the ranks that torchrun starts, the first reports.
    """
    if name in _cases:
        raise ValueError(f"the case {name!r} was reported already; give each case a name of its own")
    if not len(samples_ms):
        raise ValueError(f"the case {name!r} has no samples; time at least one step")
    _cases[name] = timing.case(name, [float(sample) for sample in samples_ms], **details)
    timing.flush_trace()
    if os.environ.get("RANK", "0") != "0":
        return
    if os.environ.get("RELSPEED_OUTPUT"):
        _write()
    elif sys.stdout.isatty():
        print(f"{name}: {statistics.median(samples_ms):.4g} ms, the median of {len(samples_ms)} steps")
    elif len(_cases) == 1:
        atexit.register(_write)


def benchmark(
    name: str,
    step: Callable[[], object],
    *,
    steps: int = 50,
    warmup: int = 10,
    warmup_s: float = 0,
    between: Callable[[], object] = lambda: None,
    **details: Any,
) -> list[float]:
    """Times `step` until the GPU has finished it, and reports it as the case `name`. Returns each step's time in ms.

    A case that relspeed no longer asks for is not run, and has no times. `step` runs once before the warm-up, to show
    which devices it uses. `between` runs before every step, outside the clock. `details` are as for `report`.
    """
    if not timing.is_wanted(name):
        return []
    between()
    devices.wait_for_jax(step())
    waits = devices.waits_in_use()

    def synchronize() -> None:
        for wait in waits:
            wait()

    samples = timing.time_steps(
        lambda: devices.wait_for_jax(step()),
        synchronize,
        name=name,
        between=between,
        steps=steps,
        warmup=warmup,
        warmup_s=warmup_s,
    )
    report(name, samples, **details)
    return samples
