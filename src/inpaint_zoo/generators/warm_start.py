"""A wrapper that lets a generator learn something useful in minutes."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor

from inpaint_zoo.generators.base import Generator
from inpaint_zoo.layers.borrowing import BorrowedDetail
from inpaint_zoo.layers.cloning import Cloning
from inpaint_zoo.layers.offsets import CELL, Sources
from inpaint_zoo.layers.pyramid import pyramid_fill
from inpaint_zoo.layers.steering import LEAST_CONTRAST
from inpaint_zoo.randomness import Noise

# The mean distance of a pixel from its 3x3 average, in a detailed photo.
USUAL_CONTRAST = 0.04


class WarmStart(Generator):
    """Shows `generator` a pyramid fill of the hole, and adds its output to it as a correction.

    Args:
        gain: scales the correction. With a small one, training starts near the fill.
        follow_contrast: also scale it by the contrast around the hole. A short run then need not
            learn to keep its texture out of the sky, and to make it strong in a forest.
        cloning_rate: with one, the fill is first improved by cloning from the photo. The few
            weights that do so learn this many times as fast as the generator's.
        steered: two small networks, of 5,000 weights together, steer that cloning.
        borrowing_rate: with one, detail is also copied from where the photo resembles the corrected
            fill. Its few weights then learn this many times as fast as the generator's.
    """

    def __init__(
        self,
        generator: Generator,
        gain: PositiveFloat = 0.1,
        follow_contrast: bool = False,
        borrowing_rate: PositiveFloat | None = None,
        cloning_rate: PositiveFloat | None = None,
        steered: bool = False,
    ) -> None:
        super().__init__()
        self.generator = generator
        self.gain, self.follow_contrast = gain, follow_contrast
        self.sizes = generator.sizes
        self.borrowed = None if borrowing_rate is None else BorrowedDetail(borrowing_rate)
        self.cloning = None if cloning_rate is None else Cloning(cloning_rate, steered)
        if borrowing_rate or cloning_rate:
            self.sizes = replace(self.sizes, multiple=math.lcm(self.sizes.multiple, CELL))

    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        fill = pyramid_fill(image, mask)
        start = fill if self.cloning is None else self.cloning(fill, mask)
        correction = self.gain * (self.generator(start.detach(), mask, noise) - 0.5)
        if self.follow_contrast:
            smooth = F.avg_pool2d(fill, 3, stride=1, padding=1, count_include_pad=False)
            detail = (fill - smooth).abs().mean(1, keepdim=True)
            contrast = pyramid_fill(detail * (1 - mask), mask)
            correction = correction * ((contrast + LEAST_CONTRAST) / USUAL_CONTRAST)
        guess = start + correction
        if self.borrowed is None:
            return guess
        with torch.autocast(fill.device.type, enabled=False):
            return guess + mask * self.borrowed(guess, Sources(fill, mask, self.borrowed.offsets))
