"""The tracer in a program that runs on a stand-in for CUPTI."""

import contextlib
import glob
import subprocess
import time

import pytest


@pytest.fixture
def built(bin_dir):
    return bin_dir.parent / "tests/tracer"


@pytest.fixture
def start(built, trace_folder):
    def start(*actions, **changes):
        variables = {
            "CUDA_INJECTION64_PATH": built / "small_tracer.so",
            "RELSPEED_TRACE": trace_folder,
            "RELSPEED_CUPTI": built / "libcuda.so.1",
            "ASAN_OPTIONS": "intercept_tls_get_addr=0",
        } | changes
        return subprocess.Popen([built / "fake_program", *actions], env=variables, stderr=subprocess.PIPE)

    return start


@pytest.fixture
def run(start, traces):
    def run(*actions, **changes):
        process = start(*actions, **changes)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 0)
        return traces()

    return run


def test_a_kernel_is_tied_to_its_launch(run):
    before = time.monotonic_ns()
    [trace] = run("plain", "failed")
    [(_, function, call, launched, _)] = trace.of("l")
    [(_, name, kernel_call, device, stream, started, *figures)] = trace.of("k")
    assert (function, name, kernel_call, device, stream) == ("cuLaunchKernel", "plain", call, 0, 7)
    assert figures == [500, 40, 0, 1024, 2, 3, 4, 32, 1, 1]
    assert before < launched < started < time.monotonic_ns()
    assert trace.lines[-1] == ("x",) and not trace.problems


def test_local_memory_comes_from_the_driver_even_for_namesakes_and_graphs(run):
    [trace] = run("spills", "namesake", "plain", "graph")
    assert [(line[1], line[8]) for line in trace.of("k")] == [
        ("spills", 96),
        ("spills", 8),
        ("plain", 0),
        ("spills", 96),
    ]


def test_a_captured_launch_is_not_expected_to_run(run):
    [trace] = run("graph", "plain")
    calls = [line[:2] for line in trace.of("lq")]
    assert calls == [("q", "cuLaunchKernel"), ("l", "cuGraphLaunch"), ("l", "cuLaunchKernel")]


def test_copies_waits_and_events_are_recorded(run):
    [trace] = run("copy")
    calls = [line[:2] for line in trace.of("lqwet")]
    assert calls == [("e", 11), ("q", "cuMemcpyDtoH_v2"), ("e", 12), ("w", "cuCtxSynchronize"), ("t", 11)]
    assert trace.of("y") == [("y", "copy from device to host", trace.of("q")[0][2], 0, 0, 0, 0, 4096)]


def test_a_name_cannot_forge_a_line(run):
    assert [line[1] for line in run("odd")[0].of("k")] == ["two lines"]


def test_threads_lose_nothing(run):
    [trace] = run("threads")
    assert sorted(line[2] for line in trace.of("k")) == sorted(line[2] for line in trace.of("l")) == [*range(1, 2001)]


def test_forks_and_closed_descriptors_neither_lose_nor_double_a_line(run):
    [trace] = run("plain", "fork", "close", "plain", ASAN_OPTIONS="detect_leaks=0")  # a fork has no threads
    assert [len(trace.of(kind)) for kind in "lkx"] == [2, 2, 1]


def test_a_long_run_keeps_only_its_end(run, traces, trace_folder):
    [newer], [older] = run(*["threads"] * 10), traces("*.older")
    assert newer.lines[0][1] == older.lines[0][1] + 1 > 3
    assert max(line[2] for line in newer.of("k") + older.of("k")) == 20000
    assert all(path.stat().st_size < 301000 for path in trace_folder.iterdir())


def test_a_killed_process_leaves_what_it_had_done(start, traces):
    process = start("plain", "stall")
    deadline = time.monotonic() + 60
    kernels = []
    while not kernels and time.monotonic() < deadline:
        time.sleep(0.05)
        with contextlib.suppress(IndexError):
            kernels = traces()[0].of("k")
    process.kill()
    process.communicate()
    assert kernels and not traces()[0].of("x")


@pytest.mark.parametrize(
    ("actions", "variables", "words"),
    [
        ([], {"FAKE_CUPTI": "unfit"}, "does not fit the driver"),
        ([], {"FAKE_CUPTI": "taken"}, "another profiler"),
        ([], {"FAKE_CUPTI": "refuses"}, "CUPTI_ERROR_NOT_SUPPORTED"),
        ([], {"FAKE_CUPTI": "drops"}, "dropped 7 records"),
        ([], {"RELSPEED_CUPTI": "/absent/libcupti.so.13"}, "cannot be loaded"),
        (["rival"], {}, "took CUPTI's records"),
    ],
)
def test_trouble_goes_into_the_trace_and_the_program_runs_on(run, actions, variables, words):
    [trace] = run("plain", *actions, **variables)
    [problem] = trace.problems
    assert words in problem


def test_a_folder_that_cannot_be_written_stops_no_program(run, tmp_path):
    assert run("threads", RELSPEED_TRACE=tmp_path / "absent") == []


def test_a_probe_only_shows_that_cuda_was_used(run):
    assert run("plain", RELSPEED_TRACE_PROBE="1")[0].lines == [("p", 0), ("i",)]


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("CUDA_HOME", "", "extras/CUPTI/lib64/libcupti.so.12"),
        ("PATH", "bin", "lib64/libcupti.so.13"),
        ("PATH", "bin", "lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13"),
        ("PATH", "bin", "lib/python3.10/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"),
    ],
)
def test_cupti_is_found_in_toolkits_and_pip_packages(run, built, tmp_path, variable, value, place):
    if glob.glob("/dev/nvidia[0-9]"):
        pytest.skip("this machine's own CUPTI may come first")
    (tmp_path / place).parent.mkdir(parents=True)
    (tmp_path / place).symlink_to(built / "libcuda.so.1")
    [trace] = run("plain", RELSPEED_CUPTI="", **{variable: tmp_path / value})
    assert len(trace.of("k")) == 1 and not trace.problems
