"""The second stage of a decoder block: CM-GAN's spatial modulation, and its rivals in Table 2."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inpaint_zoo.layers.bands import in_bands
from inpaint_zoo.layers.buffers import overwritable, recycled_like
from inpaint_zoo.layers.equalized import Conv, Dense
from inpaint_zoo.layers.modulation import (
    BiasNoiseActivation,
    DemodulatedKernel,
    ModulatedConv,
    per_channel,
)
from inpaint_zoo.layers.winograd import conv2d
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise


class Modulation(Part, nn.Module, ABC):
    """Refines the features `y`, steered by a `guide` map of the same shape and the global code."""

    def __init__(self, channels: int, code_size: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, y: Tensor, guide: Tensor, code: Tensor, noise: Noise) -> Tensor: ...


class GlobalModulation(Modulation):
    """CoModGAN's stage: the guide is a skip connection, and only the code modulates."""

    def __init__(self, channels: int, code_size: int) -> None:
        super().__init__(channels, code_size)
        self.conv = ModulatedConv(channels, channels, code_size)

    def forward(self, y: Tensor, guide: Tensor, code: Tensor, noise: Noise) -> Tensor:
        return self.conv(y, code, noise, skip=guide)


class AffineParameterNetwork(nn.Module):
    """The APN of appendix 0.E.1: a map of scales and a map of shifts, both from the guide."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // 2
        self.entry = Conv(channels, hidden, 1)
        self.wide = Conv(hidden, hidden, 3)
        self.narrow = Conv(hidden, hidden, 1, bias=None)
        self.scale = Conv(hidden, channels, 1)
        self.shift = Conv(hidden, channels, 1)

    def forward(self, guide: Tensor) -> tuple[Tensor, Tensor]:
        wide, bias = self.wide.scaled()
        # The 3x3 and the 1x1 convolution read the same input and are summed: one kernel does both.
        kernel = wide + F.pad(self.narrow.scaled()[0], (1, 1, 1, 1))
        hidden = in_bands(lambda x: conv2d(self.entry(x), kernel, bias, 1, 1), guide, halo=1)
        return self.scale(hidden), self.shift(hidden)


class SpatialModulation(Modulation):
    """Equations 1-4: ((Y A) * K) D + B + noise, where A = APN(X) + fc(g) and B = APN(X)."""

    def __init__(self, channels: int, code_size: int) -> None:
        super().__init__(channels, code_size)
        self.apn = AffineParameterNetwork(channels)
        self.affine = Dense(code_size, channels, bias=1.0)
        self.kernel = DemodulatedKernel(channels, channels)
        self.finish = BiasNoiseActivation(channels)

    def forward(self, y: Tensor, guide: Tensor, code: Tensor, noise: Noise) -> Tensor:
        scale, shift = self.apn(guide)
        scale.add_(per_channel(self.affine(code), scale))
        demodulation = self.demodulation(scale)
        y = self.kernel(torch.mul(y, scale, out=overwritable(scale)))
        return self.finish(y, demodulation, noise, shift)

    def demodulation(self, scale: Tensor) -> Tensor:
        """Equation 3, with the expectation of A^2 taken over all positions."""
        power = F.adaptive_avg_pool2d(torch.mul(scale, scale, out=recycled_like(scale)), 1)
        return self.kernel.demodulation(power.flatten(1).float())


class PlainSpatialModulation(SpatialModulation):
    """Table 2's "(g-s) plain": equation 3 is left out."""

    def demodulation(self, scale: Tensor) -> Tensor:
        return scale.new_full((1,), self.kernel.gain, dtype=torch.float32)


class NormalizedModulation(Modulation):
    """Convolve, normalise, then scale and shift by maps from the guide. The code is not used."""

    def __init__(self, channels: int, code_size: int) -> None:
        super().__init__(channels, code_size)
        self.apn = AffineParameterNetwork(channels)
        self.conv = Conv(channels, channels, 3, bias=None)
        self.norm = self.normalization(channels)
        self.finish = BiasNoiseActivation(channels)

    @staticmethod
    @abstractmethod
    def normalization(channels: int) -> nn.Module: ...

    def forward(self, y: Tensor, guide: Tensor, code: Tensor, noise: Noise) -> Tensor:
        scale, shift = self.apn(guide)
        modulated = self.norm(self.conv(y)) * (1 + scale)
        return self.finish(modulated, modulated.new_ones(1), noise, shift)


class StyleMapModulation(NormalizedModulation):
    """Table 2's "[22]": StyleMapGAN's stage, with instance normalisation as section 4.2 has it."""

    @staticmethod
    def normalization(channels: int) -> nn.Module:
        return nn.InstanceNorm2d(channels)


class SpadeModulation(NormalizedModulation):
    """SPADE, which section 4.2 mentions: the normalisation is over the batch."""

    @staticmethod
    def normalization(channels: int) -> nn.Module:
        return nn.BatchNorm2d(channels, affine=False)
