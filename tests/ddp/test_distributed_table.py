"""The reader of tests/distributed.csv, in a project of its own."""

import json
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(table NONE)
enable_testing()
set(YES_PLEASE ON)
function(register_test name)
  add_test(NAME ${{name}} COMMAND ${{CMAKE_COMMAND}} ${{ARGN}})
endfunction()
include("{root}/tests/distributed.cmake")
register_table(${{CMAKE_SOURCE_DIR}}/table.csv ${{CMAKE_SOURCE_DIR}} 100)
"""
GOOD = "one,,cpu,5,quick,rn50,2,,,,"


@pytest.fixture
def configure(root, tmp_path):
    def run(*rows):
        header = (root / "tests" / "distributed.csv").read_text().splitlines()[0]
        (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(root=root))
        (tmp_path / "job_a.py").write_text("def test_one(row):\n    pass\n")
        (tmp_path / "table.csv").write_text("\r\n".join([header, *rows]))
        done = subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], capture_output=True, text=True)
        return " ".join(done.stderr.split()) if done.returncode else None

    return run


def test_rows_become_tests_with_ports_of_their_own(configure, tmp_path):
    assert not configure(
        "one.a,linux;darwin,gpu,7,fault,mpirun,3,2,1,A=1;B=,YES_PLEASE;NOT UNSET",
        "",
        "one.elsewhere,windows,cpu,5,quick,rn50,2,1,,,",
        "one.unmet,,cpu,5,quick,rn50,2,,,,YES_PLEASE;UNSET",
        "one.b,,cpu,5,quick,rn50,2,1,0,,",
    )
    listed = json.loads(subprocess.check_output(["ctest", "--test-dir", tmp_path / "build", "--show-only=json-v1"]))
    tests = {test["name"]: {p["name"]: p["value"] for p in test["properties"]} for test in listed["tests"]}
    assert list(tests) == ["distributed/one.a", "distributed/one.b"]
    first, second = tests.values()
    assert (first["TIMEOUT"], first["RUN_SERIAL"], first["PROCESSORS"]) == (7, True, 3)
    assert set(first["LABELS"]) == {"distributed", "gpu", "fault"}
    assert {"ROW_FIRST_PORT=100", "ROW_LAUNCHER=mpirun", "A=1", "B="} <= set(first["ENVIRONMENT"])
    assert "ROW_FIRST_PORT=103" in second["ENVIRONMENT"]
    assert "RUN_SERIAL" not in second


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("one.b,,cpu,5,quick,rn50,2,,,", "the row has 10 fields"),
        (GOOD, "an earlier row is named one too"),
        ("two,,cpu,5,quick,rn50,2,,,,", "no file in"),
        ("one.b,beos,cpu,5,quick,rn50,2,,,,", 'os is "beos"'),
        ("one.b,,cpu,soon,quick,rn50,2,,,,", 'timeout is "soon"'),
        ("one.b,,cpu,5,quick,ssh,2,,,,", 'launcher is "ssh"'),
        ("one.b,,cpu,5,quick,rn50,2,,,A=1;B,", 'environment is "A=1;B"'),
    ],
)
def test_a_bad_row_is_reported_with_its_line(configure, row, problem):
    assert f"table.csv:4: {problem}" in configure(GOOD, "", row)


def test_a_function_without_a_row_is_reported(configure):
    assert "no row runs test_one" in configure()
