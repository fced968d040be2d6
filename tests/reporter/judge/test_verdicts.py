"""The four verdicts, for sides measured in pairs and apart."""

import math
import statistics

import pytest
from comparisons import H100, baseline, case, comparison, resnet_case, result, runs


def timed(ms, **fields):
    return result(case("step", ms, **fields))


@pytest.mark.parametrize(
    "head_ms, verdict, code, strict_code",
    [(90, "pass", 0, 0), (102, "pass", 0, 0), (100 / 0.97, "inconclusive", 3, 3), (120, "fail", 1, 1)],
)
def test_each_verdict_has_its_exit_code(report, head_ms, verdict, code, strict_code):
    saved = comparison(base=timed(100), head=timed(head_ms))
    judged = report.json(saved)
    assert (judged["relspeed"], judged["verdict"], judged["exit"]) == (1, verdict, code)
    assert judged["cases"][0]["speed"] == pytest.approx(100 / head_ms, rel=0.005)
    assert report(saved, "--strict").returncode == strict_code


def test_the_interval_is_students_on_paired_logs_corrected_for_looks_and_cases(report):
    base, head = [10.0, 12.1, 9.3, 15.2, 11.0, 10.4], [10.1, 12.0, 9.5, 15.3, 11.3, 10.4]
    sides = [[result(*(case(f"c{i}", ms) for i in range(5))) for ms in side] for side in (base, head)]
    step = report.json(comparison(base=sides[0], head=sides[1], top={"max_pairs": 12}))["cases"][0]
    logs = [math.log(b / h) for b, h in zip(base, head, strict=True)]
    mean, error = statistics.mean(logs), statistics.stdev(logs) / math.sqrt(6)
    # Two looks and five cases: one-sided risks of 0.025 and 0.005, on five degrees of freedom.
    assert step["low"] == pytest.approx(math.exp(mean - 2.5706 * error), abs=1e-6)
    assert step["high"] == pytest.approx(math.exp(mean + 4.0321 * error), abs=1e-6)
    assert step["pairs"] == 6


def test_one_process_is_one_sample_however_steady_its_steps(report):
    def side(times):
        return [timed(ms, samples=[ms * (1 + i * 1e-5) for i in range(200)]) for ms in times]

    judged = report.json(comparison(base=side([100, 104, 97, 101, 96, 103]), head=side([106, 101, 104, 99, 107, 105])))
    assert (judged["verdict"], judged["cases"][0]["pairs"]) == ("inconclusive", 6)


def test_a_noisy_machine_is_inconclusive_and_says_how_many_pairs_would_decide(report):
    suite = result(*(case(f"c{i}", 100) for i in range(10)))
    saved = comparison(48, 0.08 / math.sqrt(2), base=suite, head=suite)
    judged = report.json(saved)
    assert (judged["verdict"], judged["exit"]) == ("inconclusive", 0)
    assert all(c["more_pairs"] > 0 for c in judged["cases"] if c["verdict"] == "inconclusive")
    assert "more pairs would" in " ".join(report.text("table", saved).split())


def test_the_pairs_foretold_do_decide(report):
    def judged(count):
        head = [timed(101.5 * (1.02 if i % 2 else 1 / 1.02)) for i in range(count)]
        return report.json(comparison(base=[timed(100)] * count, head=head))["cases"][0]

    needed = 6 + judged(6)["more_pairs"]
    assert judged(needed + needed % 2)["verdict"] == "pass"
    assert judged(needed // 4 * 2)["verdict"] == "inconclusive"


def test_the_verdict_rests_on_unrounded_figures(report):
    assert report.json(comparison(noise=0, base=timed(97), head=timed(100)))["verdict"] == "pass"
    just_under = comparison(noise=0, base=timed(96.99), head=timed(100))
    assert report.json(just_under)["verdict"] == "fail"
    assert "0.9699" in report.text("table", just_under)


@pytest.mark.parametrize(
    "base, head, speed",
    [
        (case("x", 2, unit="s"), case("x", 2500), 0.8),
        (case("x", 1, unit="GB/s"), case("x", 800, unit="MB/s"), 0.8),
        (case("x", 50, unit="points", better="higher"), case("x", 60, unit="points", better="higher"), 1.2),
    ],
)
def test_units_are_converted_and_rates_turned_round(report, base, head, speed):
    assert report.json(result(base), result(head))["cases"][0]["speed"] == pytest.approx(speed)


def checked(*values, name="loss", rtol=0.001):
    return case("x", 10, check={"name": name, "values": values, "rtol": rtol})


@pytest.mark.parametrize(
    "base, head, words",
    [
        (case("x", 10), case("x", 10, unit="GB/s"), "does not convert"),
        (case("x", 10, unit="points"), case("x", 10, unit="points"), '"better"'),
        (case("x", 1, unit="pt", better="lower"), case("x", 1, unit="pt", better="higher"), "opposite"),
        (case("x", 10), case("x", error="out of memory"), "head: out of memory"),
        (case("x", error="no device"), case("x", 10), "base: no device"),
        (
            case("x", 1, settings={"precision": "fp32"}),
            case("x", 1, settings={"precision": "fp16"}),
            "fp16 on the head",
        ),
        (case("x", 1, settings={"input_shape": [8, 3]}), case("x", 1, settings={"input_shape": [4, 3]}), "[4, 3]"),
        (case("x", 1, settings={"world": 2}), case("x", 1, settings={"world": 1}), "different work"),
        (case("x", 1, settings={"batch_size": 32}), case("x", 1, settings={"batch_size": 4}), "batch_size is 4"),
        (case("x", 1, settings={"local_batch_size": 8}), case("x", 1, settings={"localBatch": 2}), "is 2 on the head"),
        (case("x", 1, settings={"seq_len": 512}), case("x", 1, settings={"sequenceLength": 64}), "64 on the head"),
        (case("x", 10), case("x", 30, settings={"shared_gpu": True}), "shared a GPU on the head, but not"),
        (case("x", 30, settings={"shared_gpu": True}), case("x", 10), "shared a GPU on the base, but not"),
        (case("x", 10), case("x", 10, failed_repetition="bad address"), "bad address"),
        (checked(6.9, rtol=0), checked(7.5, rtol=0.5), "tolerance of 0.001"),
        (checked(6.9, 1), checked(6.9, 1.1), "wrong output: value 2"),
        (checked(6.9), checked(7.5, rtol=0.5), "tolerance of 0.001"),
        (checked(6.9), checked(6.9, 1), "2 values"),
        (case("x", 10), checked(None), "not a finite number"),
    ],
)
def test_a_case_that_cannot_be_compared_is_invalid_and_spares_the_others(report, base, head, words):
    judged = report.json(result(base, case("fine", 1)), result(head, case("fine", 1)))
    assert (judged["verdict"], judged["exit"]) == ("invalid", 2)
    assert words in judged["by_name"]["x"]["reason"]
    assert judged["by_name"]["x"]["speed"] is None
    assert judged["by_name"]["fine"]["verdict"] == "pass"


def test_checks_bind_only_within_their_tolerance(report):
    assert report.json(result(checked(2, 1e-7)), result(checked(2.001, -1e-4)))["verdict"] == "pass"
    assert report.json(result(checked(2)), "--reference", result(checked(9, name="logits")))["verdict"] == "pass"
    assert report.json(result(case("x", 10)), result(checked(2)))["verdict"] == "pass"


@pytest.mark.parametrize("head", [case("x", 10), checked(2, name="logits")])
def test_a_check_that_the_head_dropped_leaves_no_verdict_but_a_loss(report, head):
    judged = report.json(comparison(base=result(checked(2)), head=result(head)))
    assert judged["exit"] == 2 and 'has dropped the check "loss"' in judged["summary"]
    slower = report.json(comparison(base=result(checked(2)), head=result(head | {"samples": [20]})))
    assert slower["exit"] == 1 and "has dropped the check" in slower["notes"][0]


def test_a_check_may_not_come_and_go(report):
    head = [result(case("x", 10) if i == 4 else checked(2)) for i in range(6)]
    assert "only some of its runs" in report.json(comparison(base=result(checked(2)), head=head))["summary"]


def test_a_setting_that_the_head_dropped_is_other_work_between_runners_only(report):
    base, head = timed(10, settings={"batch": 32}), timed(10, settings={"seed": 1})
    assert "batch is missing on the head" in report.json(comparison(base=base, head=head))["summary"]
    assert report.json(base, head)["verdict"] == "pass"


def test_a_case_that_runs_on_neither_side_leaves_the_others_to_be_judged(report):
    def side(ms):
        return result(case("plain", ms), case("wide", error="needs AVX-512"))

    for ms, code in (10, 0), (20, 1):
        judged = report.json(comparison(base=side(10), head=side(ms)))
        assert (judged["exit"], judged["by_name"]["wide"]["verdict"]) == (code, "cannot run")
        assert judged["notes"] == ["wide cannot run on either side: needs AVX-512"]
    alone = result(case("wide", error="needs AVX-512"))
    assert report.json(comparison(base=alone, head=alone))["exit"] == 2
    spoilt = result(case("plain", 10), case("wide", 0))
    assert report.json(comparison(base=spoilt, head=spoilt))["exit"] == 2
    once = [side(10)] * 5 + [result(case("plain", 10), case("wide", 1))]
    assert report.json(comparison(base=once, head=side(10)))["exit"] == 2


def test_a_repetition_that_failed_on_the_base_alone_is_left_out(report):
    judged = report.json(comparison(base=timed(10, failed_repetition="timed out"), head=timed(10)))
    assert judged["verdict"] == "pass" and "timed out" in judged["notes"][0]


def test_one_wrong_run_among_good_ones_is_found(report):
    head = [result(checked(3 if i == 4 else 2)) for i in range(6)]
    assert "later run" in report.json(comparison(base=result(checked(2)), head=head))["summary"]


def test_a_reference_with_another_answer_is_invalid(report):
    assert report.json(comparison(head=result(checked(2)), reference=result(checked(3))))["verdict"] == "invalid"


def test_a_lost_case_is_invalid_and_a_new_one_is_held_only_to_fixed_limits(report):
    one, two = result(case("a", 1)), result(case("a", 1), case("b", 50))
    lost = report.json(comparison(base=two, head=one))
    assert (lost["exit"], lost["by_name"]["b"]["verdict"]) == (2, "invalid")
    assert lost["summary"].startswith("b: the head lost it")
    limited = report.json(comparison(base=one, head=two, rules={"thresholds": [{"cases": "*", "max_ms": 9}]}))
    assert (limited["exit"], limited["by_name"]["b"]["verdict"]) == (1, "fail")
    new = report.json(comparison(base=one, head=two))
    assert (new["exit"], new["by_name"]["b"]["verdict"], new["by_name"]["b"]["speed"]) == (0, "new", None)


def test_a_case_may_be_left_out_of_a_pair_only_if_it_was_not_wanted(report):
    both = result(case("a", 1), case("b", 1))
    saved = comparison(base=runs(both, 8), head=runs(both, 6) + runs(result(case("a", 1)), 2))
    assert "left it out of pair 7" in report.json(saved)["summary"]
    saved["pairs"][6:] = [{"wanted": ["a"]}] * 2
    assert [(c["verdict"], c["pairs"]) for c in report.json(saved)["cases"]] == [("pass", 8), ("pass", 6)]


def test_dropped_pairs_are_counted_and_do_not_count(report):
    saved = comparison(base=runs(timed(100), 7), head=runs(timed(100), 6, seed=1) + [timed(900)])
    saved["pairs"][6] = {"dropped": "throttled to 59% of the nominal clock"}
    judged = report.json(saved)
    assert (judged["verdict"], judged["pairs"], judged["dropped_pairs"]) == ("pass", 6, 1)
    assert "dropped 1 of 7 pairs" in judged["notes"][0]
    saved["pairs"] = [saved["pairs"][6]] * 7
    judged = report.json(saved)
    assert judged["verdict"] == "invalid"
    assert "59%" in judged["summary"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([comparison(base=[], head=timed(1))], "the base has no results"),
        ([comparison()], "the head has no results"),
        ([timed(1)], "only one side"),
        ([timed(1), timed(1), "--cases", "train/*"], "matches no case"),
    ],
)
def test_having_nothing_to_judge_is_never_a_pass(report, arguments, words):
    judged = report.json(*arguments)
    assert (judged["verdict"], judged["exit"]) == ("invalid", 2)
    assert words in judged["summary"]


@pytest.mark.parametrize(
    "head_ms, verdict", [(102, "pass"), (106, "inconclusive"), (110, "inconclusive"), (125, "fail")]
)
def test_sides_measured_apart_fail_only_past_the_slack(report, head_ms, verdict):
    single = report.json(timed(100), timed(head_ms))
    assert (single["verdict"], single["cases"][0]["low"], single["cases"][0]["pairs"]) == (verdict, None, None)
    assert single["exit"] == {"pass": 0, "inconclusive": 3, "fail": 1}[verdict]
    assert "measured apart" in single["notes"][0]
    several = report.json(baseline("x", [99.9, 100, 100.1]), baseline("x", [head_ms - 0.1, head_ms, head_ms + 0.1]))
    assert (several["verdict"], several["cases"][0]["vs_base"]["method"]) == (verdict, "unpaired")
    assert several["cases"][0]["low"] < 100 / head_ms < several["cases"][0]["high"]


def test_the_slack_can_be_set(report):
    assert report.json(timed(100), timed(106), "--unpaired-slack", 0.01)["verdict"] == "fail"
    assert "unpaired_slack of your own" in report.json(timed(100), timed(106))["cases"][0]["reason"]
    assert report.json(timed(100), timed(106), "--save", "kept.json", config={"unpaired_slack": 0.07})["exit"] == 0
    assert report.json("kept.json")["exit"] == 0


@pytest.mark.parametrize("days, code", [((100, 100.2, 99.8), 3), ((100, 100.3), 3), ((96, 100, 104, 98, 102), 0)])
def test_a_loss_within_the_slack_blocks_unless_the_sittings_explain_it(report, days, code):
    base = baseline("x", *([ms - 0.1, ms, ms + 0.1] for ms in days))
    judged = report.json(base, baseline("x", [105.9, 106, 106.1]))
    assert (judged["verdict"], judged["exit"]) == ("inconclusive", code)


def test_a_stall_in_a_baseline_hides_no_loss(report):
    base = baseline("x", [100 + i / 10 for i in range(9)] + [300])
    assert report.json(base, baseline("x", [114 + i / 10 for i in range(6)]))["exit"] == 1
    assert report.json(base, result(case("x", 108)))["exit"] == 3


def alternating(ms, swing, count):
    return [timed(ms * (swing if i % 2 else 1 / swing)) for i in range(count)]


@pytest.mark.parametrize("ms, swing, code", [(104, 1.04, 3), (104, 1.2, 0), (102.5, 1.03, 0)])
def test_inconclusive_blocks_when_it_lies_under_the_minimum_and_noise_cannot_explain_it(report, ms, swing, code):
    judged = report.json(comparison(base=[timed(100)] * 48, head=alternating(ms, swing, 48)))
    assert (judged["verdict"], judged["exit"], judged["leans"]) == ("inconclusive", code, bool(code))


def test_stalls_neither_hide_a_loss_nor_move_the_figures(report):
    base = runs(timed(100), 22) + [timed(250), timed(300)]
    step = report.json(comparison(base=base, head=runs(timed(110), 24, seed=1)))["cases"][0]
    assert (step["verdict"], step["vs_base"]["robust"]) == ("fail", True)
    assert [step["base"], step["head"], 100 * step["speed"]] == pytest.approx([100, 110, 90.9], rel=0.003)


@pytest.mark.parametrize("unit, slow", [("ms", 110), ("img/s", 10 / 11)])
def test_slow_steps_behind_an_unchanged_median_are_a_loss(report, unit, slow):
    base, head = result(case("x", *[10] * 100, unit=unit)), result(case("x", *([10] * 9 + [slow]) * 10, unit=unit))
    for sides in [comparison(base=base, head=head)], [base, head]:
        judged = report.json(*sides)
        assert (judged["exit"], judged["cases"][0]["vs_base"]["step"]) == (1, "mean")
        assert judged["cases"][0]["speed"] == pytest.approx(0.5, rel=0.01) and "slow steps" in judged["summary"]
    assert report.json(comparison(base=head, head=head))["verdict"] == "pass"


def test_means_are_compared_only_where_both_sides_have_them(report):
    uneven = result(case("x", *([10] * 9 + [110]) * 10))
    assert report.json(comparison(base=result(case("x", 10)), head=uneven))["verdict"] == "pass"
    assert report.json(baseline("x", [10, 10.01, 9.99]), uneven)["verdict"] == "pass"
    assert report.json(result(case("x", 10, means=[10])), uneven)["verdict"] == "fail"


def test_one_slow_step_in_a_single_run_blocks_nothing(report):
    assert report.json(result(case("x", *[10] * 50)), result(case("x", *[10] * 49, 200)))["exit"] == 0


def test_sittings_are_the_samples_and_need_no_slack(report):
    def days(*means):
        return baseline("x", *([ms - 0.01, ms, ms + 0.01] * 5 for ms in means))

    steady = report.json(days(100, 100.3, 99.8), days(106, 106.2, 105.7))["cases"][0]
    assert (steady["verdict"], steady["vs_base"]["method"], steady["vs_base"]["n"]) == ("fail", "sittings", 3)
    assert report.json(days(94, 100, 106), days(100, 106, 112))["verdict"] == "inconclusive"
    assert report.json(days(100, 100.3, 99.8), days(106))["cases"][0]["vs_base"]["method"] == "unpaired"


def test_an_anchor_catches_losses_that_crept_past_the_base(report):
    saved = comparison(base=timed(105), head=timed(106), anchor=timed(100))
    step = report.json(saved)["cases"][0]
    assert (step["verdict"], step["vs_base"]["verdict"], step["vs_anchor"]["verdict"]) == ("fail", "pass", "fail")
    assert report.json(saved, config={"thresholds": [{"cases": "*", "min_vs_anchor": 0.9}]})["verdict"] == "pass"
    judged = report.json(comparison(base=timed(119), head=timed(120)), "--anchor", baseline("step", [100, 100.1, 99.9]))
    assert "slower than anchor" in judged["summary"]


def test_a_reference_informs_without_gating(report):
    judged = report.json(comparison(head=timed(100), reference=runs(timed(50), 3)))
    step = judged["cases"][0]
    assert (judged["exit"], judged["gated"], judged["against"]) == (0, False, "reference")
    assert step["speed"] == pytest.approx(step["reference"] / step["head"])
    assert step["low"] < step["speed"] < step["high"] < 0.51


def test_ranks_that_share_a_gpu_are_never_gated(report):
    def side(ms):
        return result(resnet_case("train", 1, ms, world=2, settings={"shared_gpu": True}))

    judged = report.json(comparison(base=side(10), head=side(30)))
    assert (judged["exit"], judged["cases"][0]["verdict"], judged["gated"]) == (0, "shared GPU", False)


@pytest.mark.parametrize(
    "base, head, words",
    [
        (H100 | {"gpu": "GTX 1080"}, H100, "GTX 1080 on the base"),
        (H100 | {"gpu_count": "2"}, H100, "gpu_count"),
        (H100 | {"gpu_memory": "40 GiB"}, H100, "gpu_memory"),
        ({"cpu": "Xeon"}, {"cpu": "EPYC"}, "cpu is EPYC"),
        ({"cpu": "Xeon"}, H100 | {"cpu": "Xeon"}, "the base on the CPU"),
    ],
)
def test_unlike_hardware_is_never_called_a_regression(report, base, head, words):
    files = result(case("x", 10), environment=base), result(case("x", 20), environment=head)
    refused = report.json(*files)
    assert (refused["exit"], refused["cases"][0]["gated"]) == (2, False)
    assert words in refused["summary"] and "afresh" in refused["summary"]
    allowed = report.json(*files, "--allow-unlike-hardware", "--strict")
    assert (allowed["exit"], allowed["gated"], allowed["cases"][0]["speed"]) == (0, False, pytest.approx(0.5))
    assert "nothing is gated" in allowed["notes"][0]


def test_software_and_method_are_shown_where_they_differ(report):
    def side(cudnn, engine, overlap, **environment):
        fields = {
            "kernels": {"conv1": "engine 1", "layer3.0.conv2": engine},
            "method": {"overlap": overlap, "bucket": 25},
        }
        return result(case("a", 1, **fields), case("b", 1, **fields), environment=H100 | {"cudnn": cudnn} | environment)

    base = side("9.14.0", "engine 47", True, cpu="Xeon")
    head = side("9.19.0", "engine 12", False, cpu="EPYC", gpu_memory="79.2 GiB", NCCL_ALGO="Tree")
    judged = report.json(base, head)
    found = {
        group: {d["name"]: (d["base"], d["head"]) for d in items} for group, items in judged["differences"].items()
    }
    assert judged["verdict"] == "pass"
    assert found["environment"].keys() == {"cudnn", "cpu", "gpu_memory", "NCCL_ALGO"}
    assert found["settings"] == {"overlap": ("true", "false")}
    assert found["kernels"] == {"layer3.0.conv2": ("engine 47", "engine 12")}
    table = report.text("table", base, head)
    assert "cudnn: 9.14.0 on base, 9.19.0 on head" in table
    assert "layer3.0.conv2 in all cases: engine 47 on base, engine 12 on head" in table


def test_an_empty_value_is_named_as_such(report):
    table = report.text("table", timed(1, method={"blocking": "ALLREDUCE"}), timed(1, method={"blocking": ""}))
    assert "ALLREDUCE on base, empty on head" in table


def test_a_saved_result_that_was_throttled_says_so(report):
    assert "throttled: thermal" in report.json(timed(1, health={"throttled": "thermal"}), timed(1))["notes"][0]


@pytest.mark.parametrize("head_ms", [50, 200])
def test_a_run_that_was_cut_short_after_one_pair_decides_nothing(report, head_ms):
    judged = report.json(comparison(1, base=timed(100), head=timed(head_ms), top={"stopped": "interrupted"}))
    assert (judged["verdict"], judged["leans"]) == ("inconclusive", head_ms > 100)
    assert "one pair decides nothing" in judged["cases"][0]["reason"]
    assert "stopped early: interrupted" in judged["notes"]


def test_a_changed_kernel_is_listed_before_layers_that_only_one_side_has(report):
    judged = report.json(
        timed(1, kernels={"relu": "plain", "conv": "engine 1"}), timed(1, kernels={"conv": "engine 2"})
    )
    assert [entry["name"] for entry in judged["differences"]["kernels"]] == ["conv", "relu"]
