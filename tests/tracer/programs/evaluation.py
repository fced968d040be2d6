"""A loop over batches that adds up a loss. usage: evaluation.py [item|profiler|killed]"""

import os
import signal
import sys

import loop
import torch

variant = (sys.argv[1:] or [None])[0]
loop.start()
batches = torch.randn(12, 4096, 4096, device="cuda")


def step():
    total = 0
    for batch in batches:
        error = (batch - 1).square().mean()
        total += error.item() if variant == "item" else error
    return total


if variant == "profiler":
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        loop.run("evaluate", step, torch.cuda.synchronize)
else:
    loop.run("evaluate", step, torch.cuda.synchronize)
if variant == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
