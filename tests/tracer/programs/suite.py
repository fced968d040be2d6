"""A pytest-benchmark suite. With LOSS=1, test_softmax converts its input to float64 and back."""

import os

import loop
import pytest
import torch


@pytest.fixture(scope="module")
def x():
    loop.start()
    values = torch.randn(4096, 4096, device="cuda")
    (values @ values).square().sum()
    torch.cuda.synchronize()
    with loop.turn_on_gpu():
        yield values


def finished(operation):
    operation()
    torch.cuda.synchronize()


@pytest.mark.parametrize("rows", [512, 2048])
def test_product(benchmark, x, rows):
    benchmark(finished, lambda: x[:rows] @ x)


def test_softmax(benchmark, x):
    benchmark(finished, lambda: (x.double().float() if os.environ.get("LOSS") else x).softmax(1))


def test_sum(benchmark, x):
    rounds = 7 if os.environ.get("LOSS") else 11
    benchmark.pedantic(finished, [lambda: x.square().sum()], rounds=rounds, iterations=rounds, warmup_rounds=2)
