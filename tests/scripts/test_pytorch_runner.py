"""All of the PyTorch runner that works without PyTorch: flags, cases, processes and the result."""

import json
import multiprocessing
import os
import subprocess
from contextlib import closing

import pytest

import pytorch_runner
from peer import schedule
from peer.cases import Case, Job, Machine, UsageError, parse_options
from peer.processes import Failure, Group

CPU = Machine(0, False, 2**40, {})
GPU = Machine(1, True, 2**40, {})


def plan(machine, *flags):
    return pytorch_runner.plan_jobs(parse_options(flags), machine)


def names(jobs):
    return [job.case.name for job in jobs]


def measured(*samples):
    return {"samples": list(samples), "check": {}, "memory_bytes": 1}


def test_cases_are_named_and_described_as_rn50_does(bin_dir):
    if not (bin_dir / "rn50").exists():
        pytest.skip("rn50 is not built")
    flags = ["--workload=infer,train", "--batch=3,2", "--cases=*/b2/*", "--image-size=32", "--steps=1", "--warmup=0"]
    flags += ["--model=resnet50,resnet18"]
    printed = subprocess.check_output([bin_dir / "rn50", "bench", *flags, "--device=cpu", "--format=json"])
    theirs = [(case["name"], case["settings"]) for case in json.loads(printed)["cases"]]
    assert [(job.case.name, job.case.settings) for job in plan(CPU, *flags)] == theirs


def test_every_suite_is_understood(root, capsys):
    suites = [path for path in (root / "configs").glob("*.json") if "workload" in json.loads(path.read_text())]
    assert suites
    for suite in suites:
        assert plan(GPU, f"--config={suite}", "--share-gpu")
    assert not capsys.readouterr().err


def test_a_flag_wins_over_the_suite(tmp_path, capsys):
    suite = tmp_path / "suite.json"
    suite.write_text('{"batch": [8], "world": [1, 2], "image_size": 64, "share_gpu": true, "kernels": "library"}')
    jobs = plan(GPU, f"--config={suite}", "--batch=2")
    assert names(jobs) == ["train/tf32/b2/64px", "infer/tf32/b2/64px", "train/tf32/b2/ddp2/64px"]
    assert "--kernels=library" in capsys.readouterr().err


def test_max_autotune_runs_only_when_asked_for():
    assert {job.mode for job in plan(GPU)} == {"compiled"}
    jobs = plan(GPU, "--cases=infer/*/b1", "--mode=graph,max-autotune")
    assert [job.mode for job in jobs] == ["graph", "max-autotune"]


def test_only_wanted_cases_are_planned(monkeypatch):
    monkeypatch.setenv("RELSPEED_CASES", "infer/fp32/b16\nanother\n")
    assert names(plan(CPU)) == ["infer/fp32/b16"]


@pytest.mark.parametrize(
    ("machine", "flags", "message"),
    [
        (GPU, ["--batch=0"], "use 1 to 256"),
        (GPU, ["--precision=int8"], "use fp32, tf32"),
        (GPU, ["--bacth=1"], "--bacth"),
        (GPU, ["--config=absent.json"], "cannot read the suite absent.json"),
        (GPU, ["--world=2"], "--share-gpu"),
        (GPU, ["--world=2", "--workload=infer"], "one rank"),
        (GPU, ["--cases=b1"], "matches no case"),
        (CPU, ["--mode=graph"], "needs a GPU"),
        (CPU, ["--precision=tf32"], "use --precision fp32"),
    ],
)
def test_bad_input_is_explained(machine, flags, message):
    with pytest.raises(UsageError, match=message):
        plan(machine, *flags)


@pytest.mark.parametrize("content", [b"\xff\xd8", b"[]", b'{"batch": [1]}', b'{"relspeed": 1, "per_process": true}'])
def test_the_output_replaces_only_an_earlier_result(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content)
    with pytest.raises(UsageError, match="something other than the result"):
        pytorch_runner.run(parse_options([f"--output={path}"]))
    path.write_text('{"relspeed": 1, "cases": []}')
    pytorch_runner.check_replaceable(path)


@pytest.mark.parametrize("cache", ["file", "file/folder"])
def test_a_cache_that_cannot_be_a_folder_is_refused(tmp_path, cache):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(UsageError, match="name another with --cache"):
        pytorch_runner.run(parse_options([f"--cache={tmp_path / cache}"]))
    assert (tmp_path / "file").read_text() == "kept"


def test_waves_are_even_and_keep_worlds_apart():
    jobs = plan(GPU, "--batch=1,2,4,8,16", "--world=1,2", "--share-gpu")
    waves = list(schedule.waves(jobs, GPU, 8))
    assert [len(wave) for wave in waves] == [5, 5, 5]
    assert [job for wave in waves for job in wave] == jobs


def test_a_small_gpu_prepares_one_case_at_a_time():
    small = Machine(1, True, 4 * 2**30, {})
    assert [len(wave) for wave in schedule.waves(plan(small), small, None)] == [1, 1, 1, 1]


def test_the_slowest_rank_counts_in_each_step():
    assert schedule.slowest_rank([measured(1, 5), measured(2, 3)])["samples"] == [2, 5]


def test_throughput_counts_the_slow_steps_too():
    metrics = pytorch_runner.describe_times([41, *[1] * 9], Case("train", "fp32", 4, world=2))
    assert [metrics[key] for key in ("p50_ms", "p90_ms", "p99_ms", "images_per_s")] == [1, 1, 41, 1600]


def test_a_case_is_its_fastest_mode_unless_one_failed():
    jobs = plan(GPU, "--workload=infer", "--batch=1,2,4", "--mode=graph,compiled")
    given = {(1, "graph"): measured(2), (1, "compiled"): measured(1, 3, 3)}
    given |= {(2, "graph"): measured(1), (2, "compiled"): Failure("no memory")}
    outcomes = {job: given[job.case.batch, job.mode] for job in jobs if job.case.batch < 4}
    fastest, failed, unreached = pytorch_runner.describe(jobs, outcomes, GPU)["cases"]
    assert (fastest["samples"], fastest["method"], fastest["metrics"]["compiled_ms"]) == ([2], {"mode": "graph"}, 3)
    assert (failed["samples"], failed["error"]) == ([], "compiled: no memory")
    assert "ended before" in unreached["error"]


@pytest.mark.parametrize(("gpus", "shared"), [(0, None), (1, True), (2, None)])
def test_a_shared_gpu_is_marked(gpus, shared):
    job = Job(Case("train", "fp32", 1, world=2), "eager", gpus, 0, 1, 0)
    assert pytorch_runner.describe_case(job.case, {job: measured(1)})["settings"].get("shared_gpu") == shared


@pytest.mark.parametrize(
    ("behaviour", "timeout_s", "message"),
    [("raise", 60, "rank 1: MemoryError: out of memory$"), ("die", 60, "rank 1: .*status 9"), ("hang", 0.1, "0.1 s")],
)
def test_a_failing_rank_ends_its_own_group_only(behaviour, timeout_s, message):
    multiprocessing.set_start_method("spawn", force=True)
    with (
        closing(Group("staged.rank", [("hang",), (behaviour,)])) as failing,
        closing(Group("staged.rank", [("a",), ("b",)])) as sound,
    ):
        pids = failing.collect(60)
        sound.collect(60)
        failing.resume()
        with pytest.raises(Failure, match=message):
            failing.collect(timeout_s)
        for pid in pids:
            with pytest.raises(ProcessLookupError):
                os.kill(pid, 0)
        sound.resume()
        assert sound.collect(60) == ["a", "b"]
