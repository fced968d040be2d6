"""What only a GPU can show of rn50."""

import filecmp
import json
import math
import os
import statistics
import subprocess

import pytest

from peer.tensor_file import load

VISIBLE = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0")}
SMALL = ("--workload", "infer", "--batch", 1, "--image-size", 32, "--steps", 3, "--format", "json")


@pytest.fixture(scope="module", autouse=True)
def gpu(rn50):
    done = rn50.run("env", "--device", "cuda", env=VISIBLE)
    if done.returncode:
        pytest.skip(done.stderr.strip())


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def bench(rn50, cache, *args, flags=SMALL):
    done = rn50.run("bench", "--device", "cuda", *flags, *args, env=VISIBLE | {"RN50_CACHE": str(cache)})
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return result["environment"], result["cases"][0]


def test_a_result_names_the_gpu_and_explains_its_step(rn50, cache):
    environment, case = bench(rn50, cache, "--profile")
    assert {"gpu", "driver", "cuda", "cudnn"} <= environment.keys()
    assert case["health"]["sm_mhz"] > 0
    assert sum(part["ms"] for part in case["parts"]) == pytest.approx(statistics.median(case["samples"]))
    assert all(part["ms"] > 0 for part in case["parts"] if part["kind"] == "convolution")


def test_a_sustained_run_has_percentiles_and_the_clocks_over_time(rn50, cache):
    flags = ("--workload", "infer", "--batch", 1, "--image-size", 32, "--duration", 2, "--format", "json")
    case = bench(rn50, cache, flags=flags)[1]
    metrics, timeline = case["metrics"], case["health"]["timeline"]
    assert metrics["min_ms"] < metrics["p50_ms"] < metrics["p90_ms"] < metrics["p99_ms"] < metrics["max_ms"]
    assert metrics["images_per_s"] == pytest.approx(1000 / statistics.fmean(case["samples"]))
    assert sum(row["steps"] for row in timeline) == metrics["steps"] and timeline[-1]["end_s"] >= 2
    assert all(row["sm_mhz"] > 0 and row["temperature_c"] > 0 and row["power_w"] > 0 for row in timeline)


def test_only_a_layer_that_the_kernel_before_has_done_takes_no_time(rn50, cache):
    large = ("--workload", "infer", "--batch", 8, "--precision", "fp16", "--format", "json")
    parts = bench(rn50, cache, "--profile", flags=large)[1]["parts"]
    convolutions = [part for part in parts if part["kind"] == "convolution"]
    several = ("rn50:bottleneck", "rn50:stem pool conv")
    fused = [part for part in convolutions if part["kernel"].startswith(several)]
    fused = [part for part in fused if part["name"] != "conv1" and not part["name"].endswith(".conv2")]
    assert convolutions and [part for part in convolutions if part["ms"] == 0] == fused


def kernels(rn50, cache):
    return [part["kernel"] for part in bench(rn50, cache, "--profile")[1]["parts"] if part.get("kernel")]


def test_a_warm_cache_gives_the_same_kernels_and_stays_as_it_is(rn50, cache):
    first = kernels(rn50, cache)
    stored = {path: path.read_bytes() for path in cache.rglob("*.json")}
    assert kernels(rn50, cache) == first
    assert {path: path.read_bytes() for path in cache.rglob("*.json")} == stored


def test_the_choice_that_cost_least_in_the_step_is_run(rn50, tmp_path):
    cache = tmp_path  # which then holds this case's problems alone
    before = kernels(rn50, cache)
    path, rows, row, loser = next(
        (path, rows, row, place)
        for path in sorted(cache.rglob("conv_*.json"))
        for rows in [json.loads(path.read_text())]
        for row in rows.values()
        for place, name in enumerate(row.get("kernels", []))
        if name not in before
    )
    row["us"][loser] = -100
    row.pop("preset", None)
    path.write_text(json.dumps(rows))
    assert row["kernels"][loser] in kernels(rn50, cache)


def test_times_taken_beside_a_neighbour_are_taken_again_once_it_has_left(rn50, cache, tmp_path):
    """A row of a kernel that is no longer a candidate stays provisional, as no run asks for it."""

    def rows_after_a_run():
        bench(rn50, tmp_path, "--model=resnet18")
        files = {path.name: json.loads(path.read_text()) for path in tmp_path.rglob("*.json")}
        return {(name, key): row for name, rows in files.items() for key, row in rows.items()}

    def provisional(rows):
        return {key for key, row in rows.items() if row.get("provisional")}

    bench(rn50, cache)
    command = [rn50.program, "bench", "--device=cuda", *map(str, SMALL[:6]), "--duration=300s"]
    with subprocess.Popen(command, env=os.environ | VISIBLE | {"RN50_CACHE": str(cache)}) as neighbour:
        try:
            shared = rows_after_a_run()
            assert provisional(shared) and rows_after_a_run() == shared
        finally:
            neighbour.kill()
    alone = rows_after_a_run()
    assert provisional(alone) < provisional(shared)
    searched = {(name, key) for name, key in alone if key.startswith("in resnet18")}
    assert searched and not searched & provisional(alone)
    assert rows_after_a_run() == alone


def test_a_host_to_host_step_passes_the_check(rn50, cache):
    assert "ok" in on_gpu(rn50, cache, "check", "--workload=host-to-host", "--batch=1", "--image-size=32")


def test_a_damaged_tuning_cache_is_recovered_from(rn50, cache):
    bench(rn50, cache)
    files = [path for path in cache.rglob("*") if path.is_file()]
    assert files
    for path in files:
        content = path.read_bytes()
        path.write_bytes(b"\xff\0{" + content[: len(content) // 2])
    check = bench(rn50, cache)[1]["check"]
    expected = json.loads(rn50.output("bench", *SMALL))["cases"][0]["check"]["values"]
    assert check["values"] == pytest.approx(expected, abs=check["rtol"] * max(map(abs, expected)))


def on_gpu(rn50, cache, *args):
    done = rn50.run(*args, "--device=cuda", env=VISIBLE | {"RN50_CACHE": str(cache)})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_resumed_run_ends_with_the_bits_of_an_unbroken_one(rn50, cache, folder, small_weights, inputs):
    """In bf16, where the filters that a step reads are copies that must be made again."""
    train = "train", "--weights", small_weights, "--inputs", inputs, "--precision=bf16", "--deterministic"
    whole = on_gpu(rn50, cache, *train, "--steps=4", "--save", folder / "whole")
    kept = "--checkpoint", folder / "run", "--save", folder / "resumed"
    assert "".join(on_gpu(rn50, cache, *train, *kept, "--steps", steps) for steps in (2, 4)) == whole
    assert filecmp.cmp(folder / "whole", folder / "resumed", shallow=False)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.1)])
def test_a_head_of_seven_classes_agrees_with_the_cpu(rn50, cache, folder, small_weights, inputs, precision, tolerance):
    files = "--weights", small_weights, "--inputs", inputs
    before = load(small_weights)

    def outcome(run):
        run("infer", *files, "--save", folder / "logits")
        run("train", *files, "--lr=0.1", "--save", folder / "trained")
        after = load(folder / "trained")
        head = [zip(after[name].values, before[name].values, strict=True) for name in ("fc.weight", "fc.bias")]
        return [load(folder / "logits")["logits"].values, *([new - old for new, old in pairs] for pairs in head)]

    found = outcome(lambda *args: on_gpu(rn50, cache, *args, "--precision", precision))
    for ours, wanted in zip(found, outcome(rn50.output), strict=True):
        assert math.dist(ours, wanted) < tolerance * math.hypot(*wanted)
