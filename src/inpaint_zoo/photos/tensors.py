"""Converting between pixels and tensors."""

import numpy as np
import torch
from torch import Tensor


def to_tensor(pixels: np.ndarray) -> Tensor:
    """Turn `(..., H, W, 3)` 8-bit pixels into `(..., 3, H, W)` floats in [0, 1]."""
    return torch.from_numpy(np.require(pixels, requirements=["C", "W"])).movedim(-1, -3) / 255


def to_pixels(images: Tensor) -> np.ndarray:
    """Turn `(..., 3, H, W)` floats in [0, 1] into `(..., H, W, 3)` 8-bit pixels."""
    levels = images.detach().float().clamp(0, 1).mul(255).round().to("cpu", torch.uint8)
    return levels.movedim(-3, -1).contiguous().numpy()


def quantize(images: Tensor) -> Tensor:
    """Return what saving `images` as 8-bit files and reading them again would give."""
    return images.float().clamp(0, 1).mul(255).round() / 255


def with_hole_shown(images: Tensor, mask: Tensor) -> Tensor:
    """Paint the hole grey, for a picture of a model's input."""
    return torch.where(mask > 0.5, 0.5, images)
