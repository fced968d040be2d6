"""Times a step and writes relspeed's native result. This file needs only Python, so a copy of it works by itself.

import timing

cases = []
if timing.is_wanted("train/b16"):
    cases.append(timing.case("train/b16", timing.time_steps(step, synchronize, name="train/b16")))
timing.write(timing.result(cases, label="my framework"))
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Dict  # noqa: UP035 - relspeed loads this into any pytest, even one on Python 3.8

Json = Dict[str, Any]  # noqa: UP006


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _tracer() -> ctypes.CDLL | None:
    """The library that relspeed has injected, if this run is traced."""
    path = os.environ.get("RELSPEED_TRACER")
    if not path or not os.path.exists(path):
        return None
    tracer = ctypes.CDLL(path)
    tracer.relspeed_mark.argtypes = [ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64]
    return tracer


def is_traced() -> bool:
    return _tracer() is not None


def mark_span(name: str, start_ns: int, end_ns: int, steps: int = 1) -> None:
    """Tells the tracer that `steps` timed steps of a case were launched between two times of `time.monotonic_ns`."""
    tracer = _tracer()
    if tracer:
        tracer.relspeed_mark(name.encode(errors="replace"), start_ns, end_ns, steps)


@contextlib.contextmanager
def mark(name: str, steps: int = 1) -> Iterator[None]:
    """Marks the block as `steps` timed steps of the case `name`. It does nothing unless relspeed traces the run."""
    start_ns = time.monotonic_ns()
    yield
    mark_span(name, start_ns, time.monotonic_ns(), steps)


def flush_trace() -> None:
    """Writes out the trace so far, which a worker that is killed later would lose."""
    tracer = _tracer()
    if tracer:
        tracer.relspeed_flush()


def is_wanted(name: str) -> bool:
    """Whether relspeed still asks for this case. Outside relspeed every case is wanted."""
    wanted = os.environ.get("RELSPEED_CASES")
    return not wanted or name in wanted.splitlines()


def time_steps(
    step: Callable[[], object],
    synchronize: Callable[[], object] = lambda: None,
    *,
    name: str | None = None,
    between: Callable[[], object] = lambda: None,
    steps: int = 50,
    warmup: int = 10,
    warmup_s: float = 0,
) -> list[float]:
    """Each step's time in ms, from its launch until `synchronize` has returned.

    With the case's `name`, the timed steps are marked for the tracer.
    `between` runs before every step, outside the clock: the place to change the data or to wait for other ranks.
    Warming up takes `warmup` steps and at least `warmup_s`; leave that at 0 where ranks must count alike.
    """

    def time_one(marked_as: str | None) -> float:
        between()
        synchronize()
        with mark(marked_as) if marked_as else contextlib.nullcontext():
            start = time.perf_counter_ns()
            step()
            synchronize()
            return (time.perf_counter_ns() - start) / 1e6

    warm_at = time.monotonic() + warmup_s
    while warmup > 0 or time.monotonic() < warm_at:
        time_one(None)
        warmup -= 1
    samples = [time_one(name) for _ in range(steps)]
    flush_trace()
    return samples


def case(name: str, samples_ms: Sequence[float], **details: Any) -> Json:
    """`details` are further fields of the format, such as `settings`, `check`, `memory_bytes` or `error`."""
    return {"name": name, "unit": "ms", "samples": list(samples_ms), **details}


def result(cases: Sequence[Json], *, label: str, environment: Mapping[str, str] | None = None) -> Json:
    return {"relspeed": 1, "label": label, "environment": dict(environment or {}), "cases": list(cases)}


def write(content: Json, path: str | None = None) -> None:
    """Replaces `path` atomically; without one, the file that relspeed named; without that, prints."""
    text = json.dumps(content, allow_nan=False) + "\n"
    path = path or os.environ.get("RELSPEED_OUTPUT")
    if not path:
        sys.stdout.write(text)
        return
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        target.write_text(text)
        return
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    partial.write_text(text)
    partial.replace(target)
