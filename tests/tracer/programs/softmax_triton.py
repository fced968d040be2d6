"""A softmax in Triton, timed by Triton's own do_bench. usage: softmax_triton.py [slower]"""

import sys

import loop
import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(source, target, COLUMNS: tl.constexpr):
    offsets = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(source + offsets)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + offsets, powers / tl.sum(powers, axis=0))


loop.start()
x = torch.randn(4096, 8192, device="cuda")
y = torch.empty_like(x)


def step():
    softmax_rows[(len(x),)](x, y, x.shape[1], num_warps=1 if sys.argv[1:] else 8)


step()
triton.testing.do_bench(step, warmup=1, rep=1)  # loads the kernel that clears the cache
with loop.turn_on_gpu():
    samples = triton.testing.do_bench(step, warmup=3, rep=10, return_mode="all")
loop.print_result("softmax", samples)
