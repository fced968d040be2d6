"""rn50 bench, check and env."""

import functools
import json
import resource
import statistics

import pytest

BRIEF = ("--image-size", 32, "--steps", 2, "--warmup", 0)
TINY = ("--batch", 2, *BRIEF)


def bench(rn50, *args, **options):
    return json.loads(rn50.output("bench", "--format", "json", *args, **options))


def names(result):
    return [case["name"] for case in result["cases"]]


@pytest.fixture(scope="module")
def result(rn50):
    return bench(rn50, *TINY)


def test_a_result_says_what_was_measured(result):
    assert result["relspeed"] == 1
    assert names(result) == ["train/fp32/b2/32px", "infer/fp32/b2/32px"]
    assert {"cpu", "compiler", "compiler_flags"} <= result["environment"].keys()
    train, infer = result["cases"]
    assert train["settings"] == {
        "model": "resnet50",
        "workload": "train",
        "input_shape": [2, 3, 32, 32],
        "precision": "fp32",
        "world": 1,
    }
    assert (train["unit"], len(train["samples"])) == ("ms", 2)
    assert train["memory_bytes"] > 3 * 4 * 25_557_032 > infer["memory_bytes"] > 4 * 25_557_032
    assert train["kernels"]["layer3.0.conv2 wgrad"] and infer["kernels"]["layer3.0.conv2"]
    assert "parts" not in train


def test_throughput_is_images_over_time_and_percentiles_are_of_the_steps(rn50, tmp_path):
    flags = "--workload", "infer", "--batch", 2, "--image-size", 32, "--steps", 11
    row = rn50.output("bench", *flags, "--output", tmp_path / "result").splitlines()[-1].split()
    (case,) = json.loads((tmp_path / "result").read_text())["cases"]
    metrics, ms = case["metrics"], sorted(case["samples"])
    assert metrics["images_per_s"] == pytest.approx(11 * 2 * 1000 / sum(ms), rel=1e-9)
    assert [metrics[f"p{percent}_ms"] for percent in (50, 90, 99)] == [ms[5], ms[9], ms[10]]
    assert row[1:7] == [*(f"{ms[i]:.3f}" for i in (5, 9, 10, 0, 10)), "11"]


def test_a_sustained_run_lasts_as_long_as_asked_and_shows_its_course(rn50, tmp_path):
    (tmp_path / "suite").write_text('{"workload": "infer", "batch": 1, "image_size": 32, "steps": 1}')
    table = rn50.output("bench", "--config", tmp_path / "suite", "--duration", "0.5s", "--output", tmp_path / "result")
    (case,) = json.loads((tmp_path / "result").read_text())["cases"]
    timeline, left = case["health"]["timeline"], case["samples"]
    assert timeline[-1]["end_s"] >= 0.5 and all(row["end_s"] < 0.5 for row in timeline[:-1])
    for row, line in zip(timeline, table.partition("over time")[2].splitlines()[2:], strict=True):
        own, left = left[: row["steps"]], left[row["steps"] :]
        assert row["p50_ms"] == pytest.approx(statistics.median(own))
        assert line.split()[1:3] == [str(row["steps"]), f"{row['p50_ms']:.3f}"]
    assert not left


def test_the_output_check_follows_the_seed_but_not_the_method(rn50, result):
    unfused = bench(rn50, "--batch", 2, "--image-size", 32, "--steps", 1, "--warmup", 1, "--no-fusion")
    for ours, theirs in zip(result["cases"], unfused["cases"], strict=True):
        assert (ours["method"]["fusion"], theirs["method"]["fusion"]) == (True, False)
        assert theirs["check"]["name"] == ours["check"]["name"]
        assert theirs["check"]["values"] == pytest.approx(ours["check"]["values"], abs=1e-3)
    ours = result["cases"][1]["check"]
    reseeded = bench(rn50, *TINY, "--workload", "infer", "--seed", 1)["cases"][0]["check"]
    assert reseeded["name"] != ours["name"]
    assert reseeded["values"] != pytest.approx(ours["values"], abs=1e-3)


def test_relspeed_picks_cases_and_a_file(rn50, tmp_path):
    variables = {
        "RELSPEED_CASES": "infer/fp32/b12/32px\ninfer/fp32/b2/32px\nof another runner",
        "RELSPEED_OUTPUT": str(tmp_path / "result.json"),
        "RELSPEED_PROFILE": "1",
    }
    table = rn50.output("bench", "--batch", "1,2", *BRIEF, env=variables)
    saved = json.loads((tmp_path / "result.json").read_text())
    assert names(saved) == ["infer/fp32/b2/32px"]
    assert saved["cases"][0]["parts"]
    assert "images/s" in table and "layer4.2.conv3" in table


def test_parts_explain_the_step_and_match_the_trace(rn50, tmp_path):
    (case,) = bench(rn50, *TINY, "--cases", "train/*", "--profile", "--trace", tmp_path / "trace.json")["cases"]
    assert sum(part["ms"] for part in case["parts"]) == pytest.approx(statistics.median(case["samples"]))
    assert {part.get("phase") for part in case["parts"]} == {"forward", "dgrad", "wgrad", "optimiser", None}
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["name"] for event in slices] == list(case["kernels"])
    assert {event["tid"] for event in slices} == {event["tid"] for event in events if event["name"] == "thread_name"}


@pytest.mark.parametrize("suite", ["quick", "full", "oneflow"])
def test_suites_load_and_flags_win(rn50, root, suite):
    config = root / "configs" / f"{suite}.json"
    result = bench(rn50, "--config", config, "--workload", "infer", "--precision", "fp32", "--cases", "*/b1/*", *BRIEF)
    assert names(result) == ["infer/fp32/b1/32px"]


def test_a_failed_case_has_no_time_and_spares_the_others(rn50, tmp_path):
    path = tmp_path / "result.json"
    args = ("bench", *TINY, "--workload", "infer", "--precision", "bf16,fp32")
    assert "cannot run bf16" in rn50.refusal(*args, "--output", path)
    failed, sound = json.loads(path.read_text())["cases"]
    assert "bf16" in failed["error"] and not failed.get("samples")
    assert sound["samples"]
    assert "failed: " in rn50.output(*args, env={"RELSPEED_OUTPUT": str(path)})


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--batch", 0), "1 to 256"),
        (("--batch", "2,257"), "1 to 256"),
        (("--image-size", 31), "32"),
        (("--steps", 0), "steps"),
        (("--steps", 5, "--duration", 1), "give one of them"),
        (("--bacth", 2), "--bacth"),
        (("--precision", "int8"), "int8"),
        (("--config", "absent.json"), "absent.json"),
        (("--cases", "nothing"), "matches no case"),
        (("--workload", "infer", "--world", 2), "one rank"),
        (("--workload", "train", "--batch", 1, "--image-size", 32), "no variance"),
        (("--batch", 256, "--image-size", 4096), "smaller batch"),
        (("--output", "/absent/result.json"), "/absent"),
    ],
)
def test_bad_usage_gets_one_line(rn50, args, words):
    assert words in rn50.refusal("bench", *args)


def test_cuda_without_a_gpu_says_what_is_missing(rn50):
    causes = ("built without CUDA", "no NVIDIA driver", "no usable GPU")
    message = rn50.refusal("bench", "--device", "cuda")
    assert any(cause in message for cause in causes), message


def test_running_out_of_memory_gets_one_line(rn50):
    if "sanitize" in rn50.output("env"):
        pytest.skip("ASan needs more address space than the limit leaves")
    args = ("bench", "--workload", "train", "--batch", 256, "--image-size", 448)
    assert "memory" in rn50.refusal(*args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (8 << 30,) * 2))


def test_no_limit_on_address_space_leaves_openblas_waiting_for_its_buffer(rn50):
    if "sanitize" in rn50.output("env"):
        pytest.skip("ASan needs more address space than the limit leaves")
    args, refusals = ("bench", "--device", "cpu", "--workload", "infer", *TINY), ""
    for limit in range(100 << 20, 4 << 30, 100 << 20):  # in steps smaller than that buffer
        restrict = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (limit, limit))
        done = rn50.run(*args, env={"OMP_NUM_THREADS": "2"}, preexec_fn=restrict)  # with one, it starts no thread
        if done.returncode == 0:
            break
        refusals += done.stderr
    assert done.returncode == 0 and "ulimit -v" in refusals


def test_falling_back_to_the_cpu_is_said(rn50):
    done = rn50.run("env", "--format", "json", env={"NCCL_DEBUG": "WARN"})
    assert "running on the CPU" in done.stderr
    environment = json.loads(done.stdout)
    assert (environment["device"], environment["env.NCCL_DEBUG"]) == ("cpu", "WARN")


def test_check_says_why_a_step_is_not_held_against_the_cpu(rn50):
    report = rn50.output("check", "--model", "resnet18", "--workload", "train", "--batch", 2, "--image-size", 32)
    assert "the step against the CPU: finite, but too chaotic to compare" in report
    assert report.count("tensors agree") == 2


def test_check_passes_with_replays(rn50):
    report = rn50.output("check", "--workload", "infer", "--batch", 1, "--image-size", 33, "--replays", 2)
    assert "infer/fp32/b1/33px on cpu: ok" in report
    assert "2 of 2 give the same bits" in report
