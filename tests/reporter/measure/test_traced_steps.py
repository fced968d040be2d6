"""What counts as a step in a trace, seen through the GPU time that `--measure gpu` gives a case."""

import json
import random

import pytest
from traces import Process, replay


@pytest.fixture
def measure(lab):
    def measure(recording):
        """Each case's busy time in microseconds, or why it has none."""
        runner = replay(lab.folder / "runs", recording)
        done = lab.run(
            "compare",
            "--base",
            runner,
            "--head",
            runner,
            "--measure=gpu",
            "--no-warmup",
            "--max-pairs=2",
            "--format=json",
        )
        cases = json.loads(done.stdout)["cases"]
        assert cases, done.stdout
        return [c["reason"] if c["verdict"] == "invalid" else pytest.approx(c["head"] * 1e3) for c in cases]

    return measure


def layers(p, count=6):
    p.kernel("embed", 10)
    for _ in range(count):
        p.kernel("attend", 30)
        p.kernel("project", 20)


def test_a_step_is_not_the_loop_over_its_layers(measure):
    assert measure(Process().loop(layers)) == [310]


def test_loading_tuning_and_checking_are_no_steps(measure):
    p = Process()
    for _ in range(40):
        p.copy("from host to device", 100, 1 << 20)
        p.sleep(5000)
    for grid in range(1, 5):
        for _ in range(200):
            p.kernel("attend", 30, grid=grid)
        p.synchronize()
    p.loop(layers)
    for _ in range(5):
        p.kernel("compare", 50)
        p.synchronize()
    assert measure(p) == [310]


@pytest.mark.parametrize("count", [10, 11])
def test_a_step_of_equal_launches_ends_at_the_wait(measure, count):
    assert measure(Process().loop(lambda p: [p.kernel("sweep", 50) for _ in range(count)])) == [50 * count]


@pytest.mark.parametrize("count", [1, 10, 11])
def test_a_loop_that_never_waits_is_cut_by_the_reported_time(measure, count):
    p = Process()
    for _ in range(20 * count):
        p.kernel("sweep", 50)
    p.synchronize()
    p.samples = {"step": [0.0505 * count]}
    assert measure(p) == [50 * count]


@pytest.mark.parametrize("inner", [2, 7])
def test_a_harness_may_time_several_steps_at_once(measure, inner):
    p = Process().loop(lambda p: [layers(p) for _ in range(inner)])
    assert measure(p.files(factor=1 / inner)) == [310]


def test_untimed_work_of_the_host_between_steps_changes_nothing(measure):
    p = Process()
    for _ in range(10):
        p.sleep(10000)
        p.loop(lambda p: [p.kernel("sweep", 50) for _ in range(2)], steps=1)
    assert measure(p) == [100]


def test_a_host_that_stalls_at_random_changes_nothing(measure):
    draw = random.Random(1)

    def step(p):
        for _ in range(8):
            p.kernel("small", 3)
            p.sleep(draw.choice([5, 5, 5, 40, 2000]))

    assert measure(Process().loop(step, steps=30)) == [24]


def test_grids_that_grow_and_copies_of_another_thread_do_not_hide_the_loop(measure):
    draw, lengths = random.Random(1), iter(range(1, 100))

    def step(p):
        for index, name in enumerate(["a", "b", "c", "d"]):
            p.kernel(name, 50, grid=next(lengths) if name == "a" else 1)
            if index == 0 and draw.random() < 0.3:
                p.copy("from host to device", 0, 8)

    assert measure(Process().loop(step, steps=30)) == [200]


@pytest.mark.parametrize("kernel_us", [10, 85, 2000])
def test_what_lies_outside_the_runners_events_does_not_count(measure, kernel_us):
    p = Process()
    for _ in range(20):
        p.kernel("clear_cache", 85)
        with p.timed_by_events():
            p.kernel("softmax", kernel_us)
    p.synchronize()
    assert measure(p) == [kernel_us]


def test_events_around_one_phase_leave_the_step_whole(measure):
    def step(p):
        with p.timed_by_events("phase"):
            p.kernel("forward", 100)
        p.kernel("backward", 200)

    p = Process().loop(step)
    del p.samples["phase"]
    assert measure(p) == [300]


def unruly(draw):
    return lambda p: [p.kernel(f"expert_{draw.randrange(1000)}", 25) for _ in range(4)]


def test_launches_that_never_repeat_give_no_time_even_after_a_loop_of_setting_up(measure):
    p = Process()
    for _ in range(10):
        p.kernel("initialise", 5)
        p.sleep(1000)
    [reason] = measure(p.loop(unruly(random.Random(1))))
    assert "its steps cannot be told" in reason


def test_marks_need_no_repeats(measure):
    p = Process().loop(layers, case="other", marked=True).loop(unruly(random.Random(1)), marked=True)
    assert measure(p) == [310, 100]


def test_nvtx_ranges_need_no_repeats_and_lose_no_work_between_them(measure):
    p, step = Process(), unruly(random.Random(1))
    for index in range(12):
        with p.timed():
            with p.nvtx(f"forward {index}"):
                step(p)
            p.kernel("update", 7)
            p.synchronize()
    assert measure(p) == [107]


def test_a_range_with_the_cases_name_sets_it_apart_from_a_case_of_the_same_pace(measure):
    p = Process()
    for name, us in [("a", 100), ("b", 101)]:
        with p.nvtx(name):
            p.loop(lambda p, us=us: p.kernel("same", us), case=name)
    assert measure(p) == [100, 101]


def test_a_runner_that_runs_all_its_cases_is_told_apart_by_pace_or_not_at_all(measure):
    p = Process()
    for name, us in [("a", 100), ("b", 400), ("c", 410)]:
        p.loop(lambda p, name=name, us=us: p.kernel(name, us), case=name)
    a, b, c = measure(p)
    assert a == 100 and "from those of other cases" in b and b == c


def test_overlap_counts_once(measure):
    def step(p):
        p.kernel("compute", 100)
        p.kernel("reduce", 100, stream=8)

    assert measure(Process(launch_us=10).loop(step)) == [110]


def test_all_ranks_count(measure):
    first, second = Process().loop(layers, marked=True), Process().loop(lambda p: layers(p, 5), marked=True)
    assert measure(first.files() | {"b.trace": second.text()}) == [310 + 260]


def test_a_client_may_mark_the_steps_of_its_server(measure):
    server = Process().loop(layers, marked=True)
    marks = [line.split(maxsplit=2)[2] for line in server.lines if line.startswith("m ")]
    server.lines = [line for line in server.lines if not line.startswith("m ")]
    client = "p 0\nn step\n" + "".join(f"m 0 {mark}\n" for mark in marks)
    assert measure(server.files() | {"b.trace": client}) == [310]


def test_the_end_of_a_long_run_is_enough(measure):
    p = Process().loop(layers, steps=30, marked=True)
    names = [line for line in p.lines if line.startswith("n ")]
    rest = [line for line in p.lines[2:] if not line.startswith("n ")]
    older, newer = ["p 5", *names, *rest[101:400]], ["p 6", *names, *rest[400:], "x"]
    files = {"a.trace.older": "\n".join(older) + "\n", "a.trace": "\n".join(newer) + "\n"}
    assert measure(p.files() | files) == [310]


@pytest.mark.parametrize(
    ("marked", "flushed", "whole"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_killed_process_counts_only_for_marked_steps_that_it_wrote_out(measure, marked, flushed, whole):
    p = Process()
    p.flush()
    p.loop(layers, marked=marked)
    if flushed:
        p.flush()
    [outcome] = measure(p.files(exited=False))
    assert outcome == 310 if whole else "was killed" in outcome


@pytest.mark.parametrize(("killed_at_us", "whole"), [(1e6, True), (9.9e6, False)])
def test_another_process_that_was_killed_matters_only_if_it_lived_until_the_steps(measure, killed_at_us, whole):
    p, helper = Process(), Process()
    p.now, helper.now = 1e7, killed_at_us
    helper.flush()
    [outcome] = measure(p.loop(layers).files() | {"b.trace": helper.text(exited=False)})
    assert outcome == 310 if whole else "was killed" in outcome


def test_launches_whose_records_went_to_another_profiler_are_noticed(measure):
    p = Process().loop(layers)
    p.lines = [line for index, line in enumerate(p.lines) if index < 200 or not line.startswith("k ")]
    assert "another profiler" in measure(p)[0]


def test_steps_without_work_for_the_gpu_are_no_gain(measure):
    p = Process().loop(layers, case="other", marked=True).loop(lambda p: p.sleep(100), marked=True)
    assert "gave the GPU no work" in measure(p)[1]
