"""Reads the README and the pages of docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", text_of(page))


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def shell_lines(page):
    blocks = [body for language, body in FENCED.findall(text_of(page)) if language == "sh"]
    return "".join(blocks).replace("\\\n", " ").splitlines()


def links(page):
    targets = re.findall(r'(?:\]\(|src=")([^)"]+)', prose(page))
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
