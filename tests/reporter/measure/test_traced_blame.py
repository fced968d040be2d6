"""A failing case is traced, and what changed is named."""

import html
import json
import re
import urllib.parse

import pytest
from traces import Process, replay


def step(p, *, gemm="gemm", adds=2, **changes):
    p.kernel("norm", 100)
    p.kernel(gemm, **{"us": 600} | changes)
    p.kernel("activate", 100)
    for _ in range(adds):
        p.kernel("add", 100)


@pytest.fixture
def compare(lab):
    def compare(base, head, *flags):
        sides = [Process().loop(side) if callable(side) else side for side in (base, head)]
        runners = [replay(lab.folder / name, side) for name, side in zip(("base", "head"), sides, strict=True)]
        return lab.judged("--base", runners[0], "--head", runners[1], "--no-warmup", "--max-pairs=2", *flags, code=1)

    return compare


@pytest.fixture
def report(lab):
    return lambda format="table": lab.run("report", lab.log.with_name("saved.json"), "--format", format).stdout


@pytest.fixture
def blame(compare, report):
    def blame(base, head, *flags):
        """The lines of blame, without their intervals."""
        compare(base, head, *flags)
        items = re.findall(r"<li>(.*?)</li>", report("html").partition("Where the time went")[2].partition("</ul>")[0])
        return [re.sub(r" ± \S+ us", "", html.unescape(item)) for item in items]

    return blame


def test_a_slower_kernel_is_named_with_what_changed_in_its_launch(blame):
    head = lambda p: step(p, us=800, registers=255, local=96, shared=49152, grid=66)  # noqa: E731
    assert blame(step, head) == [
        "gemm +200 us, 100% of the loss: 600 us became 800 us; registers from 32 to 255, "
        "spills and stack from 0 bytes to 96 bytes, shared memory from 0 bytes to 48 KiB, grid from 132 to 66"
    ]


def test_further_launches_are_counted(blame):
    assert blame(step, lambda p: step(p, adds=3)) == [
        "add +100 us, 100% of the loss: launched 3 times a step instead of 2"
    ]


def test_a_kernel_in_the_place_of_another_is_one_finding(blame):
    head = lambda p: step(p, gemm="gemm_fallback", us=900)  # noqa: E731
    assert blame(step, head) == ["gemm_fallback +300 us, 100% of the loss: in place of gemm"]


def test_a_new_kernel_and_one_that_is_gone_elsewhere_are_two(blame):
    def head(p):
        p.kernel("pad", 500)
        step(p, adds=0)

    assert blame(step, head) == ["pad +500 us, 167% of the loss: new, launched once a step", "add -200 us: gone"]


def test_a_new_copy_has_its_size(blame):
    def head(p):
        p.copy("from host to device", 300, 8 << 20)
        step(p)

    assert blame(step, head) == [
        "copy from host to device +300 us, 100% of the loss: new, once a step, 8192 KiB in all"
    ]


@pytest.mark.parametrize(
    ("times", "line"),
    [
        ([130, 130, 130], "scale<...> (3 variants) +90 us, 100% of the loss: 300 us became 390 us"),
        ([100, 190, 100], "scale<2> +90 us, 100% of the loss: 100 us became 190 us"),
    ],
)
def test_instances_of_a_template_are_grouped_where_that_tells_more(blame, times, line):
    def scales(times):
        return lambda p: [p.kernel(f"_Z5scaleILi{n + 1}EEvPf", us) for n, us in enumerate(times)]

    assert blame(scales([100] * 3), scales(times)) == [line]


def test_a_loss_in_every_kernel_is_said_to_be_spread(blame):
    def many(us):
        return lambda p: [p.kernel(f"k{n}", us) for n in range(20)]

    assert blame(many(50), many(55)) == ["20 other kernels and copies +100 us, 100% of the loss: a little in each"]


def test_a_kernel_that_starts_early_is_not_blamed_for_its_wait(blame):
    def chain(us):
        return lambda p: [p.kernel("first", us), p.kernel("second", 100, early_us=us - 10)]

    assert [line.split()[0] for line in blame(chain(200), chain(300))] == ["first"]


def test_the_host_is_blamed_by_the_untraced_runs(blame):
    def head(sleep_us):
        return Process().loop(lambda p: [p.sleep(sleep_us), step(p)])

    slowed_by_tracing = head(3000).files() | {"result": head(500).result(), "traced-result": head(3000).result()}
    assert blame(step, slowed_by_tracing) == ["the host +500 us, 100% of the loss: the GPU stood idle for longer"]


def test_a_wait_is_blamed_for_the_idle_time_after_it_and_not_for_a_sleep_before(blame):
    def head(p):
        p.sleep(1000)
        for _ in range(4):
            p.kernel("batch", 250)
            p.copy("from device to host", 2, 4)
            p.synchronize("cuStreamSynchronize")
            p.sleep(100)

    host, wait = blame(lambda p: [p.kernel("batch", 250) for _ in range(4)], head)
    assert host.startswith("the host") and wait.startswith("stream synchronisation")
    assert wait.endswith("new, 4 times a step, each with a copy from device to host, as in .item()")


def test_where_the_host_is_the_limit_a_small_new_kernel_comes_before_the_idle_time(blame):
    def tiny(*names):
        return Process(launch_us=20).loop(lambda p: [p.kernel(name, 1) for name in names])

    kernel, host = blame(tiny("a", "b", "c"), tiny("a", "b", "copy", "c"))
    assert kernel == "copy +1.0 us, 5% of the loss: new, launched once a step"
    assert host == "the host +19 us, 95% of the loss: the GPU stood idle between 4 launches instead of 3"


def test_work_that_fills_the_gpus_idle_time_exceeds_the_loss_and_says_why(blame):
    def paced(us):
        return lambda p: [p.kernel("work", us), p.sleep(900)]

    assert blame(paced(500), paced(1000)) == [
        "work +500 us, 500% of the loss: 500 us became 1.000 ms",
        "the host -400 us: the GPU had stood idle for this long before",
    ]


def test_work_in_every_tenth_step_is_found(blame):
    def run(extra_us):
        p = Process()
        for index in range(80):
            p.loop(
                lambda p, index=index: [step(p), extra_us and index % 10 == 9 and p.kernel("log", extra_us)], steps=1
            )
        return p

    assert blame(run(0), run(2000), "--measure=gpu")[0].startswith("log +")


def test_a_rate_gets_blame_too(blame):
    base, head = (Process().loop(side).files(rate=True) for side in (step, lambda p: step(p, us=800)))
    assert blame(base, head) == ["gemm +200 us, 100% of the loss: 600 us became 800 us"]


def test_a_rate_whose_loops_hold_unlike_work_gets_none(blame):
    head = Process()
    for _ in range(6):
        head.loop(step, steps=2).loop(lambda p: [step(p), p.kernel("log", 900)], steps=1)
    [line] = blame(Process().loop(step).files(rate=True), head.files(rate=True))
    assert line.startswith("no blame: ") and "unlike amounts of work" in line


def test_noise_between_processes_widens_the_interval_and_brings_more_traces(lab):
    def side(name, *times):
        return replay(lab.folder / name, *(Process().loop(lambda p, us=us: step(p, us=us)) for us in times))

    base, head = side("base", 600, 620, 580), side("head", 900, 1500, 1200)
    judged = lab.judged("--base", base, "--head", head, "--no-warmup", "--max-pairs=12", code=1)
    [culprit] = judged["cases"]["step"]["blame"]["culprits"]
    assert [run[2] for run in lab.runs()].count("traced") == 12
    assert (culprit["name"], culprit["change"], culprit["kind"]) == ("gemm", "slower", "kernel")
    assert (culprit["low_ms"], culprit["high_ms"]) == (pytest.approx(0.318, abs=0.002), pytest.approx(0.882, abs=0.002))


def test_a_case_that_passes_is_never_traced(lab):
    runner = replay(lab.folder / "runs", Process().loop(step))
    lab.judged("--base", runner, "--head", runner, code=0)
    assert {run[2] for run in lab.runs()} == {"plain"}


def test_a_runners_own_parts_come_first(lab, compare):
    def with_parts(us):
        files = Process().loop(lambda p: step(p, us=us)).files()
        result = json.loads(files["result"])
        result["cases"][0]["parts"] = [{"name": "layer1", "ms": us / 1e3}]
        return files | {"result": json.dumps(result)}

    assert compare(with_parts(600), with_parts(800))["cases"]["step"]["blame"]["culprits"][0]["name"] == "layer1"
    assert "traced" not in {run[2] for run in lab.runs()}


def test_unmarked_cases_are_traced_one_at_a_time(lab):
    def side(name, us):
        steps = {"a": lambda p: p.kernel("left", us), "b": lambda p: p.kernel("right", us)}
        for case in steps:
            replay(lab.folder / name / case, Process().loop(steps[case], case=case))
        return replay(lab.folder / name, Process().loop(steps["a"], case="a").loop(steps["b"], case="b"))

    cases = lab.judged("--base", side("base", 100), "--head", side("head", 150), "--max-pairs=2", code=1)["cases"]
    assert [cases[name]["blame"]["culprits"][0]["name"] for name in "ab"] == ["left", "right"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.trace": "p 0\ni\n! CUPTI was not found\n"}, "CUPTI was not found"),
        ({"a.trace": "p 0\ni\nf 5\n"}, "was killed"),
        ({"a.trace": "p 0\ni\nk 9 9\n"}, "line 3 of a trace is damaged"),
        ({"status": "9"}, "exited with status 9"),
    ],
)
def test_trouble_with_tracing_is_one_line_and_leaves_the_verdict(lab, compare, report, files, words):
    judged = compare(step, Process().loop(lambda p: step(p, us=800)).files() | files)
    blame = judged["cases"]["step"]["blame"]
    assert judged["verdict"] == "fail" and blame["culprits"] == [] and words in blame["problem"]
    assert report().count("no blame: ") == report("markdown").count("no blame: ") == 1
    assert [run[2] for run in lab.runs()].count("traced") == 1


def test_the_page_shows_both_steps_and_offers_each_as_a_trace(compare, report):
    name = '"><script>x</script>'
    compare(lambda p: step(p, gemm=name), lambda p: step(p, gemm=name, us=800))
    page = report("html")
    assert "<script" not in page and page.count('<rect class="fail"') == 2
    for link, us in zip(re.findall(r'href="data:application/json,([^"]*)"', page), [600, 800], strict=True):
        events = [event for event in json.loads(urllib.parse.unquote(link))["traceEvents"] if event["ph"] == "X"]
        assert [event["name"] for event in events] == ["norm", name, "activate", "add", "add", "device synchronisation"]
        assert (events[1]["ts"], events[1]["dur"]) == (104, us)
