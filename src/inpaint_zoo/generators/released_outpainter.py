"""The generator that the outpainting paper's author released, which is not that of its Table 1."""

from itertools import pairwise

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from inpaint_zoo.generators.base import Generator
from inpaint_zoo.layers.initialization import initialize_like_dcgan
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Sizes

# The released weights were trained with this in place of the usual 1e-5, and they need it.
NORM_EPSILON = 0.8


class ReleasedOutpainter(Generator):
    """Five halvings, a 1x1 bottleneck, five doublings and a 3x3 convolution.

    It is convolutional, but it learns where in its frame the border lies, so it has one size.
    """

    def __init__(
        self, size: PositiveInt = 192, width: PositiveInt = 64, bottleneck: PositiveInt = 4000
    ) -> None:
        super().__init__()
        Sizes(multiple=32, minimum=32).require(size, self)
        self.sizes = Sizes(fixed=size)
        widths = [width, width, 2 * width, 4 * width, 8 * width]
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)]
        for inputs, outputs in pairwise(widths):
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs, NORM_EPSILON)]
            layers.append(nn.LeakyReLU(0.2, inplace=True))
        layers.append(nn.Conv2d(widths[-1], bottleneck, 1))
        for inputs, outputs in pairwise([bottleneck, *reversed(widths)]):
            layers.append(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1))
            layers += [nn.BatchNorm2d(outputs, NORM_EPSILON), nn.ReLU(inplace=True)]
        self.model = nn.Sequential(*layers, nn.Conv2d(width, 3, 3, 1, 1))
        self.apply(initialize_like_dcgan)

    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        # The hole is white, and RGB stays in [0, 1] on both sides, in spite of the tanh.
        x = (image + mask).contiguous(memory_format=torch.channels_last)
        return self.model(x).float().tanh()
