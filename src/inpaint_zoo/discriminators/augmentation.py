"""Adaptive discriminator augmentation (Karras et al., 2020), for training on few photos."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from inpaint_zoo.judgement import Disguise
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise


class AdaptiveAugmentation(Part, nn.Module):
    """ADA's default geometric and colour changes, each applied with a probability that adapts.

    The warp is bilinear, where ADA resamples with a wavelet, and the mask moves with its image.

    Args:
        target: for the mean sign of the discriminator's logits on photos. Above it, it overfits.
        images: how many it takes the probability to go from 0 to 1.
    """

    probability: Tensor

    def __init__(
        self, target: Annotated[float, Field(gt=0, lt=1)] = 0.6, images: PositiveFloat = 20_000
    ) -> None:
        super().__init__()
        self.target, self.images = target, images
        self.register_buffer("probability", torch.zeros(()))

    def adapt(self, mean_sign: Tensor, batch_size: int) -> None:
        self.probability.add_((mean_sign - self.target).sign() * batch_size / self.images)
        self.probability.clamp_(0, 1)

    def forward(self, noise: Noise) -> Disguise | None:
        """Draw one change for each photo. Its fill gets the same, so their features line up."""
        if not self.probability:
            return None
        with torch.autocast(self.probability.device.type, enabled=False):
            return _Change(self._geometry(noise), self._colour(noise))

    def _sometimes(self, values: Tensor, noise: Noise) -> Tensor:
        return values * (noise.uniform(1) < self.probability)

    def _geometry(self, noise: Noise) -> Tensor:
        """Return `(B, 2, 3)` maps of coordinates in [-1, 1]."""
        flip = 1 - 2 * self._sometimes((noise.uniform(1) < 0.5).float(), noise)
        turns = self._sometimes((4 * noise.uniform(1)).floor() / 4, noise)
        angle = 2 * math.pi * (turns + self._sometimes(noise.uniform(1), noise))
        zoom, stretch = (self._sometimes(0.2 * noise.normal(1), noise).exp2() for _ in range(2))
        shift = self._sometimes(0.5 * noise.uniform(2) - 0.25, noise)
        shift = shift + self._sometimes(0.25 * noise.normal(2), noise)
        across, down = flip * zoom * stretch, zoom / stretch
        cos, sin = angle.cos(), angle.sin()
        linear = torch.cat([across * cos, -down * sin, across * sin, down * cos], 1).view(-1, 2, 2)
        return torch.cat([linear, shift[..., None]], 2)

    def _colour(self, noise: Noise) -> Tensor:
        """Return `(B, 3, 4)` maps of RGB in [-1, 1]."""
        brightness = self._sometimes(0.2 * noise.normal(1), noise)[..., None]
        contrast = self._sometimes(0.5 * noise.normal(1), noise).exp2()[..., None]
        luma = 1 - 2 * self._sometimes((noise.uniform(1) < 0.5).float(), noise)[..., None]
        hue = 2 * math.pi * self._sometimes(noise.uniform(1), noise)[..., None]
        saturation = self._sometimes(noise.normal(1), noise).exp2()[..., None]
        # Grey is one axis, and hue turns about it (Rodrigues' formula).
        eye = torch.eye(3, device=hue.device)
        grey = torch.full_like(eye, 1 / 3)
        cross = (eye.roll(1, 0) - eye.roll(1, 1)) / math.sqrt(3)
        linear = contrast * (
            luma * grey + saturation * (hue.cos() * (eye - grey) + hue.sin() * cross)
        )
        return torch.cat([linear, brightness * linear.sum(2, keepdim=True)], 2)


class _Change(Disguise):
    def __init__(self, geometry: Tensor, colour: Tensor) -> None:
        self.geometry, self.colour = geometry, colour

    def images(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            signed = 2 * self._warped(images.float(), "bilinear") - 1
            mixed = torch.einsum("boi,bihw->bohw", self.colour[..., :3], signed)
            return (mixed + self.colour[..., 3:, None] + 1) / 2

    def mask(self, mask: Tensor) -> Tensor:
        with torch.autocast(mask.device.type, enabled=False):
            return self._warped(mask, "nearest")

    def _warped(self, x: Tensor, mode: str) -> Tensor:
        grid = F.affine_grid(self.geometry, list(x.shape), align_corners=False)
        return F.grid_sample(x, grid, mode, "reflection", align_corners=False)
