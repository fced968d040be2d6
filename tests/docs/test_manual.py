"""The README and the pages of docs/, held against the tree and the built programs."""

import functools
import os
import re
import shlex
import subprocess

import pytest
from manual import MANUAL, README, ROOT, anchors, links, shell_lines, spans, text_of

PROGRAMS = ("relspeed", "rn50")
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# Flags of other tools that a page names without their command.
FOREIGN_FLAGS = {
    "bot.md": {"--api-key"},
    "ddp.md": {"--mpi"},
    "formats.md": {"--benchmark_report_aggregates_only"},
    "recipes.md": {"--axis", "--benchmark", "--benchmark_repetitions", "--ignore-eos"},
}

each_page = pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: page.name)


def calls(line):
    """Yields the program, command and flags of each call of ours in a shell line, quoted calls included."""
    words = shlex.split(line, comments=True)
    for word in words:
        if " " in word:
            yield from calls(word)
    words = words[: words.index("|")] if "|" in words else words
    for i, word in enumerate(words[:-1]):
        program, command = os.path.basename(word), words[i + 1]
        if program in PROGRAMS and re.fullmatch("[a-z]+", command):
            yield program, command, {flag[0] for flag in map(FLAG.match, words[i + 2 :]) if flag}
            break


@pytest.fixture(scope="module")
def flags_of(bin_dir):
    if not (bin_dir / "rn50").exists():
        pytest.skip("rn50 is not built")

    @functools.cache
    def flags_of(program, *arguments):
        done = subprocess.run([bin_dir / program, *arguments], capture_output=True, encoding="utf-8", timeout=60)
        assert done.returncode == 0, done.stderr
        # Only a flag that opens a line is defined there; the rest are mentions.
        lines = done.stdout.replace("\\-", "-").replace("\\&", "  ")
        return {"--help", *re.findall(r"^  (--[\w-]+)", lines, re.MULTILINE)}

    return flags_of


@each_page
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page():
    assert {ROOT / link for link in links(README)} >= set(MANUAL)


@each_page
def test_commands_exist_and_take_their_flags(page, flags_of):
    for line in shell_lines(page) + [span for span in spans(page) if re.search(r"\b(relspeed|rn50) ", span)]:
        for program, command, flags in calls(line):
            assert flags <= flags_of(program, command, "--help"), line


@each_page
def test_flags_named_alone_exist(page, flags_of):
    known = {"--man", "--version", *FOREIGN_FLAGS.get(page.name, ())}
    known.update(*(flags_of(program, "--man") for program in PROGRAMS))
    if page.name == "pytorch.md":
        for script in ROOT.glob("scripts/**/*.py"):
            known.update(re.findall(r'"(--[\w-]+)"', text_of(script)))
    assert {flag for span in spans(page) if span.startswith("--") for flag in FLAG.findall(span)} <= known
