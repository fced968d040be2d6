#!/usr/bin/env python3
"""Prints, from a tuning cache, our fastest kernel against the libraries' for each convolution of inference."""

import argparse
import json
import re
import sys
from pathlib import Path

PROBLEM = re.compile(r"conv_(\w+?)_(\d+)x(\d+)x\d+x(\d+)_(\d+)x(\d+)x\d+x\d+_s(\d)p\d_([0-9a-f]+)-\w+")
HAS_BIAS, HAS_RESIDUAL = 4, 8  # bits of a problem's inputs

Layer = tuple[int, str]  # minus the input's rows, so that layers sort as they run, and a description


def fastest(problem: Path) -> tuple[float | None, float | None]:
    """Ours and the libraries', in microseconds, over every version that the file has times for."""
    ours: list[float] = []
    theirs: list[float] = []
    for key, times in json.loads(problem.read_text()).items():
        if key.endswith(" us"):
            for name, time_us in times.items():
                if time_us:
                    (ours if name.startswith("rn50:") else theirs).append(time_us)
    return min(ours, default=None), min(theirs, default=None)


def read_cells(folder: Path, precision: str, batches: list[int]) -> dict[Layer, dict[int, str]]:
    cells: dict[Layer, dict[int, str]] = {}
    for path in folder.glob("conv_*.json"):
        match = PROBLEM.fullmatch(path.stem)
        if not match or match[1] != precision or int(match[2]) not in batches or not int(match[8], 16) & HAS_BIAS:
            continue
        batch, rows, channels, filters, size, stride = map(int, match.groups()[1:7])
        ours, theirs = fastest(path)
        if ours and theirs:
            residual = " +" if int(match[8], 16) & HAS_RESIDUAL else ""
            layer = (-rows, f"{size}x{size}/{stride} {channels}>{filters} @{rows}{residual}")
            cells.setdefault(layer, {})[batch] = f"{ours:.1f} / {theirs:.1f}"
    return cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one GPU's, such as ~/.cache/rn50/v1/NVIDIA-H200-132sm")
    parser.add_argument("--precision", default="fp16")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 4, 16])
    options = parser.parse_args()
    try:
        cells = read_cells(options.folder, options.precision, options.batch)
    except ValueError as error:
        parser.error(f"{options.folder} holds a damaged file ({error}); run `rn50 bench` again to replace it")
    if not cells:
        parser.error(f"{options.folder} has no such times; run `rn50 bench --workload infer` in that precision first")
    print("| Layer | " + " | ".join(f"Batch {batch}" for batch in options.batch) + " |")
    print("|---|" + "--:|" * len(options.batch))
    for (_, name), row in sorted(cells.items()):
        print(f"| `{name}` | " + " | ".join(row.get(batch, "") for batch in options.batch) + " |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
