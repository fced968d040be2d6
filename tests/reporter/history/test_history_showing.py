"""`relspeed history` in the terminal, as JSON and as a page."""

import random
import re

import pytest
from browser import load_page
from histories import record

MARKUP = '</title></svg><script>alert(1)</script><img src=x onerror="a">&amp;'


@pytest.fixture
def commits(repo):
    """Case a is 10% slower from commit 12, which follows two without a record. Case b doubles at 20, with a driver."""
    ids = repo.make_commits([f"Change {i}" for i in range(30)])
    rng = random.Random(1)

    def measured(i):
        times = {"a": 10 / 0.9 if i >= 12 else 10, "b": 4 if i >= 20 else 2, "quiet": 1}
        shaken = {name: time * rng.lognormvariate(0, 0.002) for name, time in times.items()}
        return record(shaken, gpu="Example GPU", driver="580" if i >= 20 else "570")

    order = [i for i in range(30) if i not in (10, 11)]
    rng.shuffle(order)  # jobs finish in any order
    repo.write_history([(ids[i], measured(i)) for i in order])
    return ids


def test_steps_name_their_commit_and_what_else_changed(repo, commits):
    first, second = repo.history()["steps"]
    assert (first["previous"], first["commit"], first["suspects"]) == (commits[9], commits[12], 3)
    assert [(case["name"], round(case["speed"], 2)) for case in first["cases"]] == [("a", 0.9)]
    assert (first["environment"], second["environment"]) == ({}, {"driver": ["570", "580"]})

    table = repo.relspeed("history")
    assert f"relspeed bisect --git {commits[9][:10]}..{commits[12][:10]}" in table
    assert re.search(f"Step at {commits[20][:10]} .* Change 20\n  b .* times as slow\n.*driver: 570 → 580", table)
    line, marks = re.search(r"^(b .*)\n(.*)", table, re.M).groups()
    assert marks.index("^") == line.index("█")
    assert re.search(r"^quiet .* no step", table, re.M)


def test_flags_narrow_the_view(repo, commits):
    assert repo.history("--last", "5")["steps"] == []
    assert [case["name"] for case in repo.history("--cases", "q*")["cases"]] == ["quiet"]
    assert len(repo.history("--min-step", "0.2")["steps"]) == 1
    earlier = repo.history(commits[15])
    assert earlier["records"][-1]["commit"] == commits[15] and "14 records" in earlier["notes"][0]
    assert "no recorded case matches" in repo.relspeed("history", "--cases", "z", code=2)
    assert "table, json or html" in repo.relspeed("history", "--format", "junit", code=2)


def test_units_are_converted_and_a_damaged_record_is_left_out(repo):
    ids = repo.make_commits(["A", "B", "C", "D"])
    repo.write_history(zip(ids, [record({"a": 2}), '{"relspeed', "", record({"a": 2000}, unit="us")], strict=True))
    history = repo.history()
    assert history["cases"][0]["values"] == [2, None, None, 2]
    assert ids[1] in history["notes"][0] and ids[2] in history["notes"][1]


def test_more_of_a_rate_is_faster(repo):
    (commit,) = repo.make_commits(["A"])
    repo.write_history([(commit, record({"a": rate}, unit="img/s")) for rate in (100, 100, 150, 150)])
    table = repo.relspeed("history")
    assert "1.5 times as fast" in table and "the code is not the cause" in table


@pytest.mark.parametrize(
    "remote", ["https://user:secret@example.com/o/r.git", "git@example.com:o/r.git", "ssh://git@example.com:22/o/r/"]
)
def test_points_link_to_commits_without_credentials(repo, commits, remote):
    repo.git("remote", "add", "origin", remote)
    page = repo.relspeed("history", "--format", "html")
    assert f'<a href="https://example.com/o/r/commit/{commits[3]}"><circle' in page and "secret" not in page


def test_a_link_is_never_a_script(repo, commits):
    assert "https://" in repo.relspeed("history", "--format", "html", "--commit-url", "javascript:a//", code=2)


@pytest.fixture
def hostile(repo):
    """Markup and a terminal's controls in a subject, a name, a unit and the environment."""
    text = f"::error::{MARKUP}\x1b[2J"
    ids = repo.make_commits([text] * 4)
    repo.write_history(
        (id_, record({text: 1 + i // 2}, unit="<b>", **{text: f"{text}{i}"})) for i, id_ in enumerate(ids)
    )
    return repo


def test_users_text_cannot_steer_a_terminal_or_a_log(hostile):
    table = hostile.relspeed("history")
    assert "\x1b" not in table and not re.search(r"^\s*::", table, re.M) and MARKUP in table


def test_markup_stays_text_in_a_browser(hostile, tmp_path):
    page = load_page(
        hostile.relspeed("history", "--format", "html", "--commit-url", f"https://a.test/{MARKUP}"), tmp_path
    )
    assert not {"script", "img"} & set(page.tags) and page.tags.count("circle") == 4
    assert page.text.count(MARKUP) == 10  # the caption, four points, and the step's subject, case and environment
