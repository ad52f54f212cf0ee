"""What a discriminator returns and a loss reads."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Judgement(NamedTuple):
    """A `(B, 1, h, w)` float32 map, higher where the image looks real, and the hidden features."""

    logits: Tensor
    features: list[Tensor]


Judge = Callable[[Tensor, Tensor], Judgement]


class Disguise:
    """How photos and fills are changed before a discriminator sees them. This one does nothing."""

    def images(self, images: Tensor) -> Tensor:
        return images

    def mask(self, mask: Tensor) -> Tensor:
        return mask
