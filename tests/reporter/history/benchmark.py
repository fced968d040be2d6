"""Times `relspeed history` on made-up histories, and `relspeed report` on large results and a large comparison.

PYTHONPATH=tests/support python3 tests/reporter/history/benchmark.py build/bin/relspeed
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from histories import Repository, record

SETTINGS = {"model": "resnet50", "workload": "train", "input_shape": [16, 3, 224, 224], "precision": "tf32", "world": 1}

# A child inherits the peak memory of the process that starts it, so a small one has to.
MEASURE = """
import os, subprocess, sys, time
start = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(f"{time.monotonic() - start:.2f} s, {used.ru_utime + used.ru_stime:.2f} s of CPU, {used.ru_maxrss // 1024} MB")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(title, folder, *command, refused=False):
    print(title, end=": ", flush=True)
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], cwd=folder, check=False)
    assert done.returncode == (2 if refused else 0)


def made_up(rng, cases, samples, level=1.0):
    result = record({f"train/tf32/b{i}": 1 for i in range(cases)}, **{f"key{i}": "some value" for i in range(20)})
    for case in result["cases"]:
        case.update(samples=[round(level * rng.lognormvariate(0, 0.01), 6) for _ in range(samples)], settings=SETTINGS)
    return result


def google_benchmark(rows):
    """A row for each repetition or aggregate, with one field a line, as the library writes it."""

    def row(index, case, statistic, sample):
        fields = {"name": f"BM_case/{case}" + (f"_{statistic}" if statistic else ""), "family_index": 0}
        fields |= {"per_family_instance_index": case, "run_name": f"BM_case/{case}", "repetitions": 100, "threads": 1}
        if statistic:
            fields |= {"run_type": "aggregate", "aggregate_name": statistic, "aggregate_unit": "time"}
        else:
            fields |= {"run_type": "iteration", "repetition_index": index % 100}
        fields |= {"iterations": 1000, "real_time": sample / 3, "cpu_time": sample / 3, "time_unit": "ms"}
        return "    {\n" + ",\n".join(f'      "{key}": {value!r}' for key, value in fields.items()) + "\n    }"

    text = ",\n".join(row(index, *fields).replace("'", '"') for index, fields in enumerate(rows))
    return f'{{"context": {{}}, "benchmarks": [\n{text}\n]}}'


def in_each_format(result):
    yield "native", json.dumps({**result, "per_process": False})
    rows = [(i, sample) for i, case in enumerate(result["cases"]) for sample in case["samples"]]
    yield "CSV", "name,value,unit\n" + "".join(f"case{i},{sample},ms\n" for i, sample in rows)
    yield "Go", "".join(f"BenchmarkCase{i}-8 100 {sample} ns/op\n" for i, sample in rows)
    yield "Google Benchmark", google_benchmark((i, None, sample) for i, sample in rows)
    aggregates = ((i, name, sample) for i, sample in rows[::100] for name in ("mean", "median", "stddev", "cv"))
    yield "Google Benchmark's aggregates", google_benchmark(aggregates)


def time_histories(program, folder, rng):
    for count, cases in (500, 30), (5000, 30), (500, 3500):
        repo = Repository(program, folder / f"{count}x{cases}")
        ids = repo.make_commits([f"Change {i}" for i in range(count)])
        repo.write_history((commit, made_up(rng, cases, 6, 1 + i // 400 / 10)) for i, commit in enumerate(ids))
        measure(f"page of {count} commits, {cases} cases", repo.folder, program, "history", "--format", "html")


def time_a_large_comparison(program, folder, rng):
    (folder / "result").write_text(json.dumps(made_up(rng, 10000, 20) | {"per_process": False}))
    sides = "--base", "cat result", "--head", "cat result"
    measure("compare of 10000 cases, 48 pairs", folder, program, "compare", *sides, "--min-pairs=48", "--save=saved")
    measure(f"report of that, {(folder / 'saved').stat().st_size >> 20} MB", folder, program, "report", "saved")


def time_results(program, folder, rng):
    for count in 1000, 10000:
        for form, text in in_each_format(made_up(rng, count, 100)):
            (folder / "result").write_text(text)
            title, refused = f"report of {count} cases, {form}", len(text) > 256 << 20
            measure(title, folder, program, "report", "result", "result", refused=refused)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in time_a_large_comparison, time_histories, time_results:
            part(Path(sys.argv[1]).resolve(), Path(scratch), random.Random(1))
