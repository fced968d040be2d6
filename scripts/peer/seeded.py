"""The very weights, images and labels that rn50 makes from a seed; model/seeded.h defines them."""

import functools
import math
import statistics

import numpy as np
import torch

CLASSES = 1000
CONDITIONED_SCALE = 0.1  # of each block's last batch norm: at 1, rounding alone decides the gradients
LEVELS = 65536


def draws(stream: str, seed: int, count: int) -> np.ndarray:
    """16 bits for each element: SplitMix64, started from the FNV-1a hash of the stream's name plus the seed."""
    state = 0xCBF29CE484222325
    for byte in stream.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    z = np.arange(1, count // 4 + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64((state + seed) % 2**64)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z ^ (z >> np.uint64(31))).view("<u2")[:count]


@functools.cache
def normal_levels() -> np.ndarray:
    quantile = statistics.NormalDist().inv_cdf
    return np.array([quantile((k + 0.5) / LEVELS) for k in range(LEVELS)], dtype=np.float32)


def normal(stream: str, seed: int, shape: tuple[int, int, int, int], deviation: float) -> torch.Tensor:
    """A tensor of `shape` (N, C, H, W), drawn and laid out with channels last."""
    n, c, h, w = shape
    values = normal_levels()[draws(stream, seed, n * c * h * w)] * np.float32(deviation)
    return torch.from_numpy(values).view(n, h, w, c).permute(0, 3, 1, 2)


def uniform(stream: str, seed: int, shape: tuple[int, ...], bound: float) -> torch.Tensor:
    values = ((draws(stream, seed, math.prod(shape)) + 0.5) / (LEVELS / 2) - 1) * bound
    return torch.from_numpy(values).float().view(shape)


def initial(name: str, seed: int, like: torch.Tensor, features: int, last_norm: str) -> torch.Tensor:
    """The first value of the entry `name`, in a network whose head takes `features` and blocks end in `last_norm`."""
    if like.dim() == 4:
        return normal(name, seed, like.shape, math.sqrt(2 / like[:, 0].numel()))
    if name.startswith("fc."):
        return uniform(name, seed, like.shape, 1 / math.sqrt(features))
    value = (
        CONDITIONED_SCALE if name.endswith(f".{last_norm}.weight") else int(name.endswith(("weight", "running_var")))
    )
    return torch.full(like.shape, value, dtype=like.dtype)


def images(seed: int, rank: int, batch: int, size: int) -> torch.Tensor:
    return normal(f"images.{rank}", seed, (batch, 3, size, size), 1)


def pixels(seed: int, rank: int, batch: int, size: int) -> torch.Tensor:
    """Bytes, as (N, H, W, C)."""
    values = draws(f"images.{rank}", seed, batch * size * size * 3).astype(np.uint8)
    return torch.from_numpy(values).view(batch, size, size, 3)


def labels(seed: int, rank: int, step: int, batch: int) -> torch.Tensor:
    return torch.from_numpy(draws(f"labels.{rank}.{step}", seed, batch).astype(np.int64) % CLASSES)
