"""Fixtures that every end-to-end test shares."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXIT_SKIPPED = 77


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def bin_dir():
    return Path(os.environ.get("RELSPEED_BIN", ROOT / "build" / "bin")).resolve()


def pytest_sessionfinish(session, exitstatus):
    """Lets CTest show a file as skipped when every test in it was."""
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    clean = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if clean and stats.get("skipped") and not stats.get("passed"):
        session.exitstatus = EXIT_SKIPPED
