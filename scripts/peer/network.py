"""torchvision's ResNets, and the faster forms of them that inference allows."""

import functools
from collections.abc import Mapping

import torch
import torchvision
from torch import nn

from peer import seeded
from peer.cases import MODELS, UsageError

State = Mapping[str, torch.Tensor]


def skeleton(name: str, classes: int = seeded.CLASSES) -> nn.Module:
    """The network without values. rn50 counts no batches on the device, so PyTorch is spared those 53 kernels too."""
    with torch.device("meta"):
        model = getattr(torchvision.models, name)(num_classes=classes)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.num_batches_tracked = None
    return model


def name_of(state: State) -> str:
    """Which ResNet these weights are of."""
    tensors = {key for key in state if not key.endswith("num_batches_tracked")}
    for name in MODELS:
        if tensors == tensor_names(name):
            return name
    raise UsageError("the weights are not those of a ResNet under torchvision's names")


@functools.cache
def tensor_names(name: str) -> set[str]:
    return set(skeleton(name).state_dict())


def seeded_state(name: str, seed: int) -> State:
    model = skeleton(name)
    last_norm = f"bn{len(convolutions(model.layer1[0]))}"
    entries = model.state_dict().items()
    return {key: seeded.initial(key, seed, like, model.fc.in_features, last_norm) for key, like in entries}


def load(state: State, device: torch.device, dtype: torch.dtype = torch.float32) -> nn.Module:
    """A network with channels last that holds its own copy of `state`."""
    model = (
        skeleton(name_of(state), len(state["fc.bias"]))
        .to(dtype=dtype, memory_format=torch.channels_last)
        .to_empty(device=device)
    )
    for name, tensor in model.state_dict().items():
        tensor.copy_(state[name])
    return model


def blocks(model: nn.Module) -> list[nn.Module]:
    return [*model.layer1, *model.layer2, *model.layer3, *model.layer4]


def convolutions(block: nn.Module) -> list[nn.Module]:
    return [module for name, module in block.named_children() if name.startswith("conv")]


def fold_batch_norms(model: nn.Module) -> None:
    """Moves each batch norm into its convolution, and each projection's bias into its block's last convolution."""

    def fold(owner: nn.Module, conv: str, norm: str) -> None:
        setattr(owner, conv, nn.utils.fuse_conv_bn_eval(getattr(owner, conv), getattr(owner, norm)))
        setattr(owner, norm, nn.Identity())

    fold(model, "conv1", "bn1")
    for block in blocks(model):
        for i in range(1, len(convolutions(block)) + 1):
            fold(block, f"conv{i}", f"bn{i}")
        if block.downsample is not None:
            fold(block.downsample, "0", "1")
            convolutions(block)[-1].bias.data += block.downsample[0].bias.data
            block.downsample[0].bias = None


def fused_forward(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """The logits of a folded network, by cuDNN's convolution with bias, residual and ReLU in one kernel."""

    def conv_relu(conv: nn.Conv2d, x: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
        rest = conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
        if residual is None:
            return torch.cudnn_convolution_relu(x, conv.weight, *rest)
        return torch.cudnn_convolution_add_relu(x, conv.weight, residual, 1.0, *rest)

    x = model.maxpool(conv_relu(model.conv1, x))
    for block in blocks(model):
        residual = x if block.downsample is None else block.downsample(x)
        *inner, last = convolutions(block)
        for conv in inner:
            x = conv_relu(conv, x)
        x = conv_relu(last, x, residual)
    return model.fc(model.avgpool(x).flatten(1))
