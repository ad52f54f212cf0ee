"""Ways for a plain decoder to double its resolution. Each has batch norm and no activation."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from inpaint_zoo.layers.modulation import per_channel
from inpaint_zoo.layers.small_maps import DoublingConv
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise


class Doubling(Part, nn.Module, ABC):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*self.enlarge(inputs, outputs, kernel), nn.BatchNorm2d(outputs))

    @abstractmethod
    def enlarge(self, inputs: int, outputs: int, kernel: int) -> list[nn.Module]: ...

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        return self.layers(x)


class TransposedDoubling(Doubling):
    """The papers' transposed convolution."""

    def enlarge(self, inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
        return [DoublingConv(inputs, outputs, kernel)]


class SmoothDoubling(Doubling):
    """Interpolate and convolve, for runs of a few minutes.

    Deep in a hole the features are flat, yet a perceptual loss asks for texture. A transposed
    convolution has weights for each position modulo 2, so the texture that it learns first is a
    grid (Odena et al., 2016). This layer cannot paint a grid.
    """

    def enlarge(self, inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
        return [nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(inputs, outputs, 3, 1, 1)]


class NoisyDoubling(SmoothDoubling):
    """Also adds noise, from which a decoder can draw texture."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel)
        self.noise_strength = nn.Parameter(0.5 * torch.randn(outputs))

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        y = self.layers(x)
        return y.addcmul(noise.normal(1, *y.shape[2:]).to(y), per_channel(self.noise_strength, y))
