"""Times `relspeed history` on made-up histories of 500 and 5,000 commits, and `relspeed report` on large results.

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
sys.exit(status != 0)
"""


def measure(title, folder, *command):
    print(title, end=": ", flush=True)
    subprocess.run([sys.executable, "-c", MEASURE, *command], cwd=folder, check=True)


def made_up(rng, cases, samples, level=1.0):
    result = record({f"train/tf32/b{i}": 1 for i in range(cases)}, **{f"key{i}": "some value" for i in range(20)})
    for case in result["cases"]:
        case.update(samples=[round(level * rng.lognormvariate(0, 0.01), 6) for _ in range(samples)], settings=SETTINGS)
    return result


def in_each_format(result):
    yield "native", json.dumps({**result, "per_process": False})
    rows = [(i, sample) for i, case in enumerate(result["cases"]) for sample in case["samples"]]
    yield "CSV", "name,value,unit\n" + "".join(f"case{i},{sample},ms\n" for i, sample in rows)
    yield "Go", "".join(f"BenchmarkCase{i}-8 100 {sample} ns/op\n" for i, sample in rows)


def main(program, folder):
    rng = random.Random(1)
    for count in 500, 5000:
        repo = Repository(program, folder / str(count))
        ids = repo.make_commits([f"Change {i}" for i in range(count)])
        repo.write_history((commit, made_up(rng, 30, 6, 1 + i // 400 / 10)) for i, commit in enumerate(ids))
        measure(f"page of {count} commits", repo.folder, program, "history", "--format", "html")
    for count in 1000, 10000:
        for form, text in in_each_format(made_up(rng, count, 100)):
            (folder / "result").write_text(text)
            measure(f"report of {count} cases, {form}", folder, program, "report", "result", "result")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
