"""`record`, baselines as sides, and `calibrate`."""

import json

import pytest
from full_disk import killed_or_not, room_for


def record(lab, command, *flags):
    done = lab.run("record", "--run", command, *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(lab.read(done.stdout.split(": ")[0]))


def on_gpu(name):
    result = {"relspeed": 1, "environment": {"gpu": name}, "cases": [{"name": "a", "unit": "ms", "samples": [1]}]}
    return f"echo '{json.dumps(result)}'"


def test_one_sample_a_process_after_a_warm_up(lab):
    baseline = record(lab, lab.runner("a=10=0.01 b=5"), "--runs", 4, "--output", "b.json", "--cases", "a")
    [case] = baseline["cases"]
    assert len(set(case["samples"])) == 4
    assert [asked for _, asked, _ in lab.runs()] == ["", "a", "a", "a", "a"]


def test_append_adds_a_sitting_but_not_of_other_hardware(lab):
    flags = ["--runs", 2, "--output", "b.json", "--append"]
    for _ in range(2):
        baseline = record(lab, on_gpu("GTX 1080"), *flags)
    assert (len(baseline["sittings"]), len(baseline["cases"][0]["samples"])) == (2, 4)
    assert "the baseline is of GTX 1080" in lab.refused("record", "--run", on_gpu("H100"), *flags)
    assert json.loads(lab.read("b.json")) == baseline


def test_a_sitting_that_cannot_be_appended_is_kept_apart(lab):
    old = record(lab, on_gpu("GTX 1080"), "--runs", 1)
    assert "name it with --output" in lab.refused("record", "--run", on_gpu("GTX 1080"), "--runs", 2, "--append")
    assert json.loads(lab.read("baselines/gtx-1080.json")) == old
    assert json.loads(lab.read("baselines/gtx-1080.json.partial"))["cases"][0]["samples"] == [1, 1]


def test_a_crash_leaves_the_old_baseline_and_keeps_the_runs_apart(lab):
    lab.write("b.json", "old")
    crashes = '[ "$(wc -l < "$RUN_LOG")" -lt 3 ] || { echo boom >&2; exit 1; }; ' + lab.runner("a=1")
    message = lab.refused("record", "--run", crashes, "--output", "b.json")
    assert "boom" in message and "b.json.partial" in message
    assert lab.read("b.json") == "old"
    assert len(json.loads(lab.read("b.json.partial"))["cases"][0]["samples"]) == 2


@pytest.mark.parametrize(("ms", "verdict", "code"), [(10, "pass", 0), (10.6, "inconclusive", 0), (12, "fail", 1)])
def test_a_folder_gives_the_baseline_of_this_machine_and_suite(lab, ms, verdict, code):
    record(lab, lab.runner("a=10=0.002"), "--suite", "Night run", "--runs", 5)
    assert [path.name.endswith("-night-run.json") for path in (lab.folder / "baselines").iterdir()] == [True]
    flags = ["--base", "baselines", "--suite", "Night run", "--head", lab.runner(f"a={ms}=0.002")]
    assert lab.judged(*flags, code=code)["verdict"] == verdict


@pytest.mark.parametrize("base", ["baselines/", "old.json"])
def test_a_missing_baseline_says_where_it_was_sought(lab, base):
    assert f"no baseline exists at {base}" in lab.refused("compare", "--base", base, "--head", lab.runner("a=1"))


def test_saved_sides_use_the_same_exit_codes(lab):
    for name, ms in (("old.json", 10), ("new.json", 12.5)):
        record(lab, lab.runner(f"a={ms}"), "--runs", 2, "--output", name)
    lab.judged("--base", "old.json", "--head", "new.json", code=1)
    lab.compare("a=12.4", "a=12.5", "--anchor", "old.json", code=1)


def test_a_case_that_only_the_baseline_has_is_lost(lab):
    record(lab, lab.runner("x/a=1 x/b=1 y=1"), "--runs", 2, "--output", "b.json")
    report = lab.judged("--base", "b.json", "--head", lab.runner("x/a=1"), "--cases", "x/*", code=2)
    assert {name: case["verdict"] for name, case in report["cases"].items()} == {"x/a": "pass", "x/b": "invalid"}


def test_a_baseline_of_other_hardware_is_never_a_regression(lab):
    record(lab, on_gpu("GTX 1080"), "--runs", 2, "--output", "b.json")
    sides = ["--base", "b.json", "--head", on_gpu("H100").replace("[1]", "[9]")]
    assert "GTX 1080" in lab.judged(*sides, code=2)["text"]
    lab.judged(*sides, "--allow-unlike-hardware", code=0)


def test_calibrate_measures_the_noise_and_its_thresholds_work(lab):
    cases = "calm=10=0.002 noisy=10=0.06"
    done = lab.run("calibrate", "--run", lab.runner(cases), "--seed", 1, "--format", "json", "--save", "noise.json")
    advice = json.loads(done.stdout)
    calm, noisy = advice["cases"]
    assert (calm["pairs"], noisy["pairs"]) == (24, 24)
    assert [calm["noise"], noisy["noise"]] == pytest.approx([0.002 * 2**0.5, 0.06 * 2**0.5], rel=0.4)
    assert noisy["min_speed"] < 0.97 < calm["min_speed"]
    assert noisy["detectable_loss"] > 1 - noisy["min_speed"]
    assert advice["replay"]["fail"] < 0.01 and advice["replay"]["inconclusive"] > 0.2

    text = lab.run("calibrate", "noise.json").stdout
    lab.write("relspeed.json", text[text.index("{") : text.rindex("}") + 1])
    assert json.loads(lab.read("relspeed.json"))["thresholds"] == advice["thresholds"]
    assert lab.compare(cases, cases, "--strict", code=0)["verdict"] == "pass"


def test_calibrate_lets_no_name_command_a_ci_runner(lab):
    done = lab.run("calibrate", "--run", "echo '##[error]a,1,ms'", "--min-pairs", 2, "--format", "json")
    assert "##[" not in done.stdout and json.loads(done.stdout)["cases"][0]["name"] == "##[error]a"


def test_calibrate_gives_no_advice_without_evidence(lab):
    assert lab.run("calibrate", "--run", "false").returncode == 2
    assert "pairs" in lab.refused("calibrate", "--run", lab.runner("a=1"), "--min-pairs", 1)


@killed_or_not
def test_a_write_that_stops_halfway_leaves_the_old_baseline(lab, killed):
    flags = "record", "--run", lab.runner("a=1 b=2"), "--runs", 2, "--append", "--output", "b.json"
    assert lab.run(*flags).returncode == 0
    old = lab.read("b.json")
    done = lab.run(*flags, preexec_fn=room_for(len(old) // 2, killed))
    assert lab.read("b.json") == old
    if killed:
        assert done.returncode < 0
    else:
        assert done.returncode == 2 and "b.json: cannot write it" in done.stderr
        assert [path.name for path in lab.folder.iterdir()] == ["b.json"]
    assert lab.run(*flags).returncode == 0
    assert len(json.loads(lab.read("b.json"))["sittings"]) == 2


def test_output_that_cannot_be_written_is_an_error(lab):
    with open("/dev/full", "w") as full:
        done = lab.run("record", "--run", lab.runner("a=1"), "--runs", 1, "--output", "b.json", stdout=full)
    assert done.returncode == 2 and "cannot write to standard output: No space left" in done.stderr


def test_a_runner_prints_decimal_points_in_any_locale(lab):
    lab.env["LC_NUMERIC"] = "de_DE.UTF-8"
    baseline = record(lab, 'echo "$LC_NUMERIC,1,ms"', "--runs", 1, "--output", "größe 速度.json")
    assert baseline["cases"][0]["name"] == "C"
