"""What some tests need beyond the build. Without it they are skipped, unless RELSPEED_REQUIRE names it."""

import os
import shutil

import pytest


def missing(name, how):
    if name in os.environ.get("RELSPEED_REQUIRE", "").split(","):
        pytest.fail(f"{name} is required but missing: {how}")
    pytest.skip(f"needs {name}: {how}")


def program(name):
    return shutil.which(name) or missing(name, "put it on PATH")
