"""One resolution of a co-modulated generator's encoder."""

from torch import Tensor, nn

from inpaint_zoo.layers.bands import in_bands
from inpaint_zoo.layers.equalized import Conv
from inpaint_zoo.layers.fourier import EqualizedFourierConv
from inpaint_zoo.layers.resampling import Blur
from inpaint_zoo.parts import Part


class BlurredHalving(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return in_bands(super().forward, input, halo=2, scale=1 / 2)


class EncoderLevel(Part, nn.Module):
    """A convolution, whose output is the skip connection, and one that halves the size.

    The 4x4 level has no `outputs` and does not halve.
    """

    def __init__(self, channels: int, outputs: int | None) -> None:
        super().__init__()
        self.conv = self.keeping(channels)
        self.down = nn.Identity() if outputs is None else self.halving(channels, outputs)

    def keeping(self, channels: int) -> nn.Module:
        return Conv(channels, channels, 3, activate=True)

    def halving(self, inputs: int, outputs: int) -> nn.Module:
        conv = Conv(inputs, outputs, 3, stride=2, activate=True)
        return BlurredHalving(Blur(inputs, padding=2), conv)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        skip = self.conv(x)
        return self.down(skip), skip


class FourierEncoderLevel(EncoderLevel):
    """CM-GAN's level: both convolutions are Fourier convolutions."""

    def keeping(self, channels: int) -> nn.Module:
        return EqualizedFourierConv(channels, channels)

    def halving(self, inputs: int, outputs: int) -> nn.Module:
        return EqualizedFourierConv(inputs, outputs, down=True)
