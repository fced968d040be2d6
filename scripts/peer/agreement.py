"""The parts of scripts/check_against_pytorch.py. Each starts its runs of rn50, computes PyTorch's side meanwhile, and
yields the rows of a table."""

import functools
import itertools
import operator
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from peer import network, photos, seeded, steps
from peer.rn50 import Rn50, parse_losses

Row = dict[str, object]  # by column; "ok" holds the verdict

ALLOWED_RATIO = 2
CROPS = 32
SEEDS = (0, 1, 2)
SHORT_STEPS = 3
# Nine losses are too few for a ratio of errors to mean much, so they are held to about the precision's rounding step.
LOSS_TOLERANCE = {"fp32": 1e-5, "tf32": 1e-3, "fp16": 1e-3, "bf16": 8e-3}
TRAINING_CROPS = 128
WINDOW_STEPS = 20
CURVE_TOLERANCE = 0.05


@dataclass
class Setting:
    rn50: Rn50
    folder: Path
    device: torch.device
    model: str
    precisions: Sequence[str]
    batches: Sequence[int]
    image_size: int
    weights: Path
    photos: Sequence[Path]
    steps: int
    orders: int
    lr: float
    file_numbers: Iterator[int] = field(default_factory=itertools.count)

    @functools.cached_property
    def pretrained(self) -> network.State:
        return dict(load_file(self.weights))

    def save(self, name: str, tensors: network.State) -> Path:
        save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, self.folder / name)
        return self.folder / name

    def start(self, command: str, *files: Path, **flags: object) -> Callable[[], tuple[network.State, list[float]]]:
        """Starts rn50. The result, when called, waits for it and gives the tensors it saved and the losses."""
        saved = self.folder / f"saved{next(self.file_numbers)}"
        future = self.rn50.start(command, *files, save=saved, **flags)

        def finish() -> tuple[network.State, list[float]]:
            losses = parse_losses(future.result())
            tensors = {name: tensor.to(self.device, copy=True) for name, tensor in load_file(saved).items()}
            saved.unlink()
            return tensors, losses

        return finish

    def place(self, images: torch.Tensor, precision: str) -> torch.Tensor:
        steps.select_precision(precision)
        return images.to(self.device, steps.DTYPES[precision], memory_format=torch.channels_last)

    def infer(self, state: network.State, images: torch.Tensor, precision: str, *, fold: bool = True) -> torch.Tensor:
        model = steps.load(state, self.device, precision).eval()
        if fold:
            network.fold_batch_norms(model)
        forward = steps.inference(model, precision)
        return torch.cat([forward(batch) for batch in self.place(images, precision).split(self.batches[0])])

    def train(
        self, state: network.State, images: torch.Tensor, labels: torch.Tensor, precision: str, count: int, lr: float
    ) -> tuple[network.State, list[float]]:
        """`count` steps, which go round the batches of `images`."""
        model = steps.load(state, self.device, precision)
        train = steps.training(model, precision, lr=lr)
        size = self.batches[0]
        batches = list(zip(self.place(images, precision).split(size), labels.to(self.device).split(size), strict=True))
        x, y = (tensor.clone() for tensor in batches[0])
        losses = x.new_zeros(count, dtype=torch.float64)
        latest = losses[0].clone()

        def eager_step() -> None:
            latest.copy_(train(x, y)[1])

        step: Callable[[], None] = eager_step
        for i in range(count):
            if i == steps.STEPS_BEFORE_CAPTURE and self.device.type == "cuda":
                step = steps.capture(eager_step)
            x.copy_(batches[i % len(batches)][0])
            y.copy_(batches[i % len(batches)][1])
            step()
            losses[i] = latest
        return model.state_dict(), losses.tolist()


def error(got: torch.Tensor, exact: torch.Tensor) -> float:
    return float((got.double() - exact).norm() / exact.norm())


def against(ours: float, theirs: float, tolerance: float | None = None) -> Row:
    limit = tolerance or ALLOWED_RATIO * theirs
    return {"rn50": ours, "PyTorch": theirs, "limit": limit, "ok": ours <= limit}


def top_classes(s: Setting) -> Iterator[Row]:
    """Top class of each picture file, which must be PyTorch's in float32 (margin: its lead over the second class)"""
    shared = {"weights": s.weights, "image_size": s.image_size}
    runs = {p: [s.start("infer", *s.photos, precision=p, batch=b, **shared) for b in s.batches] for p in s.precisions}
    best = s.infer(s.pretrained, photos.centres(s.photos, s.image_size), "fp32", fold=False).topk(2)
    ours = {p: [finish()[0]["logits"].argmax(1).tolist() for finish in started] for p, started in runs.items()}
    for i, path in enumerate(s.photos):
        wanted, margin = int(best.indices[i, 0]), float(best.values[i, 0] - best.values[i, 1])
        # A precision's column shows a wrong class if any batch gave one.
        found = {p: next((run[i] for run in by_batch if run[i] != wanted), wanted) for p, by_batch in ours.items()}
        yield {"photo": path.name, "PyTorch": wanted, "margin": margin, **found, "ok": set(found.values()) == {wanted}}


def logits(s: Setting) -> Iterator[Row]:
    """Relative error of the logits of photos against float64; PyTorch's with batch norm folded, as it is timed"""
    images, _ = photos.crops(s.photos, s.image_size, max(CROPS, 2 * max(s.batches)))
    shared = {"weights": s.weights, "inputs": s.save("crops", {"images": images})}
    runs = {(p, b): s.start("infer", precision=p, batch=b, **shared) for p in s.precisions for b in s.batches}
    exact = s.infer(s.pretrained, images, "fp64", fold=False)
    for precision in s.precisions:
        folded, unfolded = (error(s.infer(s.pretrained, images, precision, fold=f), exact) for f in (True, False))
        for batch in s.batches:
            ours = error(runs[precision, batch]()[0]["logits"], exact)
            yield {"precision": precision, "batch": batch, "PyTorch unfolded": unfolded, **against(ours, folded)}


Outcome = tuple[torch.Tensor, network.State, list[float]]  # logits, and the state and losses of training


def outcome_errors(got: Outcome, exact: Outcome, before: network.State) -> Iterator[tuple[str, float]]:
    yield "logits", error(got[0], exact[0])
    for loss, wanted in zip(got[2], exact[2], strict=True):
        yield "losses", abs(loss / wanted - 1)
    for name, wanted in exact[1].items():
        start = before[name].to(wanted)
        off_by = error(got[1][name] - start, wanted - start)
        yield "all tensors", off_by
        if "running" not in name:  # the statistics are far more exact, and pull the median down
            yield "parameters", off_by


def three_steps(s: Setting) -> Iterator[Row]:
    """Median relative error against float64, over three seeds: logits, losses, and tensors' changes in three steps"""
    batch = s.batches[0]
    problems, runs = {}, {}
    for seed in SEEDS:
        state = network.seeded_state(s.model, seed)
        images, labels = seeded.images(seed, 0, batch, s.image_size), seeded.labels(seed, 0, 0, batch)
        problems[seed] = state, images, labels
        files = {"weights": s.save(f"w{seed}", state), "inputs": s.save(f"x{seed}", dict(images=images, labels=labels))}
        for p in s.precisions:
            infer = s.start("infer", precision=p, batch=batch, **files)
            runs[seed, p] = infer, s.start("train", precision=p, steps=SHORT_STEPS, lr=steps.LEARNING_RATE, **files)

    def pytorch(seed: int, precision: str) -> Outcome:
        state, images, labels = problems[seed]
        return s.infer(state, images, precision), *s.train(
            state, images, labels, precision, SHORT_STEPS, steps.LEARNING_RATE
        )

    exact = {seed: pytorch(seed, "fp64") for seed in SEEDS}
    for precision in s.precisions:
        errors: dict[str, tuple[list[float], list[float]]] = {}
        for seed in SEEDS:
            theirs = pytorch(seed, precision)
            infer, train = runs[seed, precision]
            for side, outcome in enumerate([(infer()[0]["logits"], *train()), theirs]):
                for kind, value in outcome_errors(outcome, exact[seed], problems[seed][0]):
                    errors.setdefault(kind, ([], []))[side].append(value)
        for kind, sides in errors.items():
            tolerance = LOSS_TOLERANCE[precision] if kind == "losses" else None
            worst = {"worst rn50": max(sides[0]), "worst PyTorch": max(sides[1])}
            medians = against(statistics.median(sides[0]), statistics.median(sides[1]), tolerance)
            yield {"precision": precision, "of": kind, **worst, **medians}


def window_means(losses: Sequence[float]) -> list[float]:
    return [statistics.fmean(losses[i : i + WINDOW_STEPS]) for i in range(0, len(losses), WINDOW_STEPS)]


def widest_gap(curve: Sequence[float], wanted: Sequence[float]) -> float:
    return max(abs(a / b - 1) for a, b in zip(curve, wanted, strict=True))


def curve_limit(first: Sequence[float], second: Sequence[float]) -> float:
    return max(CURVE_TOLERANCE, ALLOWED_RATIO * widest_gap(second, first))


def compare_curves(sides: dict[str, list[list[float]]], steps_taken: int) -> Iterator[Row]:
    """Each side has a curve for each order of the crops. One pair of runs drifts apart by chance, further than the
    tolerance, so the verdict is on the means: there chance shrinks, and a fault does not."""
    means = {side: list(map(statistics.fmean, zip(*curves, strict=True))) for side, curves in sides.items()}
    limit = curve_limit(means["PyTorch"], means["PyTorch again"])
    limits = map(curve_limit, sides["PyTorch"], sides["PyTorch again"])
    for side, curves in sides.items():
        windows = {str(min(steps_taken, WINDOW_STEPS * (i + 1))): f"{mean:.4f}" for i, mean in enumerate(means[side])}
        gap, gaps = widest_gap(means[side], means["PyTorch"]), list(map(widest_gap, curves, sides["PyTorch"]))
        row: Row = {"side": side, **windows, "median run's gap": statistics.median(gaps), "gap": gap}
        if side == "rn50":
            within = sum(map(operator.le, gaps, limits))
            row |= {"limit": limit, "runs within their own": f"{within} of {len(gaps)}", "ok": gap <= limit}
        yield row


def loss_curves(s: Setting) -> Iterator[Row]:
    """Mean loss of each 20 steps on crops of photos, over several orders, and the widest relative gap to PyTorch's"""
    batch = s.batches[0]
    images, sources = photos.crops(s.photos, s.image_size, max(1, TRAINING_CROPS // batch) * batch)
    labels = s.infer(s.pretrained, photos.centres(s.photos, s.image_size), "fp32").argmax(1).cpu()[sources]
    orders = [torch.arange(len(labels))]
    orders += [torch.randperm(len(labels), generator=torch.Generator().manual_seed(i)) for i in range(1, s.orders)]
    files = [s.save(f"order{i}", {"images": images[o], "labels": labels[o]}) for i, o in enumerate(orders)]
    shared = {"weights": s.weights, "batch": batch, "steps": s.steps, "lr": s.lr}
    runs = {p: [s.start("train", precision=p, inputs=file, **shared) for file in files] for p in s.precisions}

    def pytorch(order: torch.Tensor, precision: str) -> list[float]:
        return window_means(s.train(s.pretrained, images[order], labels[order], precision, s.steps, s.lr)[1])

    for precision, started in runs.items():
        sides = {
            "PyTorch": [pytorch(order, precision) for order in orders],
            # Each batch in reverse: the same steps, but for the order of their sums.
            "PyTorch again": [pytorch(order.view(-1, batch).flip(1).flatten(), precision) for order in orders],
            "rn50": [window_means(finish()[1]) for finish in started],
        }
        for row in compare_curves(sides, s.steps):
            yield {"precision": precision, **row}


PARTS = {"classes": top_classes, "logits": logits, "steps": three_steps, "curves": loss_curves}
