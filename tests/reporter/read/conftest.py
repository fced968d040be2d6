import json
import subprocess
from dataclasses import dataclass
from statistics import median

import pytest


@dataclass
class Outcome:
    code: int
    said: str  # all that the user is told
    speeds: dict
    head: dict  # each case's name to the case as it was read

    @property
    def values(self):
        return {name: case.get("error") or median(case["samples"]) for name, case in self.head.items()}


class Desk:
    """A folder of saved results, and `relspeed` run in it."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def describe(self, *tables):
        self.put("relspeed.json", {"tables": tables})

    def run(self, *words):
        saved = self.folder / "saved.comparison"
        saved.unlink(missing_ok=True)
        command = [self.program, *words, "--format", "json", "--save", saved]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if not saved.exists():
            return Outcome(done.returncode, done.stderr, {}, {})
        report, runs = json.loads(done.stdout), json.loads(saved.read_text())["sides"]["head"].get("runs")
        speeds = {case["name"]: case["speed"] for case in report["cases"]}
        head = {case["name"]: case for case in runs[0]["result"]["cases"]} if runs else {}
        return Outcome(done.returncode, json.dumps(report, ensure_ascii=False).replace('\\"', '"'), speeds, head)

    def compare(self, base, head):
        return self.run("report", self.put("base.out", base), self.put("head.out", head))

    def read(self, content):
        return self.compare(content, content)


@pytest.fixture
def desk(bin_dir, tmp_path):
    return Desk(bin_dir / "relspeed", tmp_path)
