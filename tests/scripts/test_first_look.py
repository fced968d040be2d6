"""scripts/run on the programs that are already built, and the installing that it shares with scripts/test."""

import os
import shlex
import shutil
import subprocess

import pytest


@pytest.fixture
def run(root, bin_dir, tmp_path):
    def run(*arguments):
        environment = {**os.environ, "RELSPEED_BIN": str(bin_dir), "OMP_NUM_THREADS": "1"}
        command = [root / "scripts/run", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=500)

    return run


def test_it_prints_a_labelled_table_and_what_to_try_next(run, bin_dir):
    if not (bin_dir / "rn50").exists():
        pytest.skip("rn50 is not built")
    done = run("--against=no-fusion", "--cases", "infer/*/b1/*", "--image-size=32", "--steps=1", "--warmup=0")
    assert done.returncode == 0, done.stdout + done.stderr
    table, next_steps = done.stdout.split("Try next:")
    assert "/b1/32px" in table and "rn50 --no-fusion" in table and "train/" not in table
    assert "scripts/run --against pytorch" in next_steps
    suggested = shlex.split(next_steps.splitlines()[-1])
    assert suggested[1:4] == ["compare", "--git", "HEAD"] and "infer/*/b1/*" in shlex.split(suggested[-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against", "jax"], "use pytorch or no-fusion"),
        (["--against"], "needs a value"),
        (["--mode=fast"], "use one of eager, graph, compiled or max-autotune"),
        (["--against=no-fusion", "--mode=eager"], "--mode is PyTorch's"),
    ],
)
def test_bad_usage_gets_one_line(run, arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("forbidden", ["", "1"])
def test_only_missing_packages_are_announced_and_installed(root, tmp_path, forbidden):
    for name, body in {"apt-get": 'echo "apt-get $*"', "sudo": '"$@"', "present": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "env").symlink_to(shutil.which("env"))
    command = [shutil.which("bash"), "-c", "source scripts/setup.sh && install_packages present absent"]
    environment = {"PATH": str(tmp_path), "RELSPEED_NO_INSTALL": forbidden}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=True)
    announcement, *calls = done.stderr.splitlines()
    assert "absent" in announcement and "present" not in done.stderr
    assert [call.split()[-1] for call in calls] == ([] if forbidden else ["update", "absent"])
