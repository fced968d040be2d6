"""The package `relspeed` and its pytest plug-in, as relspeed hands them to a runner."""

import importlib.util
import json
import subprocess
import sys

import pytest
import requirements

# Frameworks whose work takes 1000 s of a clock that only they move, and is done only once it is waited for.
FRAMEWORKS = """
import sys, time, types
clock = types.SimpleNamespace(now=0, pending=0)
time.perf_counter_ns = lambda: clock.now
def launch():
    clock.pending += 10**12
def wait(*arrays):
    clock.now, clock.pending = clock.now + clock.pending, 0
N = types.SimpleNamespace
torch = N(cuda=N(is_initialized=lambda: True, device_count=lambda: 2, memory_reserved=lambda index: index,
                 synchronize=lambda index: wait() if index == 1 else sys.exit("a context on an unused GPU")))
cupy = N(cuda=N(Device=lambda: N(synchronize=wait)), get_default_memory_pool=lambda: N(total_bytes=lambda: 1))
jax = N(Array=list, tree_util=N(tree_leaves=lambda tree: [tree]), live_arrays=lambda: [[]], block_until_ready=wait)
"""

SUITE = """
import pytest

def test_other():
    pass

@pytest.mark.parametrize("n", [1, 2])
def test_rounds(benchmark, n):
    assert benchmark.pedantic(abs, [-n], rounds=3 + n, iterations=n, warmup_rounds=2) == n

def test_calibrated(benchmark):
    assert benchmark(sum, range(100)) == 4950
"""


@pytest.fixture
def python(bin_dir, tmp_path, trace_folder):
    def python(*arguments, traced=False, **variables):
        variables["PYTHONPATH"] = bin_dir.parent / "share/relspeed/python"
        if traced:
            variables |= {"RELSPEED_TRACE": trace_folder, "RELSPEED_TRACER": bin_dir.parent / "lib/relspeed/tracer.so"}
        command = [sys.executable, "-B", *arguments]
        return subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return python


def cases_of(done):
    assert done.returncode == 0, done.stderr
    return {case.pop("name"): case for line in done.stdout.splitlines() for case in json.loads(line)["cases"]}


@pytest.mark.parametrize("framework", ["torch", "cupy", "jax"])
def test_a_step_is_timed_until_the_device_has_done_it(python, framework):
    program = f"{FRAMEWORKS}\nsys.modules['{framework}'] = {framework}\nimport relspeed\n"
    program += "relspeed.benchmark('step', launch, steps=2, settings={'batch': 4})"
    assert cases_of(python("-c", program)) == {"step": {"unit": "ms", "samples": [1e6, 1e6], "settings": {"batch": 4}}}


def test_only_the_wanted_cases_run_and_only_their_timed_steps_are_marked(python, traces):
    program = "import relspeed\nrelspeed.benchmark('a', exit)\nrelspeed.benchmark('b', int, steps=3)\n"
    program += "with relspeed.mark('c', steps=5): pass\nrelspeed.report('c', [2])"
    assert list(cases_of(python("-c", program, traced=True, RELSPEED_CASES="b\nc"))) == ["b", "c"]
    assert [(line[1], line[4]) for line in traces()[0].of("m")] == [("b", 1)] * 3 + [("c", 5)]


def test_a_worker_that_skips_its_exit_handlers_has_left_its_result_and_its_marks(python, tmp_path, traces):
    program = "import os, relspeed\nrelspeed.benchmark('a', int, steps=4)\nos._exit(0)"
    python("-c", program, traced=True, RELSPEED_OUTPUT=tmp_path / "result.json")
    assert len(json.loads((tmp_path / "result.json").read_text())["cases"][0]["samples"]) == 4
    assert len(traces()[0].of("m")) == 4


def test_a_check_may_be_an_array_and_hold_a_nan(python):
    program = "import array, relspeed\nrelspeed.report('a', [1], check={'values': array.array('d', [2, float('nan')])})"
    assert str(cases_of(python("-c", program))["a"]["check"]["values"]) == "[2.0, nan]"


def test_only_the_first_rank_reports(python):
    assert python("-c", "import relspeed\nrelspeed.benchmark('a', int)\nprint(1)", RANK="1").stdout == "1\n"


def test_a_case_cannot_replace_another(python):
    done = python("-c", "import relspeed\nrelspeed.report('a', [1])\nrelspeed.report('a', [2])")
    assert done.returncode == 1 and "'a' was reported already" in done.stderr


def test_the_cases_of_several_programs_and_workers_are_all_judged(bin_dir, tmp_path):
    (tmp_path / "bench.py").write_text(
        "import os, relspeed, sys\n"
        "worker = os.fork() == 0\n"
        "relspeed.report(f'{sys.argv[1]}/{worker}', [float(sys.argv[2])])\n"
        "os._exit(0) if worker else os.wait()\n"
    )
    base, head = (f"{sys.executable} -BS bench.py a {ms}; {sys.executable} -BS bench.py b 1" for ms in (1, 2))
    command = [bin_dir / "relspeed", "compare", "--base", base, "--head", head, "--max-pairs", "2", "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    speeds = {case["name"]: case["speed"] for case in report["cases"]}
    assert speeds == {"a/True": 0.5, "a/False": 0.5, "b/True": 1, "b/False": 1}


@pytest.mark.parametrize(
    "call, remedy",
    [
        ("benchmark('a', coroutine)", "run_until_complete"),
        ("benchmark('a', lambda: (x for x in [1]))", "list(step())"),
        ("benchmark('a', int())", "write `lambda"),
        ("benchmark('a', int, unit='img/s')", "call relspeed.report"),
        ("benchmark('a', int, warmups=1)", "did you mean 'warmup_s' or 'warmup'?"),
        ("report('a', [1], setting={})", "did you mean 'settings'"),
        ("report('a', [1], settings={'precision': float})", "cannot hold <class 'float'>"),
        ("report('a', [float('nan')])", "'a' has a sample that is not a finite number"),
    ],
)
def test_a_call_that_would_measure_the_wrong_thing_is_refused(python, call, remedy):
    done = python("-c", f"import relspeed\nasync def coroutine(): pass\nrelspeed.{call}")
    assert done.returncode == 1 and remedy in done.stderr and not done.stdout, done.stderr


@pytest.fixture
def run_suite(python, tmp_path):
    if not importlib.util.find_spec("pytest_benchmark"):
        requirements.missing("pytest-benchmark", "install python3-pytest-benchmark")
    (tmp_path / "test_suite.py").write_text(SUITE)

    def run_suite(**options):
        done = python("-m", "pytest", "--benchmark-json=out.json", "--benchmark-max-time=0.001", **options)
        assert done.returncode == 0, done.stdout
        benchmarks = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
        return done.stdout, {entry["fullname"]: entry["stats"] for entry in benchmarks}

    return run_suite


def test_exactly_the_rounds_that_count_are_marked(run_suite, traces):
    _, stats = run_suite(traced=True)
    expected = [(name, stat["iterations"]) for name, stat in stats.items() for _ in range(stat["rounds"])]
    assert len(stats) == 3 and [(line[1], line[4]) for line in traces()[0].of("m")] == expected


def test_later_pairs_run_only_the_undecided_tests(run_suite):
    printed, stats = run_suite(RELSPEED_CASES="test_suite.py::test_rounds[2]")
    assert list(stats) == ["test_suite.py::test_rounds[2]"] and "1 passed, 3 deselected" in printed


def test_cases_of_another_harness_deselect_nothing(run_suite):
    assert "4 passed" in run_suite(RELSPEED_CASES="train/b16")[0]
