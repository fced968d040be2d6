"""The report command's inputs, and the saved comparison as data that nobody vouches for."""

import copy
import json

import pytest
from comparisons import H100, baseline, case, comparison, result


def rich():
    parts = [{"name": "conv", "ms": 1, "kernel": "a"}]
    side = result(case("x", 10, parts=parts, memory_bytes=5), environment=H100)
    top = {
        "suite": "quick",
        "repeat": "relspeed compare",
        "stopped": "interrupted",
        "seed": str(2**64 - 1),
        "elapsed_s": 3.5,
        "notes": ["a note"],
        "failures": [{"message": "it broke", "output": "why"}],
        "pull_request": {"forge": "gitea", "repo": "a/b", "number": 7, "sha": "abc"},
        "pairs": [{"order": ["head", "base"], "wanted": ["x"]}, {"order": ["base", "head"], "dropped": "busy"}],
    }
    rules = {"min_speed": 0.9, "cases": "*", "thresholds": [{"cases": "*", "max_ms": 20}]}
    saved = comparison(2, base=side, head=side, rules=rules, top=top)
    saved["sides"]["head"] |= {"label": "new", "commit": "abc", "profiles": [side]}
    return saved


def test_everything_survives_saving(report, tmp_path):
    original = rich()
    assert report.json(original, "--save", "again.json") == report.json("again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    for key in original.keys() - {"rules", "sides"}:
        assert again[key] == original[key]
    assert len(again["sides"]["head"]["profiles"]) == 1


def test_two_files_can_be_saved_as_one_comparison(report):
    assert report(result(case("x", 10)), result(case("x", 13)), "--save", "both.json").returncode == 1
    assert report("both.json").returncode == 1
    assert "give it alone" in report("both.json", "both.json").stderr


def test_the_config_of_compare_neither_adds_a_command_nor_overwrites_its_file(report, tmp_path):
    (tmp_path / "kept.json").write_text("precious")
    config = {"reference": "python3 torch.py", "anchor": "v1.0", "save": "kept.json"}
    assert report.json(result(case("x", 1)), result(case("x", 1)), config=config)["verdict"] == "pass"
    assert (tmp_path / "kept.json").read_text() == "precious"


def test_a_verdict_written_into_the_file_is_ignored(report):
    saved = comparison(base=result(case("x", 10)), head=result(case("x", 20)), top={"verdict": "pass"})
    assert report("-", stdin=json.dumps(saved)).returncode == 1


def test_a_missing_baseline_says_where_it_was_sought(report):
    done = report("baselines/none.json", result(case("x", 1)))
    assert (done.returncode, done.stdout) == (2, "")
    assert "no baseline exists at baselines/none.json" in done.stderr


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda saved: saved.update(relspeed=2), "use a newer one"),
        (lambda saved: saved.update(pairs=[]), "does not fit the pairs"),
        (lambda saved: saved["sides"]["base"]["runs"][1].update(pair=0), "run 2 of the base"),
        (lambda saved: saved.update(suite=3), '"suite" must be a string'),
        (lambda saved: saved.update(max_pairs=-1), '"max_pairs"'),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(report, damage, words):
    saved = rich()
    damage(saved)
    done = report(saved)
    assert (done.returncode, done.stdout) == (2, "")
    assert "input0.json" in done.stderr and words in done.stderr


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        if path != ("sides", "base"):
            yield (*path, key)
            yield from places(child, (*path, key))


def test_no_value_of_the_wrong_kind_crashes_it(report):
    original = rich() | {"failures": []}
    forms = ["table", "markdown", "speed-stats", "json", "csv", "junit", "html"]
    for i, (path, wrong) in enumerate((p, w) for p in places(original) for w in (None, 1e300, "", [{}])):
        saved = parent = copy.deepcopy(original)
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = wrong
        done = report(saved, "--format", forms[i % len(forms)])
        assert done.returncode in (0, 1, 2, 3) and (done.stdout or done.stderr.startswith("relspeed: ")), (path, wrong)


def test_a_log_has_a_limit_of_lines_that_only_look_like_json(report):
    lines, side = '{"step": done}\n' * 1000, result(case("x", 1))
    assert report(side, "-", stdin=lines + json.dumps(side)).returncode == 0
    assert "limit of 1000 log lines" in report(side, "-", stdin=lines * 2 + json.dumps(side)).stderr


def test_millions_of_samples_are_saved_as_their_medians(report, tmp_path):
    base, head = result(case("x", *[1, 2, 9] * 850_000)), baseline("x", [3, 4, 5])
    assert report.json(base, head, "--save", "both.json") == report.json("both.json")
    saved = json.loads((tmp_path / "both.json").read_text())
    assert saved["medians_only"]
    assert [side["runs"][0]["result"]["cases"][0]["samples"] for side in saved["sides"].values()] == [[2], [3, 4, 5]]
