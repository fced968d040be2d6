from pathlib import Path

import pytest


class Trace:
    """One file of the tracer. A line is its kind, its name if it has one, and its numbers."""

    def __init__(self, path):
        names, self.lines, self.problems = [], [], []
        for line in Path(path).read_text().splitlines():
            kind, text = line[0], line[2:]
            if kind in "n!":
                (names if kind == "n" else self.problems).append(text)
                continue
            fields = [int(field) for field in text.split()]
            self.lines.append((kind, names[fields[0]], *fields[1:]) if kind in "kyzlqwrdm" else (kind, *fields))

    def of(self, kinds):
        return [line for line in self.lines if line[0] in kinds]


@pytest.fixture
def trace_folder(tmp_path):
    (tmp_path / "trace").mkdir()
    return tmp_path / "trace"


@pytest.fixture
def traces(trace_folder):
    return lambda pattern="*.trace": [Trace(path) for path in trace_folder.glob(pattern)]
