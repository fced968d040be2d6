"""One step of inference or training in each precision and mode. Nothing here waits for the device."""

import functools
from collections.abc import Callable

import torch
from torch import nn

from peer import network
from peer.cases import COMPILER_MODES

# fp64 is the reference that errors are measured against.
DTYPES = {
    "fp64": torch.float64,
    "fp32": torch.float32,
    "tf32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
}
LEARNING_RATE = 0.001
MOMENTUM = 0.9
FP16_LOSS_SCALE = 256.0
STEPS_BEFORE_CAPTURE = 3
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

Outputs = tuple[torch.Tensor, torch.Tensor]  # logits and loss


def use_gpu(index: int) -> torch.device:
    device = torch.device("cuda", index)
    torch.cuda.set_device(device)
    # The default stream cannot be captured, and autograd remembers the stream that each weight was first used on.
    torch.cuda.set_stream(torch.cuda.Stream())
    return device


def capture(step: Callable[[], object]) -> Callable[[], None]:
    """Records `step`, which has run before, as one CUDA graph. Keep `step` alive: the graph uses its memory."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def has_tf32(device: torch.device) -> bool:
    return bool(device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0))


def select_precision(precision: str) -> None:
    """For the whole process. PyTorch's default is neither fp32 nor tf32: it is one for products, one for filters."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"


def load(state: network.State, device: torch.device, precision: str) -> nn.Module:
    """A network with the weights that training in `precision` keeps."""
    return network.load(state, device, torch.promote_types(DTYPES[precision], torch.float32))


def inference(model: nn.Module, precision: str, mode: str = "eager") -> Callable[[torch.Tensor], torch.Tensor]:
    """From images to logits, to be called without autograd. It takes `model` over."""
    model.eval()
    if mode != "eager":
        network.fold_batch_norms(model)
    model.to(dtype=DTYPES[precision], memory_format=torch.channels_last).requires_grad_(False)
    forward: Callable[[torch.Tensor], torch.Tensor] = model
    if mode == "graph":
        forward = functools.partial(network.fused_forward, model)
    elif mode in COMPILER_MODES:
        from torch._inductor import config

        config.freezing = True
        forward = torch.compile(model, dynamic=False, mode=COMPILER_MODES[mode])
    return forward


def host_to_host(
    forward: Callable[[torch.Tensor], torch.Tensor], pixels: torch.Tensor, images: torch.Tensor
) -> Callable[[], torch.Tensor]:
    """From `pixels` to classes, both in the host's pinned memory, by way of `images`. The step returns the logits."""
    classes = torch.empty(len(pixels), dtype=torch.int64, pin_memory=images.is_cuda)
    source = pixels.pin_memory() if images.is_cuda else pixels
    mean, deviation = (torch.tensor(values, device=images.device) for values in (IMAGENET_MEAN, IMAGENET_DEVIATION))
    scale, shift = 1 / (255 * deviation), -mean / deviation

    def step() -> torch.Tensor:
        arrived = source.to(images.device, non_blocking=True)
        torch.addcmul(shift, arrived, scale, out=images.permute(0, 2, 3, 1))  # one kernel, the cast included
        logits = forward(images)
        classes.copy_(logits.argmax(1), non_blocking=True)
        return logits

    return step


class WithLoss(nn.Module):
    """Puts the loss inside the module, where the compiler can fuse it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor, labels: torch.Tensor) -> Outputs:
        logits = self.model(images)
        return logits.detach(), nn.functional.cross_entropy(logits.to(self.model.fc.weight.dtype), labels)


def training(
    model: nn.Module,
    precision: str,
    mode: str = "eager",
    *,
    lr: float = LEARNING_RATE,
    distributed: bool = False,
) -> Callable[[torch.Tensor, torch.Tensor], Outputs]:
    """From images and labels to logits and loss, updating `model`."""
    dtype, device = DTYPES[precision], model.fc.weight.device
    loss_scale = FP16_LOSS_SCALE if precision == "fp16" else 1
    module = WithLoss(model.train())
    if distributed:
        module = nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
    if mode in COMPILER_MODES:
        module = torch.compile(module, dynamic=False, mode=COMPILER_MODES[mode])
    # SGD is linear in the gradient, so the rate can undo the loss scale, which saves a pass over the gradients.
    optimizer = torch.optim.SGD(model.parameters(), lr=lr / loss_scale, momentum=MOMENTUM, fused=True)
    loss_gradient = model.fc.weight.new_full((), loss_scale)
    mixed = dtype.itemsize == 2

    def step(images: torch.Tensor, labels: torch.Tensor) -> Outputs:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(device.type, dtype if mixed else None, enabled=mixed, cache_enabled=False):
            logits, loss = module(images, labels)
        loss.backward(loss_gradient)
        optimizer.step()
        return logits, loss.detach()

    return step
