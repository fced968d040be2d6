"""The file that other frameworks copy."""

import json
import subprocess
import sys

import pytest

import timing


def test_only_the_step_and_its_wait_are_on_the_clock(monkeypatch):
    now_ms = 0
    step_costs = iter([1000, 1000, 3, 5])

    def spend(ms):
        nonlocal now_ms
        now_ms += ms

    monkeypatch.setattr(timing.time, "perf_counter_ns", lambda: now_ms * 10**6)
    samples = timing.time_steps(
        lambda: spend(next(step_costs)), lambda: spend(20), between=lambda: spend(400), steps=2, warmup=2
    )
    assert samples == [23, 25]


def test_warming_up_lasts_as_long_as_asked(monkeypatch):
    calls = []
    monkeypatch.setattr(timing.time, "monotonic", lambda: len(calls))
    assert len(timing.time_steps(lambda: calls.append(1), steps=2, warmup=1, warmup_s=7)) == 2
    assert len(calls) == 9


@pytest.mark.parametrize(("cases", "wanted"), [("", True), ("a/b1\nc", True), ("a/b16\nc", False)])
def test_cases_are_wanted_by_their_whole_name(monkeypatch, cases, wanted):
    monkeypatch.setenv("RELSPEED_CASES", cases)
    assert timing.is_wanted("a/b1") == wanted


def test_a_result_that_is_not_finite_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    with pytest.raises(ValueError):
        timing.write(timing.result([timing.case("a", [float("nan")])], label="x"), str(path))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_relspeed_reads_what_a_copy_of_it_writes(root, bin_dir, tmp_path):
    (tmp_path / "timing.py").write_text((root / "scripts/timing.py").read_text())
    (tmp_path / "runner.py").write_text(
        "import sys, timing\n"
        "print('noise on stdout')\n"
        "timing.write(timing.result([timing.case('step', [float(sys.argv[1])])], label='mine'))\n"
    )
    sides = [f"--base={sys.executable} runner.py 3", f"--head={sys.executable} runner.py 2"]
    command = [bin_dir / "relspeed", "compare", *sides, "--format=json"]
    printed = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
    assert [(case["name"], case["speed"]) for case in json.loads(printed)["cases"]] == [("step", pytest.approx(1.5))]
