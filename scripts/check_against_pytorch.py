#!/usr/bin/env python3
"""Holds rn50's numbers against PyTorch's on this machine's GPU, or its CPU. docs/pytorch.md explains the tables.

parts:
  classes   the top class of picture files, at each batch, from pretrained weights
  logits    the error of the logits of photos, at each batch, from pretrained weights
  steps     the error of three training steps, from seeded weights
  curves    the loss over a longer training on photos, from pretrained weights

example: scripts/check_against_pytorch.py --weights model.safetensors --batch 4,1,16

exit status: 0 all agrees, 1 something does not or rn50 failed, 2 bad usage
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from peer.cases import FULL_IMAGE_SIZE, MODELS, PRECISIONS, USUAL_MODEL, Parser, UsageError, list_of, one_of, whole
from peer.rn50 import Rn50, Rn50Error

PARTS = ("classes", "logits", "steps", "curves")


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add("--parts", list_of(one_of(*PARTS)), ",".join(PARTS), "which to run")
    parser.add("--weights", Path, None, "pretrained weights as safetensors, for every part but steps")
    parser.add("--model", one_of(*MODELS), None, f"{', '.join(MODELS)} (default: that of --weights, or {USUAL_MODEL})")
    parser.add("--photos", list_of(Path), None, "JPEG or PNG files (default: eight of scikit-image's)")
    parser.add("--precision", list_of(one_of(*PRECISIONS)), None, "a list (default: all that the device has)")
    parser.add("--batch", list_of(whole(1, 256)), "4", "classes and logits try rn50 at each; all else the first")
    parser.add("--image-size", whole(32, 8192), str(FULL_IMAGE_SIZE), "pixels a side")
    parser.add("--steps", whole(1, 10**6), "200", "of curves")
    parser.add("--orders", whole(1, 100), "8", "of the crops, over which curves takes its means")
    parser.add("--lr", float, "0.0001", "the learning rate of curves")
    parser.add("--device", one_of("auto", "cuda", "cpu"), "auto", "auto, cuda or cpu")
    parser.add("--rn50", str, str(Path(__file__).resolve().parents[1] / "build/bin/rn50"), "the program")
    parser.add("--rn50-flags", shlex.split, None, "further flags for it, as in --rn50-flags='--kernels library'")
    parser.add("--jobs", whole(1, 1024), str(max(1, len(os.sched_getaffinity(0)) // 2)), "runs of rn50 at a time")
    options = parser.parse_args()
    if options.parts != ["steps"] and not options.weights:
        raise UsageError("give --weights FILE, or use --parts steps, which needs none")
    for path in [options.weights, *(options.photos or [])]:
        if path and not path.is_file():
            raise UsageError(f"{path} is not a file")
    if not shutil.which(options.rn50):
        raise UsageError(f"cannot run {options.rn50}; build it, or name it with --rn50")
    return options


def show(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([show(row.get(column, "")) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def report(title: str, part: Iterable[Mapping[str, object]]) -> bool:
    """Prints a part's table, or as much of it as there is, and says whether all of it agrees."""
    rows, failure, started = [], None, time.monotonic()
    try:
        for row in part:
            rows.append(row)
    except (Rn50Error, RuntimeError) as error:
        failure = error
    print(f"{title} ({time.monotonic() - started:.0f} s)")
    print_table(rows)
    print(f"failed: {failure}\n" if failure else "", flush=True)
    return not failure and all(row.get("ok", True) for row in rows)


def choose_model(options: argparse.Namespace) -> str:
    from safetensors.torch import load_file

    from peer import network

    if not options.weights:
        return str(options.model or USUAL_MODEL)
    found = network.name_of(load_file(options.weights))
    if options.model not in (None, found):
        raise UsageError(f"--model is {options.model}, but {options.weights} holds a {found}")
    return found


def run(options: argparse.Namespace, folder: Path) -> bool:
    import torch

    from peer import agreement, photos, steps

    on_gpu = options.device != "cpu" and torch.cuda.is_available()
    if options.device == "cuda" and not on_gpu:
        raise UsageError(f"PyTorch {torch.__version__} finds no GPU; install a CUDA build, or use --device cpu")
    device = steps.use_gpu(0) if on_gpu else torch.device("cpu")
    available = PRECISIONS if steps.has_tf32(device) else ("fp32", "fp16") if on_gpu else ("fp32",)
    model = choose_model(options)
    weights = folder / "pretrained"  # away from any config, so that both sides preprocess as torchvision does
    if options.weights:
        weights.symlink_to(options.weights.resolve())
    print(f"{model} in PyTorch {torch.__version__} on {torch.cuda.get_device_name() if on_gpu else 'the CPU'}\n")
    flags = [f"--device={device.type}", *(options.rn50_flags or [])]
    with closing(Rn50(options.rn50, flags, options.jobs)) as rn50:
        setting = agreement.Setting(
            rn50=rn50,
            folder=folder,
            device=device,
            model=model,
            precisions=options.precision or available,
            batches=options.batch,
            image_size=options.image_size,
            weights=weights,
            photos=options.photos or (photos.samples() if options.weights else []),
            steps=options.steps,
            orders=options.orders,
            lr=options.lr,
        )
        parts = [agreement.PARTS[name] for name in options.parts]
        verdicts = [report(str(part.__doc__), part(setting)) for part in parts]
    return all(verdicts)


def main() -> int:
    try:
        with tempfile.TemporaryDirectory() as folder:
            return 0 if run(parse_options(), Path(folder)) else 1
    except (UsageError, ModuleNotFoundError) as error:
        print(f"check_against_pytorch: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
