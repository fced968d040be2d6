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


def samples(baseline):
    return {case["name"]: case["samples"] for case in baseline["cases"]}


def test_in_a_folder_the_runners_machine_names_the_file(lab):
    record(lab, on_gpu("GTX 1080"), "--runs", 1)
    assert samples(record(lab, on_gpu("GTX 1080"), "--runs", 2, "--append")) == {"a": [1, 1, 1]}
    assert samples(record(lab, on_gpu("GTX 1080"), "--runs", 2)) == {"a": [1, 1]}


def test_a_sitting_that_does_not_fit_is_kept_apart(lab):
    old = record(lab, "echo a,1,ms", "--runs", 1, "--output", "b.json")
    for runs in 1, 2:
        assert "partial" in lab.refused(
            "record", "--run", "echo a,5,GB/s", "--runs", runs, "--output", "b.json", "--append"
        )
    assert json.loads(lab.read("b.json")) == old
    assert sorted(samples(json.loads(path.read_text()))["a"] for path in lab.folder.glob("*.partial")) == [[5], [5, 5]]


def test_cases_that_were_not_measured_stay_until_they_are_replaced(lab):
    flags = "--runs", 1, "--output", "b.json"
    record(lab, lab.runner("a=1 b=2"), *flags)
    assert samples(record(lab, lab.runner("a=3 b=4"), *flags, "--cases", "b")) == {"a": [1], "b": [4]}
    baseline = record(lab, lab.runner("b=5"), *flags)
    assert (samples(baseline), [case["sitting"] for case in baseline["cases"]]) == ({"a": [1], "b": [5]}, [[0], [1]])
    assert "the baseline is of" in lab.refused("record", "--run", on_gpu("H100"), *flags)
    baseline = record(lab, lab.runner("b=6"), *flags, "--replace")
    assert (samples(baseline), len(baseline["sittings"])) == ({"b": [6]}, 1)


@pytest.mark.parametrize("mode", [["--append"], []])
def test_concurrent_writers_keep_every_sitting(lab, mode):
    def start(ms):
        meet = f"touch ready{ms}; until [ $(ls ready* | wc -l) = 8 ]; do sleep 0.05; done; echo a,{ms},ms"
        return lab.start("record", "--run", meet, "--runs", 1, "--no-warmup", "--output", "b.json", *mode)

    jobs = [start(ms) for ms in range(1, 9)]
    assert [job.communicate(timeout=120)[1] for job in jobs] == [""] * 8
    baseline = json.loads(lab.read("b.json"))
    assert (sorted(samples(baseline)["a"]), len(baseline["sittings"])) == (list(range(1, 9)), 8)


def test_a_case_that_never_runs_here_keeps_no_other_from_being_recorded(lab):
    cases = [{"name": "a", "unit": "ms", "samples": [1]}, {"name": "wide", "error": "needs AVX-512"}]
    lab.write("out", {"relspeed": 1, "cases": cases})
    assert samples(record(lab, "cat out", "--runs", 2, "--output", "b.json")) == {"a": [1, 1], "wide": []}
    assert lab.judged("--base", "b.json", "--head", "cat out", code=0)["cases"]["wide"]["verdict"] == "cannot run"
    assert "needs AVX-512" in lab.refused("record", "--run", "cat out", "--cases", "wide", "--output", "b.json")


def test_a_baseline_keeps_the_mean_steps(lab):
    lab.write("even", {"relspeed": 1, "cases": [{"name": "a", "unit": "ms", "samples": [10, 10, 13]}]})
    lab.write("uneven", {"relspeed": 1, "cases": [{"name": "a", "unit": "ms", "samples": [10, 10, 40]}]})
    record(lab, "echo a,10,ms", "--runs", 1, "--output", "b.json")
    assert record(lab, "cat even", "--runs", 2, "--output", "b.json", "--append")["cases"][0]["means"] == [None, 11, 11]
    assert lab.judged("--base", "b.json", "--head", "cat uneven", code=1)["cases"]["a"]["speed"] == pytest.approx(0.55)


def test_past_commits_are_built_and_recorded_once(lab):
    commits = [lab.commit({"source": f"a,{ms},ms"} if ms else {"source": ""}) for ms in (9, 10, 0, 12)]
    flags = "record", "--git", f"{commits[0]}..main", "--build", "cp source out", "--run", "cat out", "--runs", 2
    done = lab.run(*flags)
    assert done.returncode == 0 and f"{commits[2][:12]} is left out" in done.stderr
    lab.commit({"source": "a,13,ms"})
    assert lab.run(*flags).stdout.count("added a record") == 1
    history = json.loads(lab.run("history", "--format", "json").stdout)
    assert history["cases"][0]["values"] == [10, 12, 13] and lab.git("status", "--porcelain") == ""
    assert "history alone" in lab.refused(*flags, "--output", "b.json")


def test_a_record_of_some_cases_takes_no_other_from_its_commit(lab):
    lab.commit({"README": ""})
    for flags in [], ["--cases", "b"]:
        assert lab.run("record", "--run", lab.runner("a=10 b=10"), "--runs", 2, "--history", *flags).returncode == 0
    lab.judged("--base", "history:HEAD", "--head", lab.runner("a=30 b=10"), code=1)


def test_a_crash_leaves_the_old_baseline_and_keeps_the_runs_apart(lab):
    assert lab.run("record", "--run", "echo a,2,ms", "--runs", 2, "--output", "b.json").returncode == 0
    old = lab.read("b.json")
    crashes = '[ "$(wc -l < "$RUN_LOG")" -lt 3 ] || { echo boom >&2; exit 1; }; ' + lab.runner("a=1")
    message = lab.refused("record", "--run", crashes, "--output", "b.json")
    assert "boom" in message and "b.json.partial" in message
    assert lab.read("b.json") == old
    assert len(json.loads(lab.read("b.json.partial"))["cases"][0]["samples"]) == 2


@pytest.mark.parametrize(("ms", "verdict", "code"), [(10, "pass", 0), (10.6, "inconclusive", 3), (12, "fail", 1)])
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


def test_a_file_that_is_no_baseline_is_written_over_only_on_request(lab):
    record = ["record", "--run", "echo a,1,ms", "--runs", 2, "--output", "b.json"]
    assert lab.run(*record).returncode == 0
    for text in ("<<<<<<< HEAD\n" + lab.read("b.json"), '{"other": "data"}'):
        lab.write("b.json", text)
        assert "--replace" in lab.refused(*record) and lab.read("b.json") == text
    assert lab.run(*record, "--replace").returncode == 0
    assert "write over the base" in lab.refused("compare", "--base", "b.json", "--head", "true", "--save", "./b.json")
    assert "sittings" in lab.read("b.json")
