#!/usr/bin/env python3
"""Prints, from tuning caches, the kernels that won in ResNet50's step, as model/cuda/sm90/presets.json holds them."""

import argparse
import json
import sys
from pathlib import Path

EXAMPLE = "~/.cache/rn50/v2/NVIDIA-H200-132sm"


def winner(problem: Path) -> list[str] | None:
    """A name for each node of the problem, by its latest search on an undisturbed GPU."""
    try:
        rows = json.loads(problem.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"{problem} cannot be read ({error}); delete it, and tune again")
    searches = [row for key, row in rows.items() if key.startswith("in resnet50 ")]
    if not searches:
        return None
    trusted = [row for row in searches if not row.get("provisional")]
    if not trusted:
        sys.exit(f"{problem} was timed on a disturbed GPU; run the same rn50 bench again once the GPU is free")
    row = trusted[-1]
    names: str = row["kernels"][row.get("preset", row["us"].index(min(row["us"])))]
    return names.split(", ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="a cache's folder for one GPU; a later one overrides")
    presets: dict[str, list[str]] = {}
    for folder in parser.parse_args().folders:
        if not folder.is_dir():
            sys.exit(f"{folder} is not a folder; name one such as {EXAMPLE}")
        # fp16 runs by bf16's presets.
        found = {path.stem: winner(path) for path in folder.glob("*.json") if "_fp16_" not in path.name}
        if not any(found.values()):
            sys.exit(f"{folder} has no tuning of ResNet50; name a folder such as {EXAMPLE}")
        presets |= {problem: names for problem, names in found.items() if names}
    lines = (f"{json.dumps(problem)}: {json.dumps(names)}" for problem, names in sorted(presets.items()))
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
