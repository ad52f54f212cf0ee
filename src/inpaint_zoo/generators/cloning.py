"""Cloning from the image itself, as an inpainting method with no convolutional generator."""

from pydantic import PositiveFloat
from torch import Tensor

from inpaint_zoo.generators.base import Generator
from inpaint_zoo.layers.cloning import Cloning
from inpaint_zoo.layers.offsets import CELL
from inpaint_zoo.layers.pyramid import pyramid_fill
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Sizes


class CloningGenerator(Generator):
    """A push-pull interpolation, improved by a learned mixture of shifted copies of the image.

    Args:
        rate: the learning-rate multiplier of the mixture's parameters.
        steered: adds two gating networks, of 5,000 parameters together.
        long_range: extends the largest offset from 52 px to 112 px, for images of 256 px.
    """

    sizes = Sizes(multiple=CELL)

    def __init__(
        self, rate: PositiveFloat = 2.0, steered: bool = True, long_range: bool = False
    ) -> None:
        super().__init__()
        self.cloning = Cloning(rate, steered, long_range)

    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        return self.cloning(pyramid_fill(image, mask), mask)
