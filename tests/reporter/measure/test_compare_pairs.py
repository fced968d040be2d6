"""Which runs `compare` makes, in which order, and when it stops."""

import re
import shlex

import pytest


def test_an_unchanged_build_passes_at_the_first_look(lab):
    report = lab.compare("a=10=0.002", "a=10=0.002", code=0)
    assert (report["verdict"], report["cases"]["a"]["pairs"]) == ("pass", 6)
    assert lab.sides()[:2] == ["base", "head"], "both sides warm up before the first pair"
    assert len(lab.runs()) == 2 + 12


def test_a_loss_fails_and_both_sides_are_profiled_on_that_case_alone(lab):
    report = lab.compare("a=10=0.002 b=10", "a=12=0.002 b=10", code=1)
    assert report["cases"]["a"]["speed"] == pytest.approx(10 / 12, rel=0.01)
    assert report["cases"]["b"]["verdict"] == "pass"
    assert [run for run in lab.runs() if run[2]] == [("head", "a", "1"), ("base", "a", "1")] * 3
    assert "moving" in report["text"]


def test_a_profile_that_breaks_leaves_the_verdict(lab):
    head = '[ -z "$RELSPEED_PROFILE" ] && ' + lab.runner("a=12")
    report = lab.judged("--base", lab.runner("a=10"), "--head", head, code=1)
    assert "Profiling stopped" in report["text"]


def test_orders_are_balanced_seeded_and_recorded(lab):
    def firsts(seed):
        lab.log.write_text("")
        report = lab.compare("a=1", "a=1", "--seed", seed, "--no-warmup", "--min-pairs", 12, code=0)
        assert [side for pair in report["saved"]["pairs"] for side in pair["order"]] == lab.sides()
        return lab.sides()[::2]

    orders = [firsts(seed) for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert all({order[i], order[i + 1]} == {"base", "head"} for order in orders for i in range(0, 12, 2))


def test_further_pairs_go_only_to_undecided_cases(lab):
    cases = "calm=10=0.001 noisy=10=0.2"
    report = lab.compare(cases, cases, "--max-pairs", 12, "--no-warmup", "--strict", code=3)
    assert [asked for _, asked, _ in lab.runs()] == [""] * 12 + ["noisy"] * 12
    assert [(c["verdict"], c["pairs"]) for c in report["cases"].values()] == [("pass", 6), ("inconclusive", 12)]


def test_noise_alone_is_inconclusive_and_no_failure(lab):
    cases = " ".join(f"c{i}=10=0.057" for i in range(10))
    assert lab.compare(cases, cases, code=0)["verdict"] == "inconclusive"


@pytest.mark.parametrize(("flags", "pairs"), [(["--max-pairs", 3], 3), (["--min-pairs", 14, "--max-pairs", 14], 14)])
def test_the_number_of_pairs_can_be_fixed(lab, flags, pairs):
    assert lab.compare("a=1", "a=1", "--no-warmup", *flags, code=0)["cases"]["a"]["pairs"] == pairs
    assert len(lab.runs()) == 2 * pairs


def test_a_spent_budget_still_finishes_the_first_look(lab):
    assert len(lab.compare("a=1", "a=10", "--budget", "0.001ms", code=1)["saved"]["pairs"]) == 6
    report = lab.compare("a=1=0.2", "a=1=0.2", "--budget", "0.001ms", "--strict", code=3)
    assert len(report["saved"]["pairs"]) == 6 and "budget" in report["text"]


def test_a_certain_loss_ends_the_measuring_and_resuming_measures_only_the_rest(lab):
    sides = "slow=10 calm=10 noisy=10=0.2", "slow=20 calm=10 noisy=10=0.2", "--max-pairs", 12, "--no-profile"
    report = lab.compare(*sides, code=1)
    assert report["pairs"] == 6 and "1 case still undecided" in report["notes"][0]
    resume = "--resume", lab.write("stopped.json", report["saved"])
    lab.log.write_text("")
    resumed = lab.compare(*sides, *resume, code=1)
    assert [case["pairs"] for case in resumed["cases"].values()] == [6, 6, 12] and not resumed["notes"]
    assert [asked for _, asked, _ in lab.runs()] == ["noisy"] * (2 + 12)
    assert resumed["saved"]["sides"]["head"]["runs"][:6] == report["saved"]["sides"]["head"]["runs"]

    assert "not the one that was measured" in lab.refused("compare", "--base", "true", "--head", "true", *resume)
    lab.log.write_text("")
    lab.compare(*sides, "--resume", lab.write("finished.json", resumed["saved"]), code=1)
    assert not lab.runs()
    assert lab.compare(*sides, "--keep-going", code=1)["pairs"] == 12


def test_each_side_is_asked_for_a_renamed_case_by_its_own_name(lab):
    lab.write("relspeed.json", {"renamed": {"new": "old"}})
    report = lab.compare("old=10=0.2 b=1", "new=10=0.2 b=1", "--max-pairs", 12, code=0)
    assert report["cases"]["new"]["pairs"] == 12
    assert {(side, asked) for side, asked, _ in lab.runs()[-2:]} == {("base", "new,old"), ("head", "new")}


def slow_suite(lab, before=""):
    """Forty cases, which take over two seconds only when a pair asks for them all."""
    cases = " ".join(f"c{i}=1" for i in range(40))
    side = f'[ -n "$RELSPEED_CASES" ] || [ "$(wc -l < "$RUN_LOG")" -gt 1 ] || sleep 3; {before}' + lab.runner(cases)
    report = lab.judged("--base", side, "--head", side, "--no-warmup", "--max-pairs", 3, code=0)
    assert [case["pairs"] for case in report["cases"].values()] == [3] * 40
    return [(side, asked.split(",") if asked else "all") for side, asked, _ in lab.runs()]


def test_in_a_long_suite_the_sides_take_turns_on_batches(lab):
    runs = slow_suite(lab)
    assert [asked for _, asked in runs[:4]] == ["all", "all", ["c0"], ["c0"]]
    turns = list(zip(runs[4::2], runs[5::2], strict=True))
    assert len(turns) >= 4 and all(first[0] != second[0] and first[1] == second[1] for first, second in turns)
    assert [name for first, _ in turns for name in first[1]] == [f"c{i}" for i in range(40)] * 2


def test_a_runner_that_drops_a_case_from_a_batch_runs_whole_again(lab):
    runs = slow_suite(lab, 'RELSPEED_CASES=$(echo "$RELSPEED_CASES" | grep -vx c1) ')
    assert [asked for _, asked in runs[5:]] == ["all"] * 4


def test_cases_become_a_list_and_a_regular_expression(lab):
    keep = 'printf %s "$RELSPEED_FILTER" > filter; '
    cases = "'x/a+b' 'x/[1].(2)' y".replace("' ", "=1' ") + "=1"
    report = lab.judged("--base", lab.runner(cases), "--head", keep + lab.runner(cases), "--cases", "x/*", code=0)
    assert list(report["cases"]) == ["x/a+b", "x/[1].(2)"]
    assert lab.runs()[-1][1] == "x/a+b,x/[1].(2)"
    names = ["x/a+b", "x/[1].(2)", "x/aab", "x/a+bc", "x/1x2", "y"]
    assert [name for name in names if re.search(lab.read("filter"), name)] == names[:2]


def test_cases_that_match_nothing_are_invalid(lab):
    assert "matches no case" in lab.compare("a=1", "a=1", "--cases", "b*", code=2)["text"]


def test_a_reference_that_only_informs_runs_three_times(lab):
    lab.compare("a=1", "a=1", "--reference", lab.runner("a=2"), code=0)
    assert [lab.sides().count(side) for side in ("base", "head", "reference")] == [7, 7, 3]


@pytest.mark.parametrize(("limit", "code"), [(1.5, 0), (2.5, 1)])
def test_a_gated_reference_is_paired_like_a_base(lab, limit, code):
    lab.write("relspeed.json", {"thresholds": [{"cases": "*", "min_vs_reference": limit}]})
    report = lab.judged("--head", lab.runner("a=1"), "--reference", lab.runner("a=2"), code=code)
    assert report["cases"]["a"]["speed"] == pytest.approx(2)
    assert lab.sides().count("reference") == lab.sides().count("head") == 7


@pytest.mark.parametrize(("flags", "runs"), [([], 3), (["--min-pairs", 6], 6), (["--reference-runs", 1], 1)])
def test_head_against_reference_alone(lab, flags, runs):
    report = lab.judged("--head", lab.runner("a=1"), "--reference", lab.runner("a=2"), "--no-warmup", *flags, code=0)
    assert report["cases"]["a"]["speed"] == pytest.approx(2)
    assert lab.sides().count("reference") == lab.sides().count("head") == runs


def test_a_lost_case_is_invalid_and_a_new_one_gates_nothing(lab):
    report = lab.compare("a=1 gone=1", "a=1 new=9", code=2)
    assert [report["cases"][name]["verdict"] for name in ("a", "gone")] == ["pass", "invalid"]
    lab.compare("a=1", "a=1 new=9", code=0)


def test_different_work_is_found_at_the_first_pair(lab):
    def side(precision):
        return f"""FIELDS='"settings": {{"precision": "{precision}"}}' """ + lab.runner("a=1")

    assert "fp16" in lab.judged("--base", side("fp32"), "--head", side("fp16"), "--no-warmup", code=2)["text"]
    assert len(lab.runs()) == 2


def test_the_repeat_command_survives_a_shell(lab):
    base, head = lab.runner("'a=1'") + ' # it\'s "$x"', lab.runner("a=1")
    repeat = lab.judged("--base", base, "--head", head, "--max-pairs", 2, "--no-warmup", code=0)["saved"]["repeat"]
    assert shlex.split(repeat)[:6] == ["relspeed", "compare", "--base", base, "--head", head]
    assert "--no-warmup" in repeat and "--save" not in repeat


def test_flags_win_over_the_config(lab):
    lab.write("relspeed.json", {"base": lab.runner("a=10"), "head": lab.runner("a=11"), "min_speed": 0.8, "runs": 5})
    lab.judged(code=0)
    lab.judged("--min-speed", 0.95, code=1)
    lab.write("relspeed.json", {"git": "main", "run": "false", "min_pairs": 24})
    assert lab.compare("a=1", "a=1", "--max-pairs", 2, code=0)["cases"]["a"]["pairs"] == 2


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--head x", "name two sides"),
        ("--base x --head y --git main", "--git names both sides"),
        ("--base x --head y --min-sped 1", "did you mean --min-speed?"),
        ("--base x --head y --max-pairs 0", "use 1 to"),
        ("--base x --head y --min-pairs 9 --max-pairs 8", "is above"),
        ("--base x --head y --save no/such/folder.json", "cannot write"),
        ("--base x --head y --config absent.json", "absent.json"),
        ("--base x --head ''", "is empty"),
        ("--git main --run x", "not a git repository"),
    ],
)
def test_bad_usage_gets_one_line_before_anything_runs(lab, args, words):
    assert words in lab.refused("compare", *shlex.split(args))


def test_a_large_comparison_is_condensed_and_loses_nothing_that_is_judged(lab):
    def side(slow):
        steps = [{"name": f"c{i}", "unit": "ms", "samples": [1] * 700, "memory_bytes": 0} for i in range(250)]
        steps[0] |= {"samples": [1] * 699 + [701 if slow else 1]}
        steps[1] |= {"memory_bytes": 8 if slow else 0}
        return {"relspeed": 1, "cases": steps}

    lab.write("base", side(False)), lab.write("head", side(True))
    lab.write("odd", lab.read("head").replace('"name": "c2",', '"name": "c2", "error": "late crash",'))
    lab.write("relspeed.json", {"thresholds": [{"cases": "*", "max_memory_growth": 0}]})
    head = 'echo >> count; [ "$(wc -l < count)" = 5 ] && cat odd || cat head'
    report = lab.judged("--base", "cat base", "--head", head, "--cases", "c*", "--no-warmup", "--no-profile", code=2)
    assert [report["cases"][f"c{i}"]["verdict"] for i in range(4)] == ["fail", "fail", "invalid", "pass"]
    assert report["cases"]["c0"]["speed"] == pytest.approx(0.5) and report["cases"]["c0"]["pairs"] == 6
    assert ["medians" in run for run in report["saved"]["sides"]["head"]["runs"]] == [False] * 2 + [True] * 4
    assert lab.run("report", lab.write("again.json", report["saved"]), "--format", "json").stdout == report["text"]


def test_two_pairs_that_both_show_a_gross_loss_block(lab):
    head = 'echo >> "$RUN_LOG"; n=$(wc -l < "$RUN_LOG"); echo step,$((n * n * n * n * n * n)),ms'
    report = lab.judged("--base", "echo step,10,ms", "--head", head, "--max-pairs", 2, code=3)
    assert report["verdict"] == "inconclusive"
