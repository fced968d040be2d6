"""A transformer's training step in PyTorch. usage: transformer.py eager|small|graph [LOSS]

`eager` keeps the GPU busy, and `small` is bound by the host. The losses are copy, sleep, extra and percent.
"""

import sys
import time

import loop
import torch
from torch import nn
from torch.nn import functional

mode, loss = sys.argv[1], (sys.argv[2:] or [None])[0]
batch, length, width, depth = (64, 512, 1024, 2) if mode == "eager" else (16, 256, 512, 2)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).view(batch, length, 3, -1, 64).permute(2, 0, 3, 1, 4)
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).reshape(x.shape))
        hidden = functional.gelu(self.up(self.norm2(x)))
        if loss == "copy":
            hidden = hidden.transpose(0, 1).contiguous().transpose(0, 1).contiguous()
        if loss == "extra":
            hidden = hidden.clamp(max=1e4)
        return x + self.down(hidden)


torch.manual_seed(1)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
model = nn.Sequential(*(Block() for _ in range(depth)))
weights = list(model.parameters())
inputs = torch.randn(batch, length, width)
spare = torch.randn(4 << 20)
torch.set_default_device(None)


def step():
    if loss == "sleep":
        time.sleep(0.002)
    if loss == "percent":
        spare.neg_()
    gradients = torch.autograd.grad(model(inputs).square().mean(), weights)
    with torch.no_grad():
        torch._foreach_add_(weights, gradients, alpha=-1e-4)


if mode == "graph":
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    step = graph.replay
loop.run("train", step, torch.cuda.synchronize, steps=10 if mode == "eager" else 20)
