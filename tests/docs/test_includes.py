"""The architecture's promise that no two files of the reporter include each other in a circle."""

import graphlib
import re


def test_the_reporter_has_no_circle_of_includes(root):
    """A source file and the header of the same name count as one."""
    includes = {}
    for path in (root / "reporter").rglob("*.[ch]"):
        unit = str(path.relative_to(root).with_suffix(""))
        included = re.findall(r'^#include "(reporter/.*)\.h"', path.read_text(), re.MULTILINE)
        includes.setdefault(unit, set()).update(set(included) - {unit})
    assert "reporter/judge/judgement" in includes["reporter/judge/judge"]
    graphlib.TopologicalSorter(includes).prepare()
