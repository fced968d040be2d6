"""What each tool prints or saves: read to its values, as people save it, and never compared with unlike work."""

import json
from pathlib import Path

import pytest

LLAMA = {"llama 1B Q4_0/pp512": 9000.5, "llama 1B Q4_0/tg128/flash_attn=0": 250.25}
LLAMA["llama 1B Q4_0/tg128/flash_attn=1"] = 275
VLLM = {"serve/output_throughput": 1600, "serve/median_ttft": 52.5, "serve/median_tpot": 9.25, "serve/median_itl": 8.75}
VALUES = {
    "llama.jsonl": LLAMA,
    "llama.md": LLAMA,
    "vllm.json": VLLM,
    "vllm.txt": VLLM,
    "nccl.txt": {
        "nccl/1024B/out-of-place": 12.5,
        "nccl/1024B/in-place": 12.25,
        "nccl/1048576B/out-of-place": 40.75,
        "nccl/1048576B/in-place": 40.25,
    },
    "triton.txt": {
        "scale-fp16/M=256/fp16/Triton [FP16]": 120.5,
        "scale-fp16/M=256/fp16/Torch": 100.25,
        "scale-fp16/M=1024/bf16/Triton [FP16]": 800.75,
        "scale-fp16/M=1024/bf16/Torch": 640,
        "softmax/(8, 2)/Triton": 4.5,
    },
    "trtexec-log.txt": {"trtexec": 2.55, "trtexec/throughput": 395.5},
    "mlperf.txt": {"Server/samples per second": 498.25, "Server/99th percentile latency": 9500000},
    "criterion.txt": {"parse/small": 1.25, "parse/a name that needs a line of its own": 1.005, "sort": 26251},
}
# A figure, the same made twice as bad, and the same misspelt.
EDITS = {
    "llama.jsonl": ('"avg_ts": 9000.5', '"avg_ts": 4500.25', '"avg_ts": 9000,5'),
    "llama.md": ("9000.50", "4500.25", "9.000,50"),
    "vllm.json": ("52.5", "105", '"52,5"'),
    "vllm.txt": ("1600.00", "800.00", "1,600.00"),
    "nccl.txt": ("40.75", "81.50", "40,75"),
    "triton.txt": ("800.750000", "400.375000", "800,750,00"),
    "trtexec-log.txt": ("2.55 ms", "5.1 ms", "2,55 ms"),
    "mlperf.txt": ("9500000", "19000000", "9,500,000"),
    "criterion.txt": ("1.0050 ms", "2.0100 ms", "1,0050 ms"),
}


def sample(name):
    return (Path(__file__).parent / "data" / name).read_text()


def edited(name, old, new):
    assert old in sample(name)
    return sample(name).replace(old, new)


SAVED_FORMS = {
    "as it is": lambda text: text,
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "in Latin-1": lambda text: text.encode("latin-1"),
    "in a note": lambda text: f"Results of 5 May, 2 GPUs\n\n```\n{text}```\n[info] done, took a while\n",
    "in a CI's log": lambda text: "".join(f"2026-01-05T10:00:00.1234567Z {line}\n" for line in text.splitlines()),
}


@pytest.mark.parametrize("name", VALUES)
def test_a_file_gives_its_values_however_it_was_saved(desk, name):
    for form, save in SAVED_FORMS.items():
        done = desk.read(save(sample(name)))
        assert (done.code, done.values) == (0, VALUES[name]), (form, done.said)
        assert "a table is left out" not in done.said


@pytest.mark.parametrize("name", ["llama.md", "vllm.txt", "nccl.txt", "trtexec-log.txt", "mlperf.txt", "criterion.txt"])
def test_letter_case_changes_no_value(desk, name):
    for change in (str.lower, lambda text: text.replace("µ", "u").upper()):
        done = desk.read(change(sample(name)))
        assert list(done.values.values()) == list(VALUES[name].values()), done.said


@pytest.mark.parametrize("name", VALUES)
def test_a_loss_fails_and_a_misspelt_number_is_named(desk, name):
    figure, worse, misspelt = EDITS[name]
    done = desk.compare(sample(name), edited(name, figure, worse))
    assert done.code == 1 and sorted(done.speeds.values())[:2] == pytest.approx([0.5, 1]), done.said
    done = desk.read(edited(name, figure, misspelt))
    assert done.code == 2 and "number" in done.said and "decimal" in done.said, done.said


@pytest.mark.parametrize("name", VALUES)
def test_runs_one_after_another_are_runs(desk, name):
    done = desk.read(sample(name) * 3)
    assert done.values == VALUES[name], done.said
    assert {len(case["samples"]) for case in done.head.values()} == {3}


@pytest.mark.parametrize("base, head", [("llama.jsonl", "llama.md"), ("vllm.json", "vllm.txt")])
def test_a_tools_table_compares_with_its_json(desk, base, head):
    assert desk.compare(sample(base), sample(head)).speeds == dict.fromkeys(VALUES[base], 1)


@pytest.mark.parametrize(
    "name, old, new, setting",
    [
        ("llama.jsonl", '"n_gpu_layers": 99', '"n_gpu_layers": 10', "n_gpu_layers"),
        ("llama.md", "CUDA", "CPU", "backends"),
        ("vllm.json", '"max_concurrency": 8', '"max_concurrency": null', "max_concurrency"),
        ("vllm.txt", "20480", "10240", "total_input_tokens"),
        ("nccl.txt", "Rank  1", "Rank  7", "ranks"),
        ("nccl.txt", "all_reduce", "reduce_scatter", "collective"),
        ("trtexec-log.txt", "8x3x", "1x3x", "input_shapes"),
        ("trtexec-log.txt", "FP32+FP16", "FP32+INT8", "precision"),
        ("mlperf.txt", "target_qps : 500", "target_qps : 100", "target_qps"),
        ("nvbench.json", "nv/cold/time/gpu", "nv/cold/time/other", "measurement"),
    ],
)
def test_unlike_work_is_not_compared(desk, name, old, new, setting):
    done = desk.compare(sample(name), edited(name, old, new))
    assert done.code == 2 and f"different work: {setting} is" in done.said, done.said


@pytest.mark.parametrize(
    "name, old, new, cause",
    [
        ("vllm.json", '"completed": 40, "failed": 0', '"completed": 30', "10 of 40 requests failed"),
        ("vllm.txt", "=" * 50, "", "cut off"),
        ("nccl.txt", "25.73      0", "25.73     12", "12 elements of its output are wrong"),
        ("nccl.txt", "0 OK", "3 FAILED", "the run failed"),
        ("nccl.txt", "   26.05    N/A", "", "line 13: this row does not fit"),
        ("nccl.txt", "-1node1", "-1elsewhere", "NCCL_DEBUG_FILE"),
        ("nccl.txt", "262144     float", "262144    posit8", "line 13"),
        ("mlperf.txt", ": VALID", ": INVALID\n  Min queries satisfied : NO", "min queries satisfied: no"),
        ("trtexec-log.txt", "PASSED", "FAILED", "the run failed"),
        ("trtexec-log.txt", "GPU Compute Time", "Skipped", "no line"),
        ("triton.txt", "M dtype", "M  ... ", "to_string"),
        ("triton.txt", "640.000000", "640.", "do not line up"),
        ("triton.txt", "Triton (Time (µs))", "            Triton", "UNIT"),
        ("triton.txt", "                 4.5", " 4.5", "do not line up"),
        ("criterion.txt", " 1.0200 ms]", "", "line 5"),
        ("llama.md", "|  250.25 ± 1.50 |", "|", "not a finite number"),
        ("llama.jsonl", '"samples_ts": [274.0, 276.0]}', '"samples_ts": [27', "cut off"),
    ],
)
def test_a_broken_run_is_not_green(desk, name, old, new, cause):
    done = desk.compare(sample(name), edited(name, old, new))
    assert done.code == 2 and cause in done.said, done.said


def test_nccl_tests_of_other_versions_give_the_same_cases(desk):
    old = (
        "#  size  count   type  redop   time  algbw  busbw  error   time  algbw  busbw  error\n"
        "   1024    256  float    sum  12.50   0.08   0.08  2e-07  12.25   0.08   0.08  2e-07\n"
    )
    new = (
        "3: #  size count type redop root time algbw busbw #wrong i_min time algbw busbw #wrong i_min timestamp\n"
        "3: 1024 256 float sum -1 25.0 0.04 0.04 0 20.1 24.5 0.04 0.04 0 20.2 2026-01-05 10:00:00\n"
    )
    assert desk.compare(old, new).speeds == {"nccl/1024B/out-of-place": 0.5, "nccl/1024B/in-place": 0.5}
    blank_redop = old.replace("sum", "   ")
    assert list(desk.read(old + blank_redop).values)[::2] == [
        "nccl/1024B/out-of-place/redop=sum",
        "nccl/1024B/out-of-place/redop=none",
    ]


def test_trtexec_7_gives_the_median_under_its_heading(desk):
    lines = ["Host Latency", "median: 4 ms (end to end 5 ms)", "throughput: 0 qps", "GPU Compute", "median: 3.5 ms"]
    assert desk.read("".join(f"[01/05/2021-10:00:00] [I] {line}\n" for line in lines)).values == {"trtexec": 3.5}


def test_the_other_benchmarks_of_vllm_and_cargo_criterion(desk):
    offline = {"elapsed_time": 2, "num_requests": 9, "requests_per_second": 4.5, "tokens_per_second": 900}
    latency = {"avg_latency": 0.25, "latencies": [0.2, 0.3], "percentiles": {"50": 0.25}}
    criterion = {"reason": "benchmark-complete", "id": "norm", "typical": {"estimate": 31.5, "unit": "ns"}}
    text = "\n".join(map(json.dumps, [offline, latency, criterion, {"reason": "group-complete"}]))
    assert desk.read(text).values == {"throughput": 900, "latency": 0.25, "norm": 31.5}


def test_tritons_folder_keeps_its_plots_apart(desk):
    for plot, rate in (("forward", 10), ("backward", 4)):
        desk.put(f"saved/{plot}.csv", f"N,Triton (TFLOPS)\n1024.000000,{rate}.000000\n")
        desk.put(f"saved/{plot}.png", b"\x89PNG")
    assert desk.run("report", "saved", "saved").values == {"backward/N=1024/Triton": 4, "forward/N=1024/Triton": 10}


def test_a_go_benchmarks_own_prints_change_nothing(desk):
    text = (
        "goos: linux\n"
        "BenchmarkSetup done, n = 1\n"
        "BenchmarkA-2   \tBenchmarkSetup done, n = 100\n7 3 items\ntook 5 ns/op\n     100\t       11 ns/op\n"
        "working...BenchmarkB-2   \tworking...     100\t       22 ns/op\n"
        "42BenchmarkC-2   \t42     100\t       33 ns/op\n"
        "--- BENCH: BenchmarkC-2\n    c_test.go:10: took 100 5 ns/op\n"
        "BenchmarkD-2   \tx\n     100\t       44.5 tok/s\n"
        "BenchmarkE-2   \t       0\t       NaN ns/op\n"
    )
    done = desk.read(text)
    assert done.values == {"BenchmarkA-2": 11, "BenchmarkB-2": 22, "BenchmarkC-2": 33, "BenchmarkD-2": 44.5}
    assert "BenchmarkE-2 was skipped" in done.said


@pytest.mark.parametrize(
    "line", ["BenchmarkB-2 \t", "BenchmarkB-2 \t 9\t 1 234 ns/op", "BenchmarkB-2 \t 9\t 5 ns/opdone", " 9\t 5 ns/op"]
)
def test_a_go_line_that_cannot_be_read_is_refused(desk, line):
    done = desk.read(f"BenchmarkA-2 \t 9\t 5 ns/op\n{line}\nPASS\n")
    assert done.code == 2 and "line 2" in done.said, done.said


def test_refusals_name_the_flag_that_helps(desk):
    row = '{"name": "a", "real_time": 5, "time_unit": "ms"}'
    printed_into = f'{{\n"context": {{}},\n"benchmarks": [\n{row}opened 1 device\n,{row}]}}'
    assert "--benchmark_out" in desk.read(printed_into).said
    done = desk.read({"results": [{"command": "true", "times": [0, 0.001, 0.001]}]})
    assert done.code == 2 and "hyperfine with -N" in done.said


def test_cpu_time_is_kept_as_a_metric(desk):
    rows = [{"name": "a", "real_time": 9, "cpu_time": us, "time_unit": "us"} for us in (2000, 3000, 9000)]
    assert desk.read({"context": {}, "benchmarks": rows}).head["a"]["metrics"]["cpu_ms"] == 3
    runs = [{"results": [{"command": "a", "times": [1], "user": user, "system": 0.25}]} for user in (0.25, 0.75)]
    assert desk.read("".join(map(json.dumps, runs))).head["a"]["metrics"]["cpu_ms"] == 750


def test_a_servers_log_in_front_of_a_figure_of_vllm_drops_nothing(desk):
    text = sample("vllm.txt")
    mixed = "".join(line.replace("Median", "INFO 10:00: okMedian") for line in text.splitlines(keepends=True))
    mixed = mixed.replace("Output token", "INFO: Output token").replace("============ Serving", "ok==== Serving")
    assert desk.read(mixed).values == desk.read(text).values and len(desk.read(text).values) == 4


@pytest.mark.parametrize("other, line", [("compiling\n", 5), ("compiling", 4)])
def test_a_print_between_tritons_rows_drops_none(desk, other, line):
    text = sample("triton.txt").replace("1  1024.0", other + "1  1024.0")
    assert f"line {line}: other text has cut this row off" in desk.read(text).said


def test_pytest_that_timed_nothing_is_told_why(desk):
    assert "without --benchmark-disable or xdist's -n" in desk.read("..   [100%]\n2 passed in 0.01s\n").said
