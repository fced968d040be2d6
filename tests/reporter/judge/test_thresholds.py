"""Thresholds by case, as a config gives them."""

import json
import math

import pytest
from comparisons import case, comparison, resnet_case, result


def suite(factor=1.0, **fields):
    return result(*(case(name, 10 * factor, **fields) for name in ("train/b16", "train/b1/ddp2", "infer/b1")))


def verdicts(report, saved, *thresholds):
    return [entry["verdict"] for entry in report.json(saved, config={"thresholds": thresholds})["cases"]]


def test_the_last_match_wins(report):
    saved = comparison(base=suite(), head=suite(1.05))
    loose, tight = {"cases": "train/*", "min_speed": 0.9}, {"cases": "*/b1*", "min_speed": 0.99}
    assert verdicts(report, saved, tight, loose) == ["pass", "pass", "fail"]
    assert verdicts(report, saved, loose, tight) == ["fail", "fail", "fail"]
    narrow = {"cases": "*/ddp2", "min_speed": 0.99}
    assert verdicts(report, saved, loose, narrow) == ["pass", "fail", "fail"]
    assert verdicts(report, saved, {"cases": "*", "report_only": True}, loose) == ["pass", "pass", "report only"]
    assert verdicts(report, saved, {"cases": "infer/b1", "min_speed": None}) == ["fail", "fail", "not gated"]


def test_a_later_threshold_keeps_the_limits_that_it_does_not_name(report):
    saved = comparison(base=suite(), head=suite())
    assert verdicts(report, saved, {"cases": "*", "max_ms": 9}, {"cases": "*", "min_speed": 0.9}) == ["fail"] * 3


def test_a_limit_in_quotes_is_that_number(report):
    saved = comparison(base=suite(), head=suite(1.05))
    loose, tight = {"cases": "train/*", "min_speed": "0.9"}, {"cases": "*/ddp2", "max_ms": "9"}
    assert verdicts(report, saved, {"cases": "*", "report_only": True}, loose, tight) == ["pass", "fail", "report only"]


def test_a_name_full_of_brackets_matches_itself(report):
    saved = comparison(base=result(case("test[a-b]", 1)), head=result(case("test[a-b]", 2)))
    assert verdicts(report, saved, {"cases": "test[a-b]", "report_only": True}) == ["report only"]


def test_a_saved_comparison_keeps_its_rules_until_the_user_sets_others(report):
    saved = comparison(base=suite(), head=suite(1.05), rules={"min_speed": 0.9})
    assert report(saved).returncode == 0
    assert report(saved, config={"min_speed": 0.99}).returncode == 1
    assert report(saved, "--min-speed", 0.8, config={"min_speed": 0.99}).returncode == 0


@pytest.mark.parametrize("limit, verdict", [(10.2, "pass"), (10, "inconclusive"), (9.8, "fail")])
def test_a_limit_in_ms_is_held_against_the_interval(report, limit, verdict):
    assert verdicts(report, comparison(head=suite()), {"cases": "*", "max_ms": limit}) == [verdict] * 3


def test_a_single_run_is_held_exactly_to_ms_and_to_the_reference(report):
    def verdict(**limits):
        files = result(case("x", 43_700, unit="us")), "--reference", result(case("x", 46))
        return report.json(*files, config={"thresholds": [{"cases": "x", **limits}]})["verdict"]

    assert [verdict(max_ms=limit) for limit in (129.0, 43.7, 43.69)] == ["pass", "pass", "fail"]
    assert [verdict(min_vs_reference=limit) for limit in (1.052, 1.053)] == ["pass", "fail"]


def test_a_gated_reference_is_paired_and_must_have_the_case(report):
    rule = {"cases": "train/*", "min_vs_reference": 1.05}
    saved = comparison(base=suite(), head=suite(), reference=suite(1.02))
    judged = report.json(saved, config={"thresholds": [rule]})
    assert [entry["verdict"] for entry in judged["cases"]] == ["fail", "fail", "pass"]
    assert judged["cases"][0]["vs_reference"]["method"] == "paired"
    assert "faster than reference" in judged["summary"]
    partial = result(case("train/b16", 12))
    assert verdicts(report, comparison(head=suite(), reference=partial), rule) == ["pass", "invalid", "not gated"]
    assert verdicts(report, comparison(head=partial, reference=suite(2)), rule) == ["pass", "invalid"]


@pytest.mark.parametrize("head_bytes, verdict", [(1050 << 20, "pass"), (1051 << 20, "fail")])
def test_memory_growth(report, head_bytes, verdict):
    saved = comparison(base=suite(memory_bytes=1000 << 20), head=suite(memory_bytes=head_bytes))
    assert verdicts(report, saved, {"cases": "infer/*", "max_memory_growth": 0.05}) == ["pass", "pass", verdict]


@pytest.mark.parametrize(
    "base, head, verdict, words",
    [
        ({"memory_bytes": 0}, {"memory_bytes": 48}, "fail", "uses memory where base used none"),
        ({"memory_bytes": 0}, {"memory_bytes": 0}, "pass", "meet"),
        ({"memory_bytes": 48}, {"memory_bytes": 0}, "pass", "meet"),
        ({"memory_bytes": 48}, {}, "invalid", "no longer reports its memory"),
    ],
)
def test_no_memory_is_not_the_same_as_no_report(report, base, head, verdict, words):
    config = {"thresholds": [{"cases": "*", "max_memory_growth": 0.05}]}
    judged = report.json(comparison(base=suite(**base), head=suite(**head)), "--save", "kept.json", config=config)
    assert judged["verdict"] == verdict and words in judged["summary"]
    assert report.json("kept.json") == judged


@pytest.mark.parametrize("config", [{"min_speed": math.nan}, {"thresholds": [{"cases": "*", "max_ms": math.inf}]}])
def test_a_limit_that_is_no_number_is_refused(report, config):
    done = report(suite(), suite(2), config=config)
    assert (done.returncode, done.stdout) == (2, "") and "config.json: line 1" in done.stderr


def test_a_loss_given_for_a_minimum_is_refused_wherever_it_comes_from(report):
    saved = comparison(base=suite(), head=suite(2))
    for done in report(saved, "--min-speed", 0.05), report(saved, config={"min_speed": 0.05}):
        assert (done.returncode, done.stdout) == (2, "") and "write 0.95" in done.stderr
    judged = report.json(saved | {"rules": {"min_speed": 0.05}})
    assert (judged["exit"], len(judged["cases"])) == (2, 3) and "write 0.95" in judged["summary"]


def test_a_threshold_can_tell_which_way_is_better(report):
    saved = comparison(base=suite(unit="points"), head=suite(2, unit="points"))
    rules = {"cases": "train/*", "better": "higher"}, {"cases": "infer/*", "better": "lower"}
    assert verdicts(report, saved, *rules) == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    "thresholds, words",
    [
        ([{"cases": "*"}, {"cases": "*", "min_sped": 0.9}], 'threshold 2: unknown key "min_sped"'),
        ([{"min_speed": 0.9}], 'needs "cases"'),
        ([{"cases": "*", "min_speed": 110}], "0.97 allows a loss of 3%"),
        ([{"cases": "*", "min_speed": 0.03}], "to allow a loss of 3%, write 0.97"),
        ([{"cases": "*", "min_vs_anchor": 0.1}], "to allow a loss of 10%, write 0.9"),
        ([{"cases": "*", "min_speed": "NaN"}], "must be a number"),
        ([{"cases": "*", "max_ms": "9 ms"}], "must be a number"),
        ([{"cases": "*", "report_only": "yes"}], "true or false"),
        ([{"cases": "*", "better": "more"}], '"lower" or "higher"'),
        (["train/*"], 'needs "cases"'),
        ({"train/*": 0.9}, "must be a list"),
    ],
)
def test_a_bad_threshold_is_refused(report, thresholds, words):
    done = report(suite(), suite(), config={"thresholds": thresholds})
    assert (done.returncode, done.stdout) == (2, "")
    assert "config.json" in done.stderr and words in done.stderr


@pytest.mark.parametrize(
    "threshold, words",
    [
        ({"cases": "trian/*", "min_speed": 0.9}, '"trian/*" matches no case'),
        ({"cases": "*", "min_speed": 1.1}, "demands a gain"),
        ({"cases": "*", "min_speed": 0.4}, "over twice as long"),
        ({"cases": "*", "min_vs_reference": 1}, "there is no reference"),
        ({"cases": "*", "max_memory_growth": 0}, "both report memory_bytes"),
        ({"cases": "*", "max_ms": 1}, "which is no time"),
    ],
)
def test_a_threshold_that_holds_nothing_or_cannot_be_meant_is_reported(report, threshold, words):
    saved = comparison(base=suite(unit="fps"), head=suite(unit="fps"))
    assert words in report.json(saved, config={"thresholds": [threshold]})["notes"][0]


def test_the_limit_is_restated_in_the_cases_unit(report):
    saved = comparison(noise=0, base=result(case("x", 100)), head=result(case("x", 115)))
    assert "minimum 0.9 (111.1 ms)" in report.text("table", saved, "--min-speed", 0.9)


def test_oneflows_thresholds_cover_its_ten_cases(report, root):
    def side(ms):
        return result(*(resnet_case("train", b, ms, "fp32", world) for world in (1, 2) for b in (16, 8, 4, 2, 1)))

    config = json.loads((root / "configs" / "oneflow-thresholds.json").read_text())
    judged = report.json(side(130), "--reference", side(130 * 1.13), config=config)
    assert [entry["verdict"] for entry in judged["cases"]] == ["fail"] + ["pass"] * 6 + ["fail"] * 3
    assert all("measured apart" in note for note in judged["notes"])


def test_thresholds_have_a_limit(report):
    side = result(case("x", 1))
    done = report(side, side, config={"thresholds": [{"cases": "x"}] * 10_001})
    assert done.returncode == 2 and "limit of 10000 thresholds" in done.stderr


@pytest.mark.parametrize("name, noted", [("x", False), ("renamed", True)])
def test_an_anchor_that_holds_nothing_is_reported(report, name, noted):
    side = result(case("x", 1))
    assert ("holds nothing" in report.text("json", side, side, "--anchor", result(case(name, 1)))) == noted
