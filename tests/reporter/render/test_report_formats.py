"""Each format says the same thing, and keeps users' text as text."""

import csv
import io
import re
import unicodedata
import xml.etree.ElementTree as ET

import pytest
from comparisons import H100, HOSTILE, case, comparison, hostile_comparison, resnet_case, result, runs

FORMATS = ["table", "markdown", "speed-stats", "json", "csv", "junit", "html"]


def mixed():
    base = result(case("same", 10), case("slow", 10), case("edge", 9.725), case("gone", 1))
    return comparison(base=base, head=result(case("same", 10), case("slow", 12), case("edge", 10), case("fresh", 1)))


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)


def test_the_table(report):
    def side(*times):
        return result(resnet_case("train", 16, times[0]), resnet_case("infer", 1, times[1]), environment=H100)

    assert report.text("table", comparison(noise=0, base=side(7.5, 0.4), head=side(8.01, 0.4))) == (
        "NVIDIA H100 80GB HBM3 · 6 pairs\n"
        "\n"
        "Case                 base       head  Relative speed     Interval   Min  0.93          1.01  Verdict\n"
        "train/tf32/b16   7.500 ms   8.010 ms           0.936  0.936–0.936  0.97   ●       │     ┊    fail\n"
        "infer/tf32/b1   0.4000 ms  0.4000 ms           1.000  1.000–1.000  0.97           │     ●    pass\n"
        "\n"
        "Relative speed is base time over head time: above 1 is faster. ┊ is 1, │ the minimum.\n"
        "\n"
        "• train/tf32/b16 is 6.4% slower than base: speed 0.936 to 0.936, minimum 0.97 (7.732 ms)\n"
        "\n"
        "fail: train/tf32/b16 is 6.4% slower than base\n"
    )


def test_head_against_a_reference_is_not_called_a_pass(report):
    head, reference = (
        result(case("a", 1), case("b", 1), label="rn50"),
        result(case("a", 1), case("b", 4), label="Torch"),
    )
    table = report.text("table", comparison(noise=0, head=head, reference=reference))
    assert table.endswith(
        "not gated: rn50 runs at 2.00x the speed of Torch (geometric mean of 2 cases, 1.00 to 4.00)\n"
    )
    assert "pass" not in table and "Verdict" not in table


@pytest.mark.parametrize("name", ["a", "train/bf16/b16/ddp2/64px", "畳み込み" * 5, "long/" * 17])
def test_the_table_stays_within_100_columns_and_aligned(report, name):
    def side(ms):
        return result(case(name, ms), case("other", 1234))

    saved = comparison(base=side(10), head=side(10.3), reference=runs(side(12), 3))
    lines = report.text("table", saved).splitlines()
    assert max(map(width, lines)) <= 100
    assert any(line.startswith(name) for line in lines)
    starts = {width(match[1]) for line in lines if (match := re.fullmatch(r"(.*  )(Verdict|pass|inconclusive)", line))}
    assert len(starts) == 1


def test_speed_stats(report):
    def side(label, ms):
        shared = resnet_case("train", 1, 1, "bf16", 2, settings={"shared_gpu": True})
        timed = resnet_case("train", 16, ms, "fp32", 2, metrics={"steps": 50})
        return result(timed, shared, label=label, environment=H100)

    saved = comparison(noise=0, base=side("rn50", 5), head=side("rn50", 4.102), reference=side("PyTorch", 8.204))
    assert report.text("speed-stats", saved, "--head-label", "rn50").splitlines()[:7] == [
        "GPU Name: NVIDIA H100 80GB HBM3",
        "",
        "rn50 resnet50 time: 4.102ms (= 205.1ms / 50, input_shape=[16, 3, 224, 224], ddp, world size=2)",
        "PyTorch resnet50 time: 8.204ms (= 410.2ms / 50, input_shape=[16, 3, 224, 224], ddp, world size=2)",
        "Relative speed: 2.00 (= 8.204ms / 4.102ms)",
        "",
        "rn50 resnet50 time: 1.000ms (= 1.000ms / 1, input_shape=[1, 3, 224, 224], ddp, world size=2, precision=bf16, "
        "shared GPU)",
    ]


@pytest.mark.parametrize("form", ["speed-stats", "markdown"])
@pytest.mark.parametrize("labels", [[], ["--head-label", "rn50 fused", "--base-label", "rn50 --no-fusion"]])
def test_speed_stats_read_back_to_the_same_cases(report, form, labels):
    def side(factor):
        return result(
            resnet_case("infer", 1, 0.41 * factor, "fp16"),
            resnet_case("train", 8, 128 * factor, world=2, settings={"shared_gpu": True}),
            resnet_case("train", 2, 3 * factor) | {"name": "my own name"},
            case('BM_copy<int, 4>/"8"', 35 * factor, unit="ns"),
            case("load", 1500 / factor, unit="req/s"),
            environment=H100,
        )

    saved = comparison(base=side(1.3), head=side(1))
    first, again = report.json(saved), report.json("-", stdin=report.text(form, saved, *labels))
    assert again["by_name"].keys() == first["by_name"].keys()
    for name, entry in first["by_name"].items():
        assert again["by_name"][name]["speed"] == pytest.approx(entry["speed"], rel=0.002)
    assert again["cases"][1]["verdict"] == "shared GPU"


def test_csv_has_a_row_for_each_case(report):
    rows = list(csv.DictReader(io.StringIO(report.text("csv", mixed()))))
    assert [row["verdict"] for row in rows] == ["pass", "fail", "inconclusive", "new", "invalid"]
    assert float(rows[1]["speed"]) == pytest.approx(report.json(mixed())["cases"][1]["speed"])
    assert (rows[3]["speed"], rows[3]["base"]) == ("", "")
    assert "lost it" in rows[4]["reason"]


@pytest.mark.parametrize("flags, failures, skipped", [([], 1, 2), (["--strict"], 2, 1)])
def test_junit_counts_match_its_elements(report, flags, failures, skipped):
    suite = ET.fromstring(report.text("junit", mixed(), *flags)).find("testsuite")
    found = [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/error", "*/skipped")]
    assert found == [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]
    assert found == [5, failures, 1, skipped]


@pytest.mark.parametrize("form", FORMATS)
def test_a_broken_build_is_reported_in_every_format(report, form):
    failure = {"message": "the head did not build", "output": "early\n" * 100 + "main.c: no such file\n"}
    done = report(comparison(base=[], head=[], top={"failures": [failure]}), "--format", form)
    assert done.returncode == 2
    assert "the head did not build" in done.stdout
    if form in ("table", "markdown", "html"):
        assert "main.c: no such file" in done.stdout and done.stdout.count("early") < 30
    if form == "csv":
        assert len({len(row) for row in csv.reader(io.StringIO(done.stdout))}) == 1


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("text", HOSTILE)
def test_no_text_commands_a_terminal_or_a_ci_runner(report, form, text):
    printed = report.text(form, hostile_comparison(text))
    assert not re.search(r"^\s*::|##\[|##vso\[|[\x00-\x09\x0b-\x1f]", printed, re.MULTILINE)


def test_names_stay_text_in_data_formats(report):
    names = [text for text in HOSTILE if text.isprintable()]
    side = result(*(case(name, 1) for name in names))
    assert list(report.json(side, side)["by_name"]) == names
    assert [test.get("name") for test in ET.fromstring(report.text("junit", side, side)).iter("testcase")] == names
    cells = [row["name"] for row in csv.DictReader(io.StringIO(report.text("csv", side, side)))]
    assert len(cells) == len(names)
    assert not any(cell.lstrip()[0] in "=+-@" for cell in cells)
