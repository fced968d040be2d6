"""What headless Chromium, which can resolve no host name here, makes of a page."""

import html
import json
import shutil
import subprocess
from html.parser import HTMLParser

import requirements

HARNESS = """<!doctype html><meta charset="utf-8"><pre id="answer"></pre>
<script>
const answers = [];
function look(frame, i) {{ answers[i] = ((document) => ({expression}))(frame.contentDocument); }}
onload = () => {{ document.getElementById("answer").textContent = JSON.stringify(answers); }};
</script>
"""


class Page(HTMLParser):
    """The names of its elements, and its text."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def dump_dom(markup, folder):
    path = folder / "page.html"
    path.write_text(markup, encoding="utf-8")
    command = [
        shutil.which("google-chrome") or requirements.program("chromium"),
        "--headless",
        "--no-sandbox",  # it refuses to start as root otherwise
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        path.as_uri(),
    ]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert run.returncode == 0, run.stderr
    return run.stdout


def load_page(markup, folder):
    return Page(dump_dom(markup, folder))


def evaluate(folder, pages, expression, width=1200):
    """The value of a JavaScript expression over `document`, for each of the pages shown `width` pixels wide."""
    frames = (
        f'<iframe width="{width}" height="900" onload="look(this, {i})" srcdoc="{html.escape(page)}"></iframe>'
        for i, page in enumerate(pages)
    )
    dom = dump_dom(HARNESS.format(expression=expression) + "".join(frames), folder)
    return json.loads(html.unescape(dom.split('<pre id="answer">')[1].split("</pre>")[0]))
