"""Cases that the config matches with an old name."""

import pytest
from comparisons import case, comparison, resnet_case, result


def judged(report, base, head, renamed):
    return report.json(comparison(noise=0, base=result(*base), head=result(*head)), config={"renamed": renamed})


def speeds(report):
    return {name: entry["speed"] and round(entry["speed"], 2) for name, entry in report["by_name"].items()}


@pytest.mark.parametrize("renamed", [{"new/a": "old/a"}, {"new/*": "old/*"}, {"*": "x*", "new/a": "old/a"}])
def test_a_renamed_case_is_judged_and_not_lost(report, renamed):
    found = judged(report, [case("old/a", 10), case("b", 1)], [case("new/a", 20), case("b", 1)], renamed)
    assert (found["exit"], speeds(found)) == (1, {"new/a": 0.5, "b": 1})
    assert found["by_name"]["new/a"]["old_name"] == "old/a" and "old/a" in found["notes"][0]


def test_an_entry_is_idle_once_the_base_has_the_new_name(report):
    found = judged(report, [case("new", 10)], [case("new", 20)], {"new": "old"})
    assert (found["exit"], found["cases"][0]["old_name"], found["notes"]) == (1, None, [])


def test_an_entry_hides_no_case_that_the_head_lost(report):
    assert "lost" in judged(report, [case("old", 1), case("b", 1)], [case("b", 1)], {"new": "old"})["summary"]


def test_precisions_are_compared_on_purpose_but_batches_are_not(report):
    def step(precision, ms, batch=16):
        return resnet_case("train", batch, ms, precision, check={"name": "loss", "values": [ms]})

    both = [step("tf32", 8), step("bf16", 4), step("fp16", 5)]
    found = judged(report, both, both, {"train/bf16/*": "train/tf32/*", "train/fp16/*": "train/tf32/*"})
    assert (found["exit"], speeds(found)) == (0, {"train/tf32/b16": 1, "train/bf16/b16": 2, "train/fp16/b16": 1.6})
    smaller = judged(report, [step("tf32", 8)], [step("tf32", 8, batch=4)], {"*/b4": "*/b16"})
    assert "different work" in smaller["summary"]


def test_a_renamed_case_keeps_its_limits(report):
    config = {"renamed": {"new": "old"}, "thresholds": [{"cases": "old", "min_speed": 0.99}]}
    saved = comparison(noise=0, base=result(case("old", 100)), head=result(case("new", 102)))
    found = report.json(saved, config=config)
    assert (found["exit"], found["cases"][0]["min_speed"], len(found["notes"])) == (1, 0.99, 1)


def test_the_map_is_saved_with_the_comparison(report):
    sides = result(case("old", 10)), result(case("new", 20))
    assert report.json(*sides, "--save", "kept.json", config={"renamed": {"new": "old"}}) == report.json("kept.json")


@pytest.mark.parametrize("renamed", [["a", "b"], {"a": 1}, {"a": ""}])
def test_a_bad_map_is_refused(report, renamed):
    done = report(result(case("a", 1)), result(case("a", 1)), config={"renamed": renamed})
    assert done.returncode == 2 and "config.json" in done.stderr and "old name under its new one" in done.stderr
