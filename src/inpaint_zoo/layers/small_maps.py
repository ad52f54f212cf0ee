"""Convolutions of a large kernel with a tiny map, as one matrix product.

A CPU's convolution first copies the kernel into a layout of its own, in every pass. In a bottleneck
that takes several times as long as the arithmetic. A product reads the kernel where it lies.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inpaint_zoo.layers.buffers import is_watched

LEAST_WEIGHTS, MOST_PLACES = 1 << 20, 600


def _pays(x: Tensor, weight: Tensor) -> bool:
    is_large = weight.numel() >= LEAST_WEIGHTS
    return is_large and x.is_cpu and not is_watched() and x[:, 0].numel() <= MOST_PLACES


def _as_matrix(weight: Tensor) -> Tensor:
    """For channels-last weights this is a view."""
    return weight.permute(0, 2, 3, 1).flatten(1)


class HalvingConv(nn.Conv2d):
    """DCGAN's 4x4 convolution of stride 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, 2, 1)

    def forward(self, input: Tensor) -> Tensor:
        if not _pays(input, self.weight):
            return super().forward(input)
        windows = F.pad(input, (1, 1, 1, 1)).unfold(2, 4, 2).unfold(3, 4, 2)
        rows = windows.permute(0, 2, 3, 4, 5, 1).flatten(3)
        return F.linear(rows, _as_matrix(self.weight), self.bias).permute(0, 3, 1, 2)


class DoublingConv(nn.ConvTranspose2d):
    """A transposed convolution of stride 2, with a kernel of 3 or 4."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, 2, 1, output_padding=kernel % 2)

    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        if not _pays(input, self.weight):
            return super().forward(input)
        assert self.bias is not None
        stamps = input.flatten(2).mT.contiguous() @ _as_matrix(self.weight)
        stamps = stamps.unflatten(2, (-1, self.out_channels)).permute(0, 3, 2, 1).flatten(1, 2)
        size = (2 * input.shape[2], 2 * input.shape[3])
        y = F.fold(stamps, size, self.kernel_size, padding=1, stride=2)
        return (y + self.bias.to(y.dtype)[:, None, None]).contiguous(
            memory_format=torch.channels_last
        )
