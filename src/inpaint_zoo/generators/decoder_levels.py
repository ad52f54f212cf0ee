"""One resolution of a co-modulated generator's decoder."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from inpaint_zoo.layers.buffers import overwritable
from inpaint_zoo.layers.modulation import ModulatedConv
from inpaint_zoo.layers.spatial_modulation import Modulation
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise


class DecoderLevel(Part, nn.Module, ABC):
    """Doubles the size of its streams of features. The image leaves from the last stream."""

    streams: ClassVar[int]

    def __init__(
        self, inputs: int, outputs: int, code_size: int, modulation: type[Modulation], last: bool
    ) -> None:
        super().__init__()
        self.up = ModulatedConv(inputs, outputs, code_size, up=True)
        self.modulation = modulation(outputs, code_size)

    @abstractmethod
    def forward(
        self, streams: list[Tensor], skip: Tensor, codes: list[Tensor], noise: Noise
    ) -> list[Tensor]:
        """`codes` holds one global code for the upsampling and one for the stage after it."""


class SingleStreamLevel(DecoderLevel):
    """The encoder's features guide the modulation directly, as in CoModGAN."""

    streams = 1

    def forward(
        self, streams: list[Tensor], skip: Tensor, codes: list[Tensor], noise: Noise
    ) -> list[Tensor]:
        return [self.modulation(self.up(streams[0], codes[0], noise), skip, codes[1], noise)]


class CascadedLevel(DecoderLevel):
    """CM-GAN's Figure 2: a global block, whose inner feature X guides a spatial block."""

    streams = 2

    def __init__(
        self, inputs: int, outputs: int, code_size: int, modulation: type[Modulation], last: bool
    ) -> None:
        super().__init__(inputs, outputs, code_size, modulation, last)
        self.global_up = ModulatedConv(inputs, outputs, code_size, up=True, noisy=False)
        # Nothing reads the last level's global output.
        self.global_conv = None if last else ModulatedConv(outputs, outputs, code_size, noisy=False)

    def forward(
        self, streams: list[Tensor], skip: Tensor, codes: list[Tensor], noise: Noise
    ) -> list[Tensor]:
        global_features, spatial_features = streams
        x = self.global_up(global_features, codes[0], noise)
        x = torch.add(x, skip, out=overwritable(x))
        y = self.up(spatial_features, codes[0], noise)
        global_output = x if self.global_conv is None else self.global_conv(x, codes[1], noise)
        return [global_output, self.modulation(y, x, codes[1], noise)]
