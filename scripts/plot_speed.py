#!/usr/bin/env python3
"""Draws the README's chart: bars of relative speed by batch, with a panel a workload and a colour a precision.

usage: relspeed report SAVED --format json | scripts/plot_speed.py > speed.svg
"""

import json
import math
import re
import sys
from html import escape

PANEL_WIDTH, PLOT_HEIGHT, LEFT, TOP, BOTTOM = 420, 200, 40, 56, 44
COLOURS = {"fp32": "#8c959f", "tf32": "#d4801f", "bf16": "#2f6fdd", "fp16": "#1a9a8a"}
TITLES = {"train": "Training", "infer": "Inference"}

Speeds = dict[tuple[int, str], float]  # by batch and precision


def read_panels(report: str) -> dict[str, Speeds]:
    panels: dict[str, Speeds] = {}
    for case in json.loads(report)["cases"]:
        name = re.fullmatch(rf"(train|infer)/({'|'.join(COLOURS)})/b(\d+)", case["name"])
        if name and case["speed"]:
            panels.setdefault(name[1], {})[int(name[3]), name[2]] = case["speed"]
    return panels


def precisions_in(*panels: Speeds) -> list[str]:
    used = {precision for speeds in panels for _, precision in speeds}
    return [name for name in COLOURS if name in used]


def label(x: float, y: float, words: str, anchor: str = "middle", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def draw_panel(left: int, title: str, speeds: Speeds, most: int) -> list[str]:
    def height_of(speed: float) -> float:
        return TOP + PLOT_HEIGHT * (1 - speed / most)

    width = PANEL_WIDTH - LEFT
    parts = [label(left, TOP - 14, title, "start", 14)]
    for level in range(most + 1):
        colour = "#57606a" if level == 1 else "#d8dee4"
        parts.append(f'<path d="M{left} {height_of(level):.1f}h{width}" stroke="{colour}"/>')
        parts.append(label(left - 6, height_of(level) + 4, f"{level}x", "end"))
    batches = sorted({batch for batch, _ in speeds})
    precisions = precisions_in(speeds)
    slot = width / len(batches)
    bar = 0.86 * slot / len(precisions)
    for i, batch in enumerate(batches):
        parts.append(label(left + (i + 0.5) * slot, TOP + PLOT_HEIGHT + 18, f"batch {batch}"))
    for (batch, precision), speed in speeds.items():
        x, y = left + (batches.index(batch) + 0.07) * slot + precisions.index(precision) * bar, height_of(speed)
        parts.append(f'<path d="M{x:.1f} {y:.1f}h{bar - 2:.1f}V{height_of(0)}H{x:.1f}z" fill="{COLOURS[precision]}"/>')
        parts.append(label(x + bar / 2 - 1, y - 4, f"{speed:.1f}", size=10))
    return parts


def draw(panels: dict[str, Speeds]) -> str:
    width, height = PANEL_WIDTH * len(panels) + 16, TOP + PLOT_HEIGHT + BOTTOM - 12
    most = math.ceil(max(max(speeds.values()) for speeds in panels.values()) + 0.1)
    parts = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    parts.append(label(LEFT, 20, "Relative speed against the reference: above 1x is faster", "start"))
    used = precisions_in(*panels.values())
    for i, name in enumerate(used):
        x = width - 60 * (len(used) - i) - 8
        parts += [
            f'<rect x="{x}" y="{TOP - 24}" width="12" height="12" fill="{COLOURS[name]}"/>',
            label(x + 16, TOP - 14, name, "start"),
        ]
    for i, (workload, speeds) in enumerate(panels.items()):
        parts += draw_panel(LEFT + i * PANEL_WIDTH, TITLES[workload], speeds, most)
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif">'
    return "\n".join([frame, *parts, "</svg>"])


def main() -> int:
    try:
        panels = read_panels(sys.stdin.read())
    except (ValueError, KeyError, TypeError):
        panels = {}
    if not panels:
        print(
            "plot_speed.py: no speeds of rn50's cases on stdin; give it `relspeed report --format json`",
            file=sys.stderr,
        )
        return 2
    print(draw(panels))
    return 0


if __name__ == "__main__":
    sys.exit(main())
