"""Runs the commands that the README gives a newcomer."""

import json
import os
import re
import shutil
import subprocess

import pytest
from bot import git
from manual import README, ROOT, shell_lines, spans

# What is added to each command to keep it short, and what it must then print.
NARROWED = {
    "scripts/run": (
        "--against no-fusion --workload infer --batch 1 --image-size 32 --steps 1 --warmup 0",
        ["Relative speed", "/b1/32px"],
    ),
    "scripts/test": ("-R '^py/scripts/timing_file$'", ["0 tests failed out of 1"]),
}
# The scripts configure and build this in place of the project, and so get the programs and tests of the present build.
BUILT_ALREADY = """\
cmake_minimum_required(VERSION 3.22)
project(built NONE)
file(CREATE_LINK [[{build}/bin]] ${{PROJECT_BINARY_DIR}}/bin SYMBOLIC)
enable_testing()
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES [[{build}/tests/CTestTestfile.cmake]])
"""
COMMANDS = [command for line in shell_lines(README) if (command := line.partition("#")[0].strip())]


def shell(command, folder, bin_dir):
    env = {name: value for name, value in os.environ.items() if not name.startswith("RELSPEED_")}
    env |= {"PATH": f"{bin_dir}:{env['PATH']}", "RELSPEED_NO_INSTALL": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, text=True, capture_output=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_no_command_is_left_out():
    """tests/install/test_release.py tries what pip builds."""
    packages, install, *others = COMMANDS
    assert install == "pip install ." and sorted(others) == sorted(NARROWED)
    needed = re.search(r"sudo apt install ([^\"]*)", (ROOT / "cmake/libraries.cmake").read_text())[1]
    assert packages == f"sudo apt install gcc libc6-dev {needed}"


@pytest.mark.parametrize("command", NARROWED)
def test_the_first_commands_work(command, bin_dir, tmp_path):
    if not (bin_dir / "rn50").exists() or not (bin_dir.parent / "tests").exists():
        pytest.skip("RELSPEED_BIN is not part of a whole build")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "CMakeLists.txt").write_text(BUILT_ALREADY.format(build=bin_dir.parent))
    flags, expected = NARROWED[command]
    output = shell(f"{command} {flags}", tmp_path, bin_dir)
    assert all(words in output for words in expected), output


def test_init_needs_no_flag_in_a_usual_repository(bin_dir, tmp_path):
    [command] = {span for span in spans(README) if span.startswith("relspeed init")}
    git(tmp_path, "init", "-q")
    git(tmp_path, "remote", "add", "origin", "git@github.com:acme/engine.git")
    (tmp_path / "CMakeLists.txt").write_text("target_link_libraries(speed benchmark::benchmark_main)\n")
    shell(command, tmp_path, bin_dir)
    assert json.loads((tmp_path / "relspeed.json").read_text())["run"].startswith("build/speed ")
    assert "id: relspeed" in (tmp_path / ".github/workflows/speed.yml").read_text()
