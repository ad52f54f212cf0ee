"""Table 1 of Image Outpainting and Harmonization using GANs (Van Hoorick, 2019)."""

from itertools import pairwise

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from inpaint_zoo.generators.base import Generator
from inpaint_zoo.layers.doubling import Doubling, TransposedDoubling
from inpaint_zoo.layers.initialization import initialize_like_dcgan
from inpaint_zoo.layers.small_maps import HalvingConv
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Sizes


class ContextEncoderGenerator(Generator):
    """Six halvings into a bottleneck and six doublings, without skip connections."""

    sizes = Sizes(multiple=64, minimum=64)

    def __init__(
        self,
        width: PositiveInt = 64,
        bottleneck: PositiveInt = 4000,
        doubling: type[Doubling] = TransposedDoubling,
    ) -> None:
        super().__init__()
        widths = [width, width, 2 * width, 4 * width, 8 * width]
        self.encoder = nn.Sequential(HalvingConv(3, width), nn.LeakyReLU(0.2, inplace=True))
        for inputs, outputs in pairwise(widths):
            conv = HalvingConv(inputs, outputs)
            self.encoder.extend([conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True)])
        self.encoder.append(HalvingConv(widths[-1], bottleneck))

        mirrored = pairwise([bottleneck, *reversed(widths)])
        self.decoder = nn.ModuleList(doubling(inputs, outputs, 4) for inputs, outputs in mirrored)
        self.to_rgb = doubling(width, 3, 4)
        self.apply(initialize_like_dcgan)

    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        # There is no mask channel: the hole is told apart by being white.
        x = (2 * (image + mask) - 1).contiguous(memory_format=torch.channels_last)
        x = self.encoder(x)
        for doubling in self.decoder:
            x = doubling(x, noise).relu_()
        return (self.to_rgb(x, noise).float().tanh() + 1) / 2
