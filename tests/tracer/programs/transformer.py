"""A transformer's training step in PyTorch. usage: transformer.py eager|small|graph [copy|sleep|extra]

`eager` keeps the GPU busy, and `small` is bound by the host. `graph` is the small step as one CUDA graph.
"""

import sys
import time

import loop
import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, loss):
        super().__init__()
        self.loss = loss
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).view(*x.shape[:2], 3, -1, 64).permute(2, 0, 3, 1, 4)
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).reshape(x.shape))
        hidden = functional.gelu(self.up(self.norm2(x)))
        if self.loss == "copy":
            hidden = hidden.transpose(0, 1).contiguous().transpose(0, 1).contiguous()
        if self.loss == "extra":
            hidden.detach().cumsum(2)
        return x + self.down(hidden)


def make_step(shape, loss=None):
    torch.manual_seed(1)
    with torch.device("cuda"):
        model = nn.Sequential(*(Block(shape[-1], loss) for _ in range(2))).bfloat16()
        inputs = torch.randn(shape).bfloat16()
    weights = list(model.parameters())

    def step():
        if loss == "sleep":
            time.sleep(0.002)
        gradients = torch.autograd.grad(model(inputs).square().mean(), weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-1e-4)

    return step


def as_graph(step):
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


SMALL, LARGE = (16, 256, 512), (32, 512, 1024)

if __name__ == "__main__":
    mode, *loss = sys.argv[1:]
    loop.start()
    train = make_step(LARGE if mode == "eager" else SMALL, *loss)
    loop.run("train", as_graph(train) if mode == "graph" else train, torch.cuda.synchronize, steps=12)
