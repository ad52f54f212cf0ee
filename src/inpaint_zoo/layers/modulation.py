"""StyleGAN2's modulated convolution, computed by scaling activations.

The published form builds a kernel for each sample. Scaling the input channels before one shared
convolution, and the output channels after it, gives the same result.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inpaint_zoo.layers.bands import in_bands
from inpaint_zoo.layers.buffers import overwritable, recycled_like
from inpaint_zoo.layers.equalized import ACTIVATION_GAIN, Dense, Equalized, activate_
from inpaint_zoo.layers.resampling import Blur
from inpaint_zoo.layers.winograd import conv2d
from inpaint_zoo.randomness import Noise


def per_channel(values: Tensor, like: Tensor) -> Tensor:
    """Shape `(C,)` or `(B, C)` values so that they broadcast over the feature map `like`."""
    return values.to(like.dtype)[..., None, None]


class DemodulatedKernel(nn.Module):
    """A 3x3 kernel K, and the factor that brings its output back to unit variance."""

    folded_energy: Tensor | None

    def __init__(self, inputs: int, outputs: int, up: bool = False) -> None:
        super().__init__()
        shape = (inputs, outputs) if up else (outputs, inputs)
        self.weight = nn.Parameter(torch.randn(*shape, 3, 3))
        self.gain = 1 / math.sqrt(9 * inputs)
        self.blur = Blur(outputs, padding=1) if up else None
        self.register_buffer("folded_energy", None, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Return the convolution up to a constant, which `demodulation` supplies."""
        if (blur := self.blur) is None:
            return conv2d(x, self.weight, None, 1, 1)
        return in_bands(
            lambda x: blur(F.conv_transpose2d(x, self.weight, stride=2)),
            x,
            halo=1,
            scale=2,
            growth=2,
        )

    def demodulation(self, input_power: Tensor) -> Tensor:
        """From E[a^2] as `(B, inputs)` to D = 1 / sqrt(sum of K^2 E[a^2]) as `(B, outputs)`."""
        energy = self._energy() if self.folded_energy is None else self.folded_energy
        variance = (input_power[:, None, :] * energy).sum(2)
        upsampling_gain = 1 if self.blur is None else 4
        return (variance + 1e-8).rsqrt() * (self.gain * upsampling_gain)

    def fold_constants(self) -> None:
        self.folded_energy = self._energy()

    def _energy(self) -> Tensor:
        energy = self.weight.square().sum((2, 3)) * self.gain**2
        return energy if self.blur is None else energy.T


class BiasNoiseActivation(nn.Module):
    """The end of a layer: lrelu(scale y + bias + strength noise) sqrt(2). It uses `y` up."""

    def __init__(self, channels: int, noisy: bool = True) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))
        self.noise_strength = nn.Parameter(torch.zeros(())) if noisy else None

    def forward(
        self, y: Tensor, scale: Tensor, noise: Noise, shift: Tensor | None = None
    ) -> Tensor:
        bias = per_channel(self.bias * ACTIVATION_GAIN, y)
        y = torch.addcmul(bias, y, per_channel(scale * ACTIVATION_GAIN, y), out=overwritable(y))
        if shift is not None:
            y.add_(shift, alpha=ACTIVATION_GAIN)
        if self.noise_strength is not None:
            y.add_(noise.normal(1, *y.shape[2:]).mul(self.noise_strength * ACTIVATION_GAIN).to(y))
        return activate_(y)


class ModulatedConv(nn.Module):
    """Modulate by a code, convolve, demodulate, then add bias and noise and activate."""

    def __init__(
        self, inputs: int, outputs: int, code_size: int, *, up: bool = False, noisy: bool = True
    ) -> None:
        super().__init__()
        self.affine = Dense(code_size, inputs, bias=1.0)
        self.kernel = DemodulatedKernel(inputs, outputs, up)
        self.finish = BiasNoiseActivation(outputs, noisy)

    def forward(self, x: Tensor, code: Tensor, noise: Noise, skip: Tensor | None = None) -> Tensor:
        """A `skip` is added to the input."""
        style = self.affine(code)
        x = torch.mul(x, per_channel(style, x), out=recycled_like(x))
        y = self.kernel(x if skip is None else x.addcmul_(skip, per_channel(style, x)))
        return self.finish(y, self.kernel.demodulation(style.float().square()), noise)


class ToRGB(Equalized):
    """A modulated 1x1 convolution to three float32 channels, without demodulation."""

    def __init__(self, inputs: int, code_size: int) -> None:
        super().__init__((3, inputs))
        self.affine = Dense(code_size, inputs, bias=1.0)

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        weight, bias = self.scaled()
        assert bias is not None
        # With three outputs, a kernel per sample is cheaper than scaling the activations.
        kernels = self.affine(code)[:, :, None] * weight.T
        pixels = torch.bmm(x.flatten(2).transpose(1, 2), kernels.to(x.dtype))
        return (pixels.float() + bias).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)
