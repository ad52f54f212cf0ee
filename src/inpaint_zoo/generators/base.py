"""What every generator promises."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Sizes


class Generator(Part, nn.Module, ABC):
    """Maps a photo with a hole to a whole photo. Its caller blanks, pads and composites."""

    sizes: Sizes = Sizes()
    is_folded = False

    def require_unfolded(self) -> None:
        """Its gains would otherwise be applied twice."""
        if self.is_folded:
            raise UserError("`load` changed this generator for speed. Use the model or its run.")

    @abstractmethod
    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        """Return `(B, 3, H, W)` RGB, nominally in [0, 1].

        Args:
            image: `(B, 3, H, W)` RGB in [0, 1]. The hole is 0, or holds a `WarmStart`'s fill.
            mask: `(B, 1, H, W)`, where 1 is the hole.
            noise: the source of all random numbers.
        """
