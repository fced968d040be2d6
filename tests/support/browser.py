"""What headless Chromium makes of a page."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """The names of its elements, and its text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def load_page(html, folder):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("no Chromium")
    path = folder / "page.html"
    path.write_text(html)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={folder / 'profile'}"]
    run = subprocess.run([chromium, *flags, "--dump-dom", path.as_uri()], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return Page(run.stdout)
