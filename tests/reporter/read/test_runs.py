"""Which measurements are one case, and which are runs of it."""

import json

import pytest


def gbench(*rows, **context):
    return {"context": context, "benchmarks": [{"run_type": "iteration", "time_unit": "ms", **row} for row in rows]}


def native(*cases):
    return {"relspeed": 1, "cases": [{"name": name, "unit": "ms", "samples": samples} for name, *samples in cases]}


def nvbench(*states, gpus=("A", "A", "A", "A")):
    def state(device, axes, seconds):
        mean = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": str(seconds)}]}
        return {"name": f"Device={device} {axes}", "device": device, "summaries": [mean]}

    devices = [{"id": k, "name": name} for k, name in enumerate(gpus)]
    benchmarks = [{"name": "scan", "states": [state(*s) for s in states]}]
    return {"meta": {"version": {"json": {"major": 1}}}, "devices": devices, "benchmarks": benchmarks}


WITH_NAMES = {
    "native": lambda rows: native(*rows),
    "Google Benchmark": lambda rows: gbench(*({"name": n, "repetition_index": 0, "real_time": x} for n, x in rows)),
    "nvbench": lambda rows: nvbench(*((0, n, x) for n, x in rows)),
    "pytest": lambda rows: {"benchmarks": [{"fullname": n, "stats": {"median": x}} for n, x in rows]},
    "pyperf": lambda rows: {"benchmarks": [{"metadata": {"name": n}, "runs": [{"values": [x]}]} for n, x in rows]},
    "hyperfine": lambda rows: {"results": [{"command": n, "times": [x, x, x]} for n, x in rows]},
    "action": lambda rows: [{"name": n, "unit": "ms", "value": x} for n, x in rows],
}


@pytest.mark.parametrize("tool", WITH_NAMES)
def test_a_repeated_or_endless_name_refuses_nothing(desk, tool):
    long = "é" * 3000
    base, head = (WITH_NAMES[tool]([("a", 1), ("a", x), (long + "1", 1), (long + "2", x)]) for x in (1, 2))
    done = desk.compare(base, head)
    assert done.code == 1 and list(done.speeds.values()) == pytest.approx([1, 0.5, 1, 0.5]), done.said
    first, second, *shortened = done.speeds
    assert second == first + "#2" and all(len(name) < 200 for name in shortened)


def test_hyperfines_parameters_tell_equal_names_apart(desk):
    rows = [{"command": name, "parameters": {"n": n}, "times": [int(n)]} for name, n in ("a1", "a2", "b3")]
    assert desk.read({"results": rows}).values == {"a/n=1": 1, "a/n=2": 2, "b": 3}


def test_google_benchmarks_own_fields_say_what_a_row_is(desk):
    def summary(statistic, ms):
        fields = {"run_type": "aggregate", "run_name": "sum", "aggregate_name": statistic}
        return {"name": f"sum_{statistic}", "real_time": ms, **fields}

    shuffled = [{"name": "copy", "family_index": k, "real_time": ms} for k, ms in ((4, 9), (2, 1))]
    done = desk.read(gbench(*shuffled, summary("median", 3), summary("running_median", 70)))
    assert done.values == {"copy#2": 9, "copy": 1, "sum": 3}


def test_google_benchmarks_aggregates_alone_still_show_a_longer_mean(desk):
    def side(mean):
        rows = [{"aggregate_name": name, "real_time": ms} for name, ms in (("mean", mean), ("median", 3))]
        return gbench(*({"name": "sum_x", "run_type": "aggregate", "run_name": "sum", **row} for row in rows))

    done = desk.compare(side(3), side(6))
    assert (done.code, done.speeds) == (1, {"sum": 0.5}), done.said


def test_a_gpu_under_another_index_is_the_same_gpu(desk):
    done = desk.compare(nvbench((3, "N=8", 1), gpus="BBBA"), nvbench((0, "N=8", 2), gpus="A"))
    assert done.speeds == {"scan/Device=3 N=8": 0.5}, done.said
    done = desk.compare(nvbench((2, "N=8", 1), (3, "N=8", 4)), nvbench((0, "N=8", 1), (1, "N=8", 8)))
    assert done.speeds == {"scan/Device=2 N=8": 1, "scan/Device=3 N=8": 0.5}
    runs = "".join(json.dumps(nvbench((device, "N=8", device))) for device in (1, 2))
    assert desk.read(runs).head["scan/Device=1 N=8"]["samples"] == [1, 2]


def put_runs(desk, side, ms):
    for run in range(3):
        rows = ({"name": "conv", "real_time": ms + run / 100 + k / 1000} for k in (-1, 0, 500))
        desk.put(f"{side}/day{run % 2}/run{run}.json", gbench(*rows))


@pytest.mark.parametrize("form", ["{}", "{}/", "{}/*/run?.json"])
def test_each_saved_run_is_one_sample(desk, form):
    put_runs(desk, "base", 10)
    put_runs(desk, "head", 20)
    base, head = form.format("base"), form.format("head")
    for done in (desk.run("report", base, head), desk.run("compare", "--base", base, "--head", head)):
        assert done.code == 1 and sorted(done.head["conv"]["samples"]) == [20, 20.01, 20.02], done.said


def test_a_folder_may_hold_notes_but_no_failed_run(desk):
    put_runs(desk, "runs", 10)
    desk.put("runs/README.md", "From the night of 5 May.")
    desk.put("runs/.cache/old.json", gbench({"name": "conv", "real_time": 99}))
    done = desk.run("report", "runs", "runs")
    assert done.values == {"conv": 10.01} and "README.md holds no result" in done.said
    desk.put("runs/run9.json", "")
    assert "runs/run9.json: it is empty" in desk.run("report", "runs", "runs").said


def test_runs_must_be_alike(desk):
    on_two_gpus = "".join(json.dumps(gbench({"name": "a", "real_time": 1}, gpu=gpu)) for gpu in "XY")
    assert 'runs on both "X" and "Y"' in desk.read(on_two_gpus).said
    case = {"name": "a", "unit": "ms", "samples": [1]}
    unlike = "".join(json.dumps({"relspeed": 1, "cases": [case | {"settings": {"batch": b}}]}) for b in (1, 2))
    assert 'different "settings"' in desk.read(unlike).said


def test_runs_of_any_format_and_unit_join(desk):
    desk.put("runs/1.json", native(("a", 1, 2, 9)))
    desk.put("runs/2.csv", "name,value,unit\na,3000,us\nname,value,unit\na,0.004,s\n")
    assert desk.run("report", "runs", "runs").head["a"]["samples"] == [2, 3, 4]


def test_a_sweep_saved_as_files_is_cases_and_not_runs(desk):
    for batch in (1, 8):
        desk.put(f"runs/{batch}.csv", f"name,batch,value,unit\nconv,{batch},{batch},ms\n")
    assert desk.run("report", "runs", "runs").values == {"conv/batch=1": 1, "conv/batch=8": 8}


def test_a_runner_is_asked_for_the_names_that_it_knows(desk):
    script = """echo name,batch,value,unit
        for name in conv pool; do
            echo $name | grep -qE "${RELSPEED_FILTER:-.}" && echo $name,1,1,ms && echo $name,8,8,ms
        done; echo "$RELSPEED_FILTER" >>filters"""
    done = desk.run("compare", "--base", script, "--head", script, "--cases", "conv/batch=8", "--max-pairs", "3")
    assert done.code == 0 and done.speeds == {"conv/batch=8": 1}, done.said
    assert "^(conv/batch=8|conv)$" in (desk.folder / "filters").read_text()


def test_two_programs_may_name_a_benchmark_alike(desk):
    programs = (("one/blas", 1), ("one/fft", 5), ("two/blas", 3))
    text = "".join(json.dumps(gbench({"name": "a", "real_time": ms}, executable=path)) for path, ms in programs)
    assert desk.read(text).values == {"a/program=blas": 2, "a/program=fft": 5}


UNTITLED = {
    "Triton": "M,Triton (ms)\n256.000000,{}\n",
    "old Triton": "M,Old\n256.000000,{}\n",
    "nccl-tests": "# size count type time algbw busbw error\n 1024 256 float {} 0.1 0.1 0\n",
}


@pytest.mark.parametrize("tool", UNTITLED)
def test_untitled_tables_are_never_pooled_unless_they_are_saved_runs_that_agree(desk, tool):
    def tables(*times):
        return "".join(map(UNTITLED[tool].format, times))

    desk.describe({"name": ["M"], "values": {"Old": "ms"}})
    base, head = desk.put("base", tables(10, 10, 10)), desk.put("head", tables(10, 10, 12.5))
    done = desk.run("compare", "--base", f"cat {base}", "--head", f"cat {head}")
    assert done.code == 1 and list(done.speeds.values()) == pytest.approx([1, 1, 0.8]), done.said
    assert [case["samples"] for case in desk.read(tables(10, 11)).head.values()] == [[10, 11]]
    assert "do not say what they are of" in desk.read(tables(10, 30)).said


def test_named_collectives_are_runs_however_they_differ(desk):
    text = "".join("all_gather_perf\n" + UNTITLED["nccl-tests"].format(us) for us in (10, 30))
    assert desk.read(text).values == {"nccl/1024B/out-of-place": 20}


def test_a_saved_table_may_have_another_letter_case(desk):
    text = "M,cuBLAS (TFLOPS)\n256.000000,{}\n"
    for other in (text.lower(), text.upper()):
        assert desk.compare(text.format(4), other.format(2)).speeds == {"M=256/cuBLAS": 0.5}
    assert desk.compare("ab,1,ms\nAB,1,ms\n", "Ab,1,ms\n").code == 2


def test_a_sweep_of_output_lengths_is_not_taken_for_runs(desk):
    def runs(*tokens):
        fields = {"completed": 4, "request_throughput": 1, "total_input_tokens": 8, "output_throughput": 100}
        return "".join(json.dumps(fields | {"total_output_tokens": n}) + "\n" for n in tokens)

    assert list(desk.read(runs(1000, 1040)).values) == ["serve/output_throughput"]
    assert 'differ in "total_output_tokens" ("1000" and "8000")' in desk.read(runs(1000, 8000)).said
    desk.describe({"settings": ["total_output_tokens"]})
    assert len(desk.read(runs(1000, 8000)).values) == 2
