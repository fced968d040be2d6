"""The markdown report, which is the pull-request comment."""

import re

import pytest
from comparisons import H100, HOSTILE, case, comparison, hostile_comparison, result

OUR_TAGS = re.compile(r"</?(details|summary|sub)>|&nbsp;")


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
    assert comment.startswith("❌ **Speed: fail** — d is 20.0% slower than base (and 1 more case).\n\n| Case |")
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
    assert f"— `{slow}` is " in comment and f"\n- `{slow}` is " in comment
    comment = report.text("markdown", comparison(base=base, head=result(case(slow, 1))))
    assert f"— `{broken}`: " in comment


def test_inconclusive_says_whether_it_blocks(report):
    saved = comparison(base=result(case("a", 97)), head=result(case("a", 100)))
    assert "does not block" in report.text("markdown", saved).splitlines()[0]
    assert "does not block" not in report.text("markdown", saved, "--strict")


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_can_do_nothing(report, text):
    comment = report.text("markdown", hostile_comparison(text))
    assert not re.search(r"^/", comment, re.MULTILINE)
    active = OUR_TAGS.sub("", outside_code(comment))
    assert not re.search(r"[@#$<>&`\[\\]|:smile|www\.|GH-|deadbeef", active)
    for table in re.findall(r"(?:^\|.*\n)+", comment, re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
        assert "\\\\|" not in table
