"""Times cases, and adds them to the result that relspeed reads."""

from __future__ import annotations

import difflib
import inspect
import json
import math
import os
import statistics
import sys
from collections.abc import Callable, Iterable
from typing import Any

from relspeed import devices, timing

_reported: set[str] = set()

_DETAILS = ("settings", "method", "kernels", "check", "memory_bytes", "parts", "health", "metrics", "failed_repetition")


def _check_details(details: Iterable[str], *more: str) -> None:
    """relspeed passes over a field that it does not know, so a misspelt argument would do nothing."""
    known = [*_DETAILS, *more]
    for key in details:
        if key not in known:
            near = " or ".join(map(repr, difflib.get_close_matches(key, known)))
            advice = f"did you mean {near}?" if near else f"use one of {', '.join(known)}"
            raise TypeError(f"{key!r} is no argument here; {advice}")


def _to_plain(value: Any) -> object:
    """The arrays and scalars of PyTorch, NumPy, JAX and CuPy all have `tolist`."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"a result cannot hold {value!r}; give it as a number or as text, such as str(value)")
    return value.tolist()


def _add_to_result(case: timing.Json) -> None:
    """Each case is a result of its own, on one line, so any number of programs and workers can add theirs."""
    # A NaN in a check is a finding, which relspeed reports as wrong output.
    line = json.dumps({"relspeed": 1, "cases": [case]}, default=_to_plain) + "\n"
    path = os.environ.get("RELSPEED_OUTPUT")
    if not path:
        print(line, end="", flush=True)
        return
    with open(path, "a", encoding="ascii") as result:
        result.write(line)


def report(name: str, samples_ms: Iterable[float], **details: Any) -> None:
    """Adds a case that you timed yourself. `details` are further fields of the format, such as `settings`.

    The case is written at once. Of the ranks that torchrun starts, the first reports.
    """
    _check_details(details, "unit", "better", "means", "error")
    samples = [float(sample) for sample in samples_ms]
    if name in _reported:
        raise ValueError(f"the case {name!r} was reported already; give each case a name of its own")
    if not samples and "error" not in details:
        raise ValueError(f"the case {name!r} has no samples; time at least one step")
    if not all(map(math.isfinite, samples)):
        raise ValueError(f"the case {name!r} has a sample that is not a finite number; check how it is timed")
    _reported.add(name)
    case = timing.case(name, samples, **details)
    timing.flush_trace()
    if os.environ.get("RANK", "0") != "0":
        return
    if os.environ.get("RELSPEED_OUTPUT") or not sys.stdout.isatty():
        _add_to_result(case)
    elif samples:
        print(f"{name}: {statistics.median(samples):.4g} {case['unit']}, the median of {len(samples)} steps")
    else:
        print(f"{name}: {case['error']}")


def _check_work_is_done(name: str, output: object) -> None:
    if inspect.iscoroutine(output):
        output.close()  # or Python warns that it was never awaited
        remedy = "lambda: loop.run_until_complete(step())"
    elif inspect.isgenerator(output):
        remedy = "lambda: list(step())"
    elif inspect.isasyncgen(output):
        remedy = "a function that runs it to its end"
    else:
        return
    raise TypeError(f"the step of {name!r} only creates its work, as a {type(output).__name__}; time {remedy}")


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
    if "unit" in details or "better" in details:
        raise TypeError(f"{name!r} is timed in ms; for another unit, time it yourself and call relspeed.report")
    _check_details(details, "steps", "warmup", "warmup_s", "between")
    if not callable(step):
        raise TypeError(f"the step of {name!r} is no function; write `lambda: model(inputs)`, not `model(inputs)`")
    if not timing.is_wanted(name):
        return []
    between()
    output = step()
    _check_work_is_done(name, output)
    devices.wait_for_jax(output)
    del output  # it may hold memory that the next step needs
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
