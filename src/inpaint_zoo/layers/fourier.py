"""Fast Fourier convolution (Chi et al., 2020), for LaMa's blocks and CM-GAN's encoder."""

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from inpaint_zoo.layers.bands import in_bands
from inpaint_zoo.layers.equalized import ACTIVATION_GAIN, Conv, activate_
from inpaint_zoo.layers.folding import scale_and_shift
from inpaint_zoo.layers.reflection import Reflect
from inpaint_zoo.layers.resampling import Blur
from inpaint_zoo.layers.winograd import Conv3x3


class SpectralTransform(nn.Module):
    """expand(t + IFFT(mix(FFT(t)))), where t = reduce(x). Each output sees the whole input."""

    def __init__(self, reduce: nn.Module, mix: nn.Module, expand: nn.Module) -> None:
        super().__init__()
        self.reduce, self.mix, self.expand = reduce, mix, expand

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        # The transforms run in float32: bfloat16 has none, and float16 only at powers of two.
        spectrum = torch.fft.rfft2(reduced.float(), norm="ortho")
        # Channels-last, a complex channel c is already the real channels 2c and 2c + 1.
        parts = torch.view_as_real(spectrum.permute(0, 2, 3, 1).contiguous()).flatten(3)
        parts = self.mix(parts.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        spectrum = torch.view_as_complex(parts.float().contiguous().unflatten(3, (-1, 2)))
        mixed = torch.fft.irfft2(spectrum.permute(0, 3, 1, 2), s=reduced.shape[2:], norm="ortho")
        return self.expand(reduced + mixed.to(reduced.dtype))


class FourierConv(nn.Module):
    """A convolution whose first channels are local and whose others are global.

    local' = conv(local) + conv(global), which is one convolution of all channels
    global' = conv(local) + spectral(global)

    `window` pads or blurs the input, once for both convolutions.
    """

    def __init__(
        self,
        local_inputs: int,
        window: nn.Module,
        to_local: nn.Module,
        local_to_global: nn.Module,
        spectral: SpectralTransform,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.local_inputs, self.stride = local_inputs, stride
        self.window = window
        self.to_local, self.local_to_global, self.spectral = to_local, local_to_global, spectral

    def forward(self, x: Tensor) -> Tensor:
        y = in_bands(self._convolved, x, halo=self.stride, scale=1 / self.stride)
        spread = self.spectral(x[:, self.local_inputs :])
        y[:, -spread.shape[1] :].add_(spread)
        return y

    def _convolved(self, x: Tensor) -> Tensor:
        windowed = self.window(x)
        spread = self.local_to_global(windowed[:, : self.local_inputs])
        return torch.cat([self.to_local(windowed), spread], dim=1)


class NormalizedFourierConv(FourierConv):
    """LaMa's layer: three quarters global, with reflection padding, batch norm and ReLU."""

    def __init__(self, channels: int) -> None:
        local = channels // 4
        wide = channels - local
        hidden = wide // 2

        def pointwise(inputs: int, outputs: int) -> nn.Sequential:
            conv = nn.Conv2d(inputs, outputs, 1, bias=False)
            return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

        super().__init__(
            local,
            window=Reflect(),
            to_local=Conv3x3(channels, local, 3, bias=False),
            local_to_global=Conv3x3(local, wide, 3, bias=False),
            spectral=SpectralTransform(
                reduce=pointwise(wide, hidden),
                mix=pointwise(2 * hidden, 2 * hidden),
                expand=nn.Conv2d(hidden, wide, 1, bias=False),
            ),
        )
        self.norm: nn.Module = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(super().forward(x)).relu_()

    def fold_constants(self) -> None:
        assert isinstance(self.norm, _BatchNorm)  # Several GPUs leave another kind behind.
        scale, shift = scale_and_shift(self.norm)
        local, wide = slice(self.local_inputs), slice(self.local_inputs, None)
        self.to_local.bias = nn.Parameter(shift[local])
        self.local_to_global.bias = nn.Parameter(shift[wide])
        self.to_local.get_parameter("weight").mul_(scale[local, None, None, None])
        for conv in (self.local_to_global, self.spectral.expand):
            conv.get_parameter("weight").mul_(scale[wide, None, None, None])
        self.norm = nn.Identity()


class EqualizedFourierConv(FourierConv):
    """CM-GAN's layer: half global, and unnormalised like the rest of a StyleGAN2 network."""

    def __init__(self, inputs: int, outputs: int, down: bool = False) -> None:
        local_inputs, local_outputs = inputs // 2, outputs // 2
        wide_inputs, wide_outputs = inputs - local_inputs, outputs - local_outputs
        hidden = wide_outputs // 2
        stride = 2 if down else 1
        pool = nn.AvgPool2d(2) if down else nn.Identity()
        # The activation's gain of sqrt(2) cancels the 1 / sqrt(2) due to a sum of two branches.
        super().__init__(
            local_inputs,
            window=Blur(inputs, padding=2) if down else nn.Identity(),
            to_local=Conv(inputs, local_outputs, 3, stride=stride, gain=ACTIVATION_GAIN),
            local_to_global=Conv(local_inputs, wide_outputs, 3, stride=stride),
            spectral=SpectralTransform(
                reduce=nn.Sequential(pool, Conv(wide_inputs, hidden, 1, activate=True)),
                mix=Conv(2 * hidden, 2 * hidden, 1, bias=None, activate=True),
                expand=Conv(hidden, wide_outputs, 1, bias=None, gain=1 / ACTIVATION_GAIN),
            ),
            stride=stride,
        )

    def forward(self, x: Tensor) -> Tensor:
        return activate_(super().forward(x))
