"""Times a step and writes relspeed's native result. It needs only Python: copy it into any project.

import timing

cases = []
if timing.is_wanted("train/b16"):
    cases.append(timing.case("train/b16", timing.time_steps(step, synchronize)))
timing.write(timing.result(cases, label="my framework"))
"""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def is_wanted(name: str) -> bool:
    """Whether relspeed still asks for this case. Outside relspeed every case is wanted."""
    wanted = os.environ.get("RELSPEED_CASES")
    return not wanted or name in wanted.splitlines()


def time_steps(
    step: Callable[[], object],
    synchronize: Callable[[], object] = lambda: None,
    *,
    between: Callable[[], object] = lambda: None,
    steps: int = 50,
    warmup: int = 10,
    warmup_s: float = 0,
) -> list[float]:
    """Each step's time in ms, from its launch until `synchronize` has returned.

    `between` runs before every step, outside the clock: the place to change the data or to wait for other ranks.
    Warming up takes `warmup` steps and at least `warmup_s`; leave that at 0 where ranks must count alike.
    """

    def time_one() -> float:
        between()
        synchronize()
        start = time.perf_counter_ns()
        step()
        synchronize()
        return (time.perf_counter_ns() - start) / 1e6

    warm_at = time.monotonic() + warmup_s
    while warmup > 0 or time.monotonic() < warm_at:
        time_one()
        warmup -= 1
    return [time_one() for _ in range(steps)]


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
