#!/usr/bin/env python3
"""Prints, from a tuning cache, our fastest kernel against the libraries' for each convolution of inference."""

import argparse
import json
import re
import sys
from pathlib import Path

PROBLEM = re.compile(
    r"(?P<conv>conv_(?P<precision>[a-z0-9]+)_(?P<batch>\d+)x(?P<rows>\d+)x(?P<columns>\d+)x(?P<channels>\d+)"
    r"_(?P<filters>\d+)x(?P<size>\d+)x\d+x\d+)"
    r"(_(?P<projected>\d+x(?P<projected_rows>\d+)x\d+x(?P<projected_channels>\d+)))?"
    r"_s(?P<stride>\d)p\d_(?P<inputs>[0-9a-f]+)-[0-9a-f]+(_relu)?(_inplace)?"
)
HAS_BIAS, HAS_RESIDUAL = 4, 8  # bits of a problem's inputs

Layer = tuple[int, str]  # minus the input's rows, so that layers sort as they run, and a description


def fastest(problem: Path) -> tuple[float | None, float | None]:
    """Ours and the libraries', in microseconds, over every version that the file has times for."""
    ours: list[float] = []
    theirs: list[float] = []
    for row in json.loads(problem.read_text()).values():
        if "kernel" in row and row["us"] and not row.get("provisional"):
            (ours if row["kernel"].startswith("rn50:") else theirs).append(row["us"])
    return min(ours, default=None), min(theirs, default=None)


def unmerged(folder: Path, layer: re.Match[str]) -> float | None:
    """The libraries' time for a block's last convolution and a projection merged with it, which they run in turn."""
    names = [f"{layer['conv']}_s1p0_f-10_relu"]
    if layer["projected"]:
        stride = round(int(layer["projected_rows"]) / int(layer["rows"]))
        filters = f"{layer['filters']}x1x1x{layer['projected_channels']}"
        names.append(f"conv_{layer['precision']}_{layer['projected']}_{filters}_s{stride}p0_7-10")
    paths = [folder / f"{name}.json" for name in names]
    times = [time_us for path in paths if path.exists() and (time_us := fastest(path)[1])]
    return sum(times) if len(times) == len(names) else None


def describe(layer: re.Match[str]) -> str:
    text = "{size}x{size}/{stride} {channels}>{filters} @{rows}".format_map(layer.groupdict())
    if layer["projected"]:
        text += f" + {layer['projected_channels']} @{layer['projected_rows']}"
    elif int(layer["inputs"], 16) & HAS_RESIDUAL:
        text += " +"
    return text


def read_cells(folder: Path, precision: str, batches: list[int]) -> dict[Layer, dict[int, str]]:
    cells: dict[Layer, dict[int, str]] = {}
    for path in sorted(folder.glob("conv_*.json")):
        layer = PROBLEM.fullmatch(path.stem)
        if not layer or layer["precision"] != precision or not int(layer["inputs"], 16) & HAS_BIAS:
            continue
        batch = int(layer["batch"])
        if batch not in batches:
            continue
        ours, theirs = fastest(path)
        if layer["projected"] or "_inplace" in path.stem:
            theirs = min(filter(None, (theirs, unmerged(folder, layer))), default=None)
        if ours and theirs:
            cells.setdefault((-int(layer["rows"]), describe(layer)), {})[batch] = f"{ours:.1f} / {theirs:.1f}"
    return cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one GPU's, such as ~/.cache/rn50/v2/NVIDIA-H100-80GB-HBM3-132sm")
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
