"""The markdown report, which is the pull-request comment."""

import html
import re

import pytest
from browser import evaluate
from comparisons import H100, HOSTILE, case, comparison, hostile_comparison, result

OUR_TAGS = re.compile(r"</?(details|summary|sub)>|&nbsp;|<br>")


def outside_code(markdown):
    """What is left of the text once fenced blocks and code spans are taken out, by CommonMark's rules."""
    markdown = re.sub(r"^(`{3,})text\n.*?^ {0,3}\1`*$", "", markdown, flags=re.MULTILINE | re.DOTALL)
    return re.sub(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)", "", markdown)


def test_the_verdict_comes_first_then_the_worst_case_then_the_folds(report):
    def side(cudnn, *times):
        return result(*map(case, "abcd", times), environment=H100 | {"cudnn": cudnn})

    saved = comparison(
        noise=0, base=side("9.1", 1, 1, 1, 1), head=side("9.2", 0.9, 1.1, 1, 1.25), top={"repeat": "again"}
    )
    saved["sides"]["head"]["commit"] = "0123456789abcdef" * 2
    comment = report.text("markdown", saved)
    assert comment.startswith(
        "❌ **Speed: fail** — **0.95×** the speed of base (geometric mean of 4 cases); "
        "d is 20.0% slower than base (and 1 more case).\n\n🚀 a is 11.1% faster than base.\n\n| Case |"
    )
    assert re.findall(r"^\| .&nbsp;`(.)`", comment, re.MULTILINE) == list("dbca")
    assert "| 1.000 ms | 1.250 ms | **0.800** <sub>(0.800–0.800)</sub> | 0.97 |" in comment
    folds = re.findall("<summary>(.*)</summary>", comment)
    assert folds == ["What differs between the sides (1)", "Speed stats:", "Repeat this run"]
    assert "head `0123456789`" in comment


def test_a_row_shows_its_verdict_or_why_it_has_none(report):
    saved = comparison(base=result(case("a", 1), case("b", 1)), head=result(case("a", 2), case("b", 1), case("c", 1)))
    cells = re.findall(r"^\| (.*?) \|", report.text("markdown", saved), re.MULTILINE)
    assert sorted(cells[1:]) == sorted(["❌&nbsp;`a`", "✅&nbsp;`b`", "`c` *new*"])


def test_a_name_with_spaces_is_one_code_span(report):
    slow, broken = "copy/Device=0 T=F32", "fill of size=4"
    base = result(case(slow, 1), case(broken, 1))
    comment = report.text("markdown", comparison(base=base, head=result(case(slow, 2), case(broken, 1))))
    assert f"; `{slow}` takes " in comment and f"\n- `{slow}` takes " in comment
    comment = report.text("markdown", comparison(base=base, head=result(case(slow, 1))))
    assert f" `{broken}`: " in comment


def test_inconclusive_says_whether_it_blocks(report):
    saved = comparison(noise=0.05, base=result(case("a", 97)), head=result(case("a", 100)))
    assert "does not block" in report.text("markdown", saved).splitlines()[0]
    assert "does not block" not in report.text("markdown", saved, "--strict")
    leaning = report.text("markdown", result(case("a", 100)), result(case("a", 106))).splitlines()[0]
    assert "leans to a loss and blocks" in leaning and "does not block" not in leaning


@pytest.mark.parametrize(
    "ms, words",
    [(20, "takes 20 times as long as base"), (1.8, "takes 1.8 times"), (0.4, "is 2.5 times as fast as base")],
)
def test_a_large_change_is_a_factor(report, ms, words):
    saved = comparison(noise=0, base=result(case("a", 1)), head=result(case("a", ms)))
    assert words in report.text("markdown", saved).split("|")[0]


def test_a_failure_is_not_crowded_by_advice_on_undecided_cases(report):
    saved = comparison(noise=0.05, base=result(case("a", 97), case("b", 1)), head=result(case("a", 100), case("b", 2)))
    comment = report.text("markdown", saved)
    assert "⚠️&nbsp;`a`" in comment and "\n- b takes" in comment and "\n- a " not in comment


def test_noise_is_not_celebrated(report):
    suite = result(*(case(f"c{i}", 1) for i in range(200)))
    saved = comparison(noise=0.06, base=suite, head=suite)
    assert max(entry["speed"] for entry in report.json(saved)["cases"]) > 1.05
    assert "🚀" not in report.text("markdown", saved)


LONG_NAMES = [
    [f"tests/benchmarks/test_decoder_performance.py::TestDecoder::test_decode_{kind}[large-utf8]" for kind in "ab"],
    ["BM_" + "Convolution" * 20, "cutlass::gemm<cutlass::half_t,cutlass::layout::RowMajor,128,256>/manual_time"],
    ["速度" * 35, "x"],
]
# As GitHub lays out a comment's table in a window of 1280 px.
STYLE = """<style>body { margin: 0; font: 14px sans-serif } code { font: 85% monospace; padding: .2em .4em }
table { display: block; width: max-content; max-width: 100%; overflow: auto; border-collapse: collapse }
td, th { padding: 6px 13px; border: 1px solid }</style>"""


def table_as_html(comment):
    text = re.sub(r"`([^`]*)`", lambda span: f"<code>{html.escape(span[1])}</code>", comment).replace("**", "")
    rows = [line.strip("|").replace("|", "<td>") for line in text.splitlines() if line.startswith("| ")]
    return f"{STYLE}<table><tr><td>{'<tr><td>'.join(rows)}</table>"


def test_the_numbers_stay_in_view_whatever_the_names(report, tmp_path):
    def comment(names, *roles):
        sides = {role: result(*(case(name, 1234.5) for name in names)) for role in ("base", "head", *roles)}
        labels = [f"--{role}-label={role}/some-very-long-branch-name" for role in sides if role != "anchor"]
        return report.text("markdown", comparison(**sides), *labels)

    comments = [comment(names, *roles) for names in LONG_NAMES for roles in ((), ("reference", "anchor"))]
    assert "begins with `tests/benchmarks/test_decoder_performance.py::TestDecoder::`" in comments[0]
    assert "&nbsp;`test_decode_a[large-utf8]` |" in comments[0]
    assert f"`{LONG_NAMES[1][1]}`" in comments[2].replace("`<br>`", "")
    width = "document.querySelector('table').scrollWidth"
    assert max(evaluate(tmp_path, map(table_as_html, comments), width, width=780)) <= 780


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_can_do_nothing(report, text):
    comment = report.text("markdown", hostile_comparison(text))
    assert not re.search(r"^/", comment, re.MULTILINE)
    active = OUR_TAGS.sub("", outside_code(comment))
    assert not re.search(r"[@#$<>&`\[\\]|:smile|www\.|GH-|deadbeef", active)
    for table in re.findall(r"(?:^\|.*\n)+", comment, re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
        assert "\\\\|" not in table
