"""Which input sizes a network takes."""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field

from inpaint_zoo.errors import UserError

# The side of a training or test crop.
Side = Annotated[int, Field(ge=16, le=4096)]


@dataclass(frozen=True)
class Sizes:
    """Sides that are a `multiple` and at least the `minimum`, or else exactly `fixed`."""

    multiple: int = 1
    minimum: int = 1
    fixed: int | None = None

    def nearest(self, side: int) -> int:
        """Return the side that the network works at for a photo with this side."""
        # Plain `max` would fix the outcome in an exported graph, whose sides are symbols.
        steps: Any = (torch.sym_max(side, self.minimum) + self.multiple - 1) // self.multiple
        return self.fixed or steps * self.multiple

    def require(self, side: int, network: object) -> None:
        if self.nearest(side) == side:
            return
        rule = f"at least {self.minimum} px"
        if self.fixed:
            rule = "the size that it was built for"
        elif self.multiple > 1:
            rule = f"a multiple of {self.multiple}, and {rule}"
        raise UserError(
            f"{type(network).__name__} cannot take {side} px: the size must be {rule}. "
            f"Use a size of {self.nearest(side)}."
        )
