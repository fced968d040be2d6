"""The small transformer's step under pytest-benchmark, twice. With LOSS=1, test_changed gives the GPU 1% more work."""

import os

import loop
import pytest
import torch
import transformer


@pytest.fixture(scope="module")
def train():
    loop.start()
    return transformer.make_step(transformer.SMALL)


def time_steps(benchmark, *functions):
    def step():
        for function in functions:
            function()
        torch.cuda.synchronize()

    benchmark.pedantic(step, rounds=24, warmup_rounds=12)


def test_unchanged(benchmark, train):
    time_steps(benchmark, train)


def test_changed(benchmark, train):
    spare = torch.ones(5 << 20, device="cuda", dtype=torch.bfloat16)
    time_steps(benchmark, train, *([spare.neg_] if os.environ.get("LOSS") else []))
