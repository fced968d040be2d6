"""What must hold for any comparison, tried on seeded random ones."""

import copy
import random

import pytest
from comparisons import case, comparison, result, runs

SEEDS = range(6)
TIMES = {"ns": 1e6, "us": 1e3, "ms": 1, "s": 1e-3}
RATES = {"B/s": 1e9, "MB/s": 1e3, "GB/s": 1, "GiB/s": 1e9 / 2**30}


def random_comparison(seed):
    """Times and rates whose ratios lie around the minimum. Odd seeds give sides that were measured apart."""
    rng = random.Random(seed)
    base = [case(f"c{i} é", 10 ** rng.uniform(-4, 4), unit=rng.choice(["ms", "GB/s"])) for i in range(40)]
    head = [entry | {"samples": [entry["samples"][0] * rng.uniform(0.8, 1.25)]} for entry in base]
    count, noise = rng.choice([6, 12]), rng.uniform(0.01, 0.03)
    saved = comparison(
        base=runs(result(*base), count, noise, seed), head=runs(result(*head), count, noise, seed + len(SEEDS))
    )
    for run in all_runs(saved) if seed % 2 else ():
        del run["pair"]
    return saved


def all_runs(saved):
    return [run for side in saved["sides"].values() for run in side["runs"]]


def column(judged, key):
    return {name: entry[key] for name, entry in judged["by_name"].items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_saving_and_loading_changes_nothing(report, tmp_path, seed):
    judged = report.json(random_comparison(seed), "--save", "once.json")
    assert report.json("once.json", "--save", "twice.json") == judged
    assert (tmp_path / "once.json").read_bytes() == (tmp_path / "twice.json").read_bytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_swapping_the_sides_inverts_the_ratio(report, seed):
    """Only an interval that gates nothing has the same risk at both ends, so that it turns round too."""
    saved = random_comparison(seed) | {"rules": {"thresholds": [{"cases": "*", "report_only": True}]}}
    forward = report.json(saved)
    backward = report.json(saved | {"sides": {"base": saved["sides"]["head"], "head": saved["sides"]["base"]}})
    for key, opposite in ("speed", "speed"), ("low", "high"), ("high", "low"):
        inverse = {name: 1 / value for name, value in column(forward, key).items()}
        assert column(backward, opposite) == pytest.approx(inverse)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_of_unit_changes_no_verdict(report, seed):
    rng = random.Random(seed)
    saved = random_comparison(seed)
    converted = copy.deepcopy(saved)
    for entry in (entry for run in all_runs(converted) for entry in run["result"]["cases"]):
        entry["unit"], factor = rng.choice(list((TIMES if entry["unit"] == "ms" else RATES).items()))
        entry["samples"] = [sample * factor for sample in entry["samples"]]
    before, after = report.json(saved), report.json(converted)
    assert set(column(before, "verdict").values()) == {"pass", "inconclusive", "fail"}
    assert column(after, "verdict") == column(before, "verdict")
    assert column(after, "speed") == pytest.approx(column(before, "speed"))
