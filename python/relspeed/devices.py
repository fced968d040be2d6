"""Waits for the GPU work of whichever frameworks the program has imported. It imports none itself."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any


def _torch_waits(torch: Any) -> list[Callable[[], object]]:
    if not torch.cuda.is_initialized():
        return []
    # Waiting for a GPU that the program does not use would create a context on it.
    used = [index for index in range(torch.cuda.device_count()) if torch.cuda.memory_reserved(index)]
    return [functools.partial(torch.cuda.synchronize, index) for index in used or [torch.cuda.current_device()]]


def _cupy_waits(cupy: Any) -> list[Callable[[], object]]:
    return [cupy.cuda.Device().synchronize] if cupy.get_default_memory_pool().total_bytes() else []


def waits_in_use() -> list[Callable[[], object]]:
    """A function for each device that PyTorch or CuPy has used so far, which returns when that device is idle."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return (_torch_waits(torch) if torch else []) + (_cupy_waits(cupy) if cupy else [])


def wait_for_jax(output: object) -> None:
    """JAX waits for arrays, not for devices: for those that the step returned, or for all if it returned none."""
    jax = sys.modules.get("jax")
    if jax:
        arrays = [leaf for leaf in jax.tree_util.tree_leaves(output) if isinstance(leaf, jax.Array)]
        jax.block_until_ready(arrays or jax.live_arrays())
