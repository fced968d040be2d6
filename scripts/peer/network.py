"""torchvision's ResNet50, and the faster forms of it that inference allows."""

from collections.abc import Mapping

import torch
import torchvision
from torch import nn

from peer import seeded

State = Mapping[str, torch.Tensor]


def skeleton() -> nn.Module:
    """The network without values. rn50 counts no batches on the device, so PyTorch is spared those 53 kernels too."""
    with torch.device("meta"):
        model = torchvision.models.resnet50()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.num_batches_tracked = None
    return model


def seeded_state(seed: int) -> State:
    return {name: seeded.initial(name, seed, like) for name, like in skeleton().state_dict().items()}


def load(state: State, device: torch.device, dtype: torch.dtype = torch.float32) -> nn.Module:
    """A network with channels last that holds its own copy of `state`."""
    model = skeleton().to(dtype=dtype, memory_format=torch.channels_last).to_empty(device=device)
    for name, tensor in model.state_dict().items():
        tensor.copy_(state[name])
    return model


def blocks(model: nn.Module) -> list[nn.Module]:
    return [*model.layer1, *model.layer2, *model.layer3, *model.layer4]


def fold_batch_norms(model: nn.Module) -> None:
    """Moves each batch norm into its convolution, and each projection's bias into its block's last convolution."""

    def fold(owner: nn.Module, conv: str, norm: str) -> None:
        setattr(owner, conv, nn.utils.fuse_conv_bn_eval(getattr(owner, conv), getattr(owner, norm)))
        setattr(owner, norm, nn.Identity())

    fold(model, "conv1", "bn1")
    for block in blocks(model):
        for i in (1, 2, 3):
            fold(block, f"conv{i}", f"bn{i}")
        if block.downsample is not None:
            fold(block.downsample, "0", "1")
            block.conv3.bias.data += block.downsample[0].bias.data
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
        x = conv_relu(block.conv3, conv_relu(block.conv2, conv_relu(block.conv1, x)), residual)
    return model.fc(model.avgpool(x).flatten(1))
