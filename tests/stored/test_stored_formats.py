"""Files as version 0.1 wrote them, which every later version must open. Never edit or remake them: when a format
changes, add a folder beside v0.1.

Their times come from tests/support/synthetic_runner.sh, and the second commit takes `sort` from 10 ms to 12.5 ms.
Only rn50's result was measured."""

import json
import shutil
import struct
import subprocess
from array import array
from pathlib import Path

import pytest
from bot import flags_for, git, relspeed
from comparisons import Reporter, case, result
from mock_forges import GitHub

from peer.tensor_file import Tensor, load, save

STORED = Path(__file__).parent / "v0.1"
HEAD = "1b98f85b94984643a4cad11cfb42af8f5d5b4292"


@pytest.fixture
def report(bin_dir, tmp_path):
    return Reporter(bin_dir / "relspeed", tmp_path)


@pytest.fixture
def in_project(bin_dir, tmp_path):
    """Runs relspeed in the repository that the files come from, with its history branch."""
    folder = tmp_path / "project"
    git(tmp_path, "init", "-q", "-b", "main", folder)
    with (STORED / "history.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, stdin=stream, check=True)
    git(folder, "reset", "-q", "--hard")

    def run(*arguments, code=0):
        done = relspeed(bin_dir, folder, *arguments, RUN_LOG=tmp_path / "runs.log")
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def rn50(bin_dir):
    if not (bin_dir / "rn50").exists():
        pytest.skip("the reporter was built alone")
    return lambda *arguments: subprocess.check_output([bin_dir / "rn50", *arguments, "--device", "cpu"], text=True)


def speeds(report):
    return {entry["name"]: round(entry["speed"], 2) for entry in report["cases"]}


def fields(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path + "[]")}
    if isinstance(value, dict):
        return {path}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    return {path}


def test_a_comparison_keeps_its_verdict_and_its_thresholds(report):
    judged = report.json(STORED / "comparison.json")
    assert (judged["verdict"], judged["suite"], judged["pairs"]) == ("fail", "nightly", 6)
    assert speeds(judged) == {"sort": 0.8, "hash": 1.0}
    assert judged["by_name"]["hash"]["min_speed"] == 0.9
    assert judged["by_name"]["sort"]["blame"]["culprits"][0]["name"] == "moving"


def test_reports_lose_no_field_and_no_column(report):
    judged = json.loads(report.text("json", STORED / "comparison.json"))
    assert fields(json.loads((STORED / "report.json").read_text())) <= fields(judged)
    header = (STORED / "report.csv").read_text().splitlines()[0]
    assert report.text("csv", STORED / "comparison.json").startswith(header)


@pytest.mark.parametrize("name", ["speed-stats.txt", "comment.md"])
def test_speed_stats_are_read(report, name):
    assert speeds(report.json(STORED / name)) == {"sort": 0.8, "hash": 1.0}


def test_a_comparison_is_posted_over_the_old_comment(bin_dir, tmp_path):
    with GitHub() as forge:
        forge.head = HEAD
        old = forge.add_comment(forge.login, (STORED / "comment.md").read_text() + "Old.")
        arguments = [STORED / "comparison.json", *flags_for(forge), "--suite", "nightly"]
        done = relspeed(bin_dir, tmp_path, "post", *arguments, RELSPEED_TOKEN=forge.token)
        assert done.returncode == 1, done.stderr
        [(number, body)] = forge.comments()
        assert number == old["id"] and "Old." not in body
        assert forge.states(HEAD) == {"relspeed/nightly": "failure"}


def test_a_baseline_is_a_side(report):
    head = result(case("sort", 20), case("hash", 20))
    judged = report.json(STORED / "baseline.json", head, "--allow-unlike-hardware")
    assert judged["verdict"] == "fail" and speeds(judged) == {"sort": 0.5, "hash": 1.0}


def test_a_baseline_takes_another_sitting(in_project, tmp_path):
    baseline = Path(shutil.copy(STORED / "baseline.json", tmp_path))
    old = json.loads(baseline.read_text())
    run = {"relspeed": 1, "environment": old["environment"], "cases": [{**old["cases"][0], "samples": [11]}]}
    del run["cases"][0]["sitting"]
    in_project("record", "--run", f"echo '{json.dumps(run)}'", "--runs", "2", "--output", baseline, "--append")
    sort = json.loads(baseline.read_text())["cases"][0]
    assert sort["samples"] == [*old["cases"][0]["samples"], 11, 11] and sort["sitting"] == [0, 0, 0, 1, 1, 1, 2, 2]


def test_a_history_is_shown_and_added_to(in_project):
    (step,) = json.loads(in_project("history", "--format", "json"))["steps"]
    assert step["commit"] == HEAD and speeds(step) == {"sort": 0.8}
    in_project("record", "--run", "./bench", "--runs", "2", "--history", "--output", "../recorded.json")
    assert len(json.loads(in_project("history", "--format", "json"))["records"]) == 3


def test_the_config_that_init_wrote_gates(in_project):
    arguments = ["--git", "HEAD~..HEAD", "--config", STORED / "relspeed.json", "--format", "json"]
    assert speeds(json.loads(in_project("compare", *arguments, code=1))) == {"sort": 0.8, "hash": 1.0}


def test_a_result_of_rn50_has_the_name_settings_and_output_of_a_new_one(report, rn50):
    flags = ["--workload", "infer", "--batch", "1", "--image-size", "32", "--steps", "1", "--format", "json"]
    judged = report.json(STORED / "rn50-result.json", json.loads(rn50("bench", *flags)), "--allow-unlike-hardware")
    assert judged["verdict"] != "invalid" and judged["by_name"]["infer/fp32/b1/32px"]["speed"] > 0
    assert judged["differences"]["settings"] == []


def test_weights_that_rn50_saved_are_loaded(rn50, tmp_path):
    """Only the header of their 100 MB is kept. With every other value 0, the last bias is the answer."""
    header = (STORED / "weights-header.json").read_bytes()
    spans = {name: entry["data_offsets"] for name, entry in json.loads(header).items() if name != "__metadata__"}
    with (tmp_path / "weights").open("wb") as file:
        start = file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(start + max(end for _, end in spans.values()))
        file.seek(start + spans["fc.bias"][0] + 4 * 123)
        file.write(struct.pack("<f", 5))
    images = {"images": Tensor((1, 3, 32, 32), array("f", bytes(4 * 3 * 32 * 32)))}
    inputs = save(tmp_path / "inputs", images)
    rn50("infer", "--weights", tmp_path / "weights", "--inputs", inputs, "--save", tmp_path / "logits")
    assert list(load(tmp_path / "logits")["logits"].values) == [0] * 123 + [5] + [0] * 876
