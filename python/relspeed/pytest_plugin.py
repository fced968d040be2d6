"""Makes a pytest-benchmark suite a good runner, with no change to its tests. Outside relspeed it does nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Sized
from typing import Any

import pytest

from relspeed import timing


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Runs only the tests that relspeed still asks for. If it asks for none of these, the names mean something else."""
    wanted = set(os.environ.get("RELSPEED_CASES", "").splitlines())
    kept = [item for item in items if item.nodeid in wanted]
    if kept:
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in wanted])
        items[:] = kept


class _RoundMarker:
    """Marks the rounds that count, and not those that calibrate or warm up.

    pytest-benchmark has no hook for this. Every round goes through a runner, and one that counts is followed by an
    update of the statistics, so this wraps the fixture's methods that make those two.
    """

    def __init__(self, fixture: Any) -> None:
        self.name: str = fixture.fullname
        self.last_round = (0, 0, 1)
        self.make_runner, fixture._make_runner = fixture._make_runner, self.make_watched_runner
        self.make_stats, fixture._make_stats = fixture._make_stats, self.make_watched_stats

    def make_watched_runner(self, *args: Any, **kwargs: Any) -> Callable[..., object]:
        runner = self.make_runner(*args, **kwargs)

        def run_round(iterations: Sized | None, *more: Any, **options: Any) -> object:
            start_ns = time.monotonic_ns()
            outcome = runner(iterations, *more, **options)
            self.last_round = (start_ns, time.monotonic_ns(), len(iterations) if iterations else 1)
            return outcome

        return run_round

    def make_watched_stats(self, *args: Any, **kwargs: Any) -> object:
        stats = self.make_stats(*args, **kwargs)
        update = stats.update

        def count_round(duration: float) -> None:
            timing.mark_span(self.name, *self.last_round)
            update(duration)

        stats.update = count_round
        return stats


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, None]:
    fixture = getattr(item, "funcargs", {}).get("benchmark")
    if timing.is_traced() and hasattr(fixture, "_make_runner") and hasattr(fixture, "_make_stats"):
        _RoundMarker(fixture)
    yield
    timing.flush_trace()
