"""Reflection padding that stays in bfloat16. A CPU's autocast would run it in float32."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inpaint_zoo.layers.bands import in_bands


def reflect(x: Tensor, padding: int) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return F.pad(x, (padding,) * 4, mode="reflect")


class Reflect(nn.Module):
    """Pads by one pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return reflect(x, 1)


class ReflectingConv(nn.Conv2d):
    """A convolution with an odd kernel, padded by half of it."""

    def forward(self, input: Tensor) -> Tensor:
        convolved, half = super().forward, self.kernel_size[0] // 2
        if self.stride != (1, 1):
            return convolved(reflect(input, half))
        return in_bands(lambda x: convolved(reflect(x, half)), input, halo=2 * half)
