"""`--measure`: judging the GPU's busy time or the CPU's time in place of the runner's own."""

import json

import pytest
from traces import Process, replay


def recording(kernel_us=1000, host_us=0, cases=("step",)):
    p = Process()
    for case in cases:
        p.loop(lambda p: [p.sleep(host_us), p.kernel("work", kernel_us)], case=case, marked=True)
    return p


def gbench(real_ms, cpu_ms):
    row = {"name": "step", "real_time": real_ms, "cpu_time": cpu_ms, "time_unit": "ms"}
    return {"context": {}, "benchmarks": [row]}


@pytest.fixture
def sides(lab):
    return lambda base, head: ["--base", replay(lab.folder / "base", base), "--head", replay(lab.folder / "head", head)]


def kinds_of_run(lab):
    return [run[2] for run in lab.runs()]


def test_gpu_time_ignores_the_host(lab, sides):
    case = lab.judged(*sides(recording(), recording(host_us=5000)), "--measure=gpu", code=0)["cases"]["step"]
    assert (case["measure"], case["speed"], case["head"], case["unit"]) == ("gpu", 1, pytest.approx(1), "ms")
    assert kinds_of_run(lab) == ["plain"] * 2 + ["traced"] * 12
    assert "GPU's busy time" in lab.run("report", lab.log.with_name("saved.json")).stdout


def test_gpu_time_shows_a_loss_that_the_host_hides(lab, sides):
    flags = [*sides(recording(1000, 5000), recording(1010, 4000)), "--min-speed=0.995"]
    assert lab.judged(*flags, code=0)["cases"]["step"]["measure"] == "runner"
    [culprit] = lab.judged(*flags, "--measure=gpu", code=1)["cases"]["step"]["blame"]["culprits"]
    assert (culprit["name"], culprit["share"]) == ("work", pytest.approx(1))


def test_by_case_the_runners_own_time_still_comes_from_untraced_runs(lab, sides):
    plain, slowed = recording(cases="ab"), recording(host_us=700, cases="ab")
    head = slowed.files() | {"result": plain.result(), "traced-result": slowed.result()}
    lab.write("relspeed.json", {"thresholds": [{"cases": "b", "measure": "gpu"}]})
    cases = lab.judged(*sides(plain, head), code=0)["cases"]
    assert [(case["measure"], case["head"]) for case in cases.values()] == [
        ("runner", pytest.approx(1.006)),
        ("gpu", pytest.approx(1)),
    ]
    assert {run[1] for run in lab.runs() if run[2] == "traced"} == {"b"}


@pytest.mark.parametrize(
    ("trace", "words"), [("p 0\ni\n! CUPTI was not found\n", "CUPTI was not found"), ("p 0\n", "used CUDA")]
)
def test_a_gpu_time_that_is_unknown_is_invalid_under_every_measure(lab, sides, trace, words):
    broken = recording().files() | {"a.trace": trace}
    assert words in lab.judged(*sides(broken, broken), "--measure=gpu", code=2)["cases"]["step"]["reason"]
    assert lab.run("report", lab.log.with_name("saved.json"), "--measure=runner").returncode == 2


def test_one_case_without_gpu_time_cannot_hide_among_others(lab, sides):
    p = recording(cases="a").loop(lambda p: p.sleep(50), case="b", marked=True)
    cases = lab.judged(*sides(p, p), "--measure=gpu", code=2)["cases"]
    assert cases["b"]["verdict"] == "invalid"


def test_cpu_time_is_taken_from_the_format_live_and_from_files(lab):
    lab.write("base.json", gbench(10, 2))
    lab.write("head.json", gbench(10, 3))
    live = ["--base", "cat base.json", "--head", "cat head.json"]
    lab.judged(*live, code=0)
    assert lab.run("report", lab.log.with_name("saved.json"), "--measure=cpu").returncode == 1
    assert lab.run("report", "base.json", "head.json", "--measure=cpu").returncode == 1
    assert lab.judged(*live, "--measure=cpu", code=1)["cases"]["step"]["speed"] == pytest.approx(2 / 3)


def test_each_run_of_hyperfine_gives_one_cpu_time(lab):
    for side, user in (("base", 0.1), ("head", 0.2)):
        lab.write(f"{side}.json", {"results": [{"command": "step", "times": [1, 1, 1], "user": user, "system": 0.1}]})
    live = ["--base", "cat base.json", "--head", "cat head.json", "--measure=cpu"]
    assert lab.judged(*live, code=1)["cases"]["step"]["speed"] == pytest.approx(2 / 3)


def test_a_format_without_cpu_time_is_not_judged_by_another(lab, sides):
    assert "no CPU time" in lab.judged(*sides(recording(), recording()), "--measure=cpu", code=2)["text"]


def test_an_unknown_measure_is_refused(lab):
    lab.write("relspeed.json", {"thresholds": [{"cases": "*", "measure": "wall"}]})
    assert '"measure" must be' in lab.refused("compare", "--base=true", "--head=true")


def test_a_baseline_holds_one_measure(lab):
    runner = replay(lab.folder / "runs", recording(host_us=500))
    assert lab.run("record", "--run", runner, "--runs=3", "--measure=gpu", "--output=gpu.json").returncode == 0
    assert json.loads(lab.read("gpu.json"))["cases"][0]["samples"] == pytest.approx([1] * 3)
    lab.judged("--base=gpu.json", "--head", runner, "--measure=gpu", code=0)
    assert "taken with --measure gpu" in lab.judged("--base=gpu.json", "--head", runner, code=2)["text"]
    assert lab.run("record", "--run", runner, "--runs=3", "--append", "--output=gpu.json").returncode == 2


def test_a_baseline_without_gpu_time_is_not_recorded(lab):
    runner = replay(lab.folder / "runs", recording().files(exited=False))
    done = lab.run("record", "--run", runner, "--measure=gpu", "--output=gpu.json")
    assert done.returncode == 2 and "was killed" in done.stderr and not (lab.folder / "gpu.json").exists()


@pytest.mark.parametrize(("host_us", "measure"), [([0, 300, 50, 600, 150], "gpu"), ([0, 1, 2], "runner")])
def test_calibrate_shows_the_noise_of_each_measure_and_recommends_one(lab, host_us, measure):
    runner = replay(lab.folder / "runs", *(recording(1000 + us % 7 / 10, us) for us in host_us))
    lab.write("skew", "")
    skewed = f'if [ "$RELSPEED_SIDE" = head ] && [ -e skew ]; then rm skew; {runner} >/dev/null; fi; {runner}'
    done = lab.run("calibrate", "--run", skewed, "--min-pairs=8", "--no-warmup", "--format=json", "--save=noise.json")
    advice = json.loads(done.stdout)
    [case], [threshold] = advice["cases"], advice["thresholds"]
    assert case["noise_by_measure"]["gpu"] < 0.001 and case["noise_by_measure"]["cpu"] is None
    assert case["measure"] == threshold.get("measure", "runner") == measure and threshold["min_speed"] == 0.995
    assert "gpu noise" in lab.run("calibrate", "noise.json").stdout
