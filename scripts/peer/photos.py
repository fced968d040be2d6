"""Real photographs as the network's input."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torchvision import transforms

# Those of everyday things among the pictures that scikit-image installs with itself.
SAMPLES = (
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "motorcycle_left.png",
    "motorcycle_right.png",
    "rocket.jpg",
)
CROP_FRACTION = 0.875
NORMALISE = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


def samples() -> list[Path]:
    import skimage  # needed only by those who bring no photos

    return [Path(skimage.__file__).parent / "data" / name for name in SAMPLES]


def load(paths: Sequence[Path]) -> list[Image.Image]:
    return [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths]


def centres(paths: Sequence[Path], size: int) -> torch.Tensor:
    """ImageNet's usual evaluation crop of each photo, which `rn50 infer` takes too."""
    crop = transforms.Compose([transforms.Resize(int(size / CROP_FRACTION)), transforms.CenterCrop(size), NORMALISE])
    return torch.stack([crop(photo) for photo in load(paths)])


def crops(paths: Sequence[Path], size: int, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """ImageNet's usual training crops, the same on every call, and the index of the photo that each is from."""
    torch.manual_seed(0)
    photos = load(paths)
    crop = transforms.Compose([transforms.RandomResizedCrop(size), transforms.RandomHorizontalFlip(), NORMALISE])
    sources = torch.randperm(count) % len(photos)
    return torch.stack([crop(photos[source]) for source in sources]), sources
