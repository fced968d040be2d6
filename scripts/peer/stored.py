"""The small problem whose PyTorch results are stored for the tests, and how a run of it is boiled down.

scripts/make_stored_values.py and the tests both build it from here. It needs nothing but Python.
"""

import hashlib
import math
import statistics
import struct
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from peer.tensor_file import Tensor

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "support" / "pytorch_values"
BATCH, HEIGHT, WIDTH = 4, 63, 49  # a rank's; odd and unequal, to try the edges of every strided window
CHECKS_PATH, CHECKS_SIZE = FOLDER / "checks.json", 48  # the output check of each model's cases, at that image size
STEPS, LEARNING_RATE, MOMENTUM = 3, 0.001, 0.9
SKETCH_SIZE = 11  # shares no factor with any dimension, so values in the wrong order change the sketch
LEVELS = [statistics.NormalDist().inv_cdf((k + 0.5) / 256) for k in range(256)]


def values_path(world: int) -> Path:
    return FOLDER / f"world{world}.json"


def normal(name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> Tensor:
    """Each byte of the name's SHAKE-128 picks one of 256 quantiles. Whole planes of bytes at a time make it quick."""
    picks = hashlib.shake_128(name.encode()).digest(math.prod(shape))
    table = struct.pack("<256f", *(mean + deviation * level for level in LEVELS))
    data = bytearray(4 * len(picks))
    for plane in range(4):
        data[plane::4] = picks.translate(table[plane::4])
    return Tensor(shape, array("f", data))


def convolutions() -> Iterator[tuple[str, str, tuple[int, int, int, int]]]:
    """Each convolution's name, its batch norm's name and its filter's shape."""
    yield "conv1", "bn1", (64, 3, 7, 7)
    channels = 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        width = 64 << stage
        for block in range(blocks):
            at = f"layer{stage + 1}.{block}."
            yield at + "conv1", at + "bn1", (width, channels, 1, 1)
            yield at + "conv2", at + "bn2", (width, width, 3, 3)
            yield at + "conv3", at + "bn3", (4 * width, width, 1, 1)
            if block == 0:
                yield at + "downsample.0", at + "downsample.1", (4 * width, channels, 1, 1)
            channels = 4 * width


def weights() -> dict[str, Tensor]:
    """Near torchvision's initialisation, but with no shift or statistic at a value that would hide its misuse."""
    state = {}

    def add(name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> None:
        state[name] = normal(name, shape, deviation, mean)

    for conv, norm, shape in convolutions():
        filters, _, rows, columns = shape
        add(f"{conv}.weight", shape, math.sqrt(2 / (filters * rows * columns)))
        add(f"{norm}.weight", (filters,), *((0, 0.1) if norm.endswith("bn3") else (0.1, 1)))
        add(f"{norm}.bias", (filters,), 0.1)
        add(f"{norm}.running_mean", (filters,), 0.1)
        add(f"{norm}.running_var", (filters,), 0.1, 0.8)
    add("fc.weight", (1000, 2048), 0.013)
    add("fc.bias", (1000,), 0.013)
    return state


def inputs(world: int) -> dict[str, Tensor]:
    count = BATCH * world
    return {
        "images": normal("images", (count, 3, HEIGHT, WIDTH), 1),
        "labels": Tensor((count,), array("q", ((999 + 377 * i) % 1000 for i in range(count)))),
    }


def sketch(values: Sequence[float]) -> list[float]:
    """Sums of interleaved parts. It is linear and takes in every value, so two sketches differ as their tensors do."""
    return [sum(values[first::SKETCH_SIZE]) for first in range(SKETCH_SIZE)]


def sketch_changes(before: Mapping[str, Tensor], after: Mapping[str, Tensor]) -> dict[str, list[float]]:
    return {
        name: [new - old for new, old in zip(sketch(after[name].values), sketch(tensor.values), strict=True)]
        for name, tensor in before.items()
    }


def relative_error(got: Sequence[float], wanted: Sequence[float]) -> float:
    """0 if equal; 0.5 if halved, 1 if zeroed, 2 if negated."""
    return math.dist(got, wanted) / math.hypot(*wanted)
