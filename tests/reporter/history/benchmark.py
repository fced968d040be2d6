"""Times `relspeed history` on made-up histories, and `relspeed report` on a large comparison.

PYTHONPATH=tests/support python3 tests/reporter/history/benchmark.py build/bin/relspeed
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from cost import measure
from histories import Repository, record

SETTINGS = {"model": "resnet50", "workload": "train", "input_shape": [16, 3, 224, 224], "precision": "tf32", "world": 1}


def made_up(rng, cases, samples, level=1.0):
    result = record({f"train/tf32/b{i}": 1 for i in range(cases)}, **{f"key{i}": "some value" for i in range(20)})
    for case in result["cases"]:
        case.update(samples=[round(level * rng.lognormvariate(0, 0.01), 6) for _ in range(samples)], settings=SETTINGS)
    return result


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in time_a_large_comparison, time_histories:
            part(Path(sys.argv[1]).resolve(), Path(scratch), random.Random(1))
