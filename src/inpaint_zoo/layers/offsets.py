"""Looking at a photo through fixed offsets, on a grid of cells.

The offsets are the channels of a channels-last map, where a CPU filters them ten times as fast.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from inpaint_zoo.layers.gaussian import weighted_blur
from inpaint_zoo.layers.pyramid import pyramid_fill

# Each square of this side makes one choice.
CELL = 4


class Offsets:
    """(down, right) in cells, each with its opposite."""

    def __init__(self, half: Sequence[tuple[int, int]]) -> None:
        self.steps = [(sign * down, sign * right) for down, right in half for sign in (1, -1)]
        self.reach = max(map(max, self.steps))

    def __len__(self) -> int:
        return len(self.steps)


class Sources:
    """A photo with a smooth `fill`, and what each of its cells finds at each offset.

    Attributes:
        known: `(B, 1, h, w)`, the known share of each cell.
        coarse: `(B, 3, h, w)`, the cells of the fill.
        has_source: `(B, offsets, h, w)`, `known` at each offset.
        colours: `(B, 3, offsets, h, w)`, `coarse` at each offset.
    """

    def __init__(self, fill: Tensor, mask: Tensor, offsets: Offsets) -> None:
        self.fill, self.mask, self.offsets = fill, mask, offsets
        self.known, self.coarse = to_cells(1 - mask), to_cells(fill)
        (height, width), reach, device = self.known.shape[2:], offsets.reach, fill.device
        down, right = (torch.tensor(offsets.steps, device=device) + reach).T
        rows = down + torch.arange(height, device=device)[:, None, None]
        columns = right + torch.arange(width, device=device)[:, None]
        self._places = rows * (width + 2 * reach) + columns
        self.has_source, self.colours = self.planes(self.known), self.stack(self.coarse)

    @cached_property
    def detail(self) -> Tensor:
        """What a blur of one cell takes from the known pixels."""
        smooth = weighted_blur(self.coarse, self.known + 0.02, sigma=1.0)
        return ((self.fill - from_cells(smooth)) * (1 - self.mask)).contiguous()

    @cached_property
    def contrast(self) -> Tensor:
        """The mean size of that detail in each cell, continued into the hole."""
        return pyramid_fill(to_cells(self.detail.abs().mean(1, keepdim=True)), 1 - self.known)

    def stack(self, cells: Tensor) -> Tensor:
        """From `(B, C, h, w)` to `(B, C, offsets, h, w)`, with 0 beyond the frame."""
        padded = F.pad(cells, (self.offsets.reach,) * 4).flatten(2)
        found = padded.gather(2, self._places.flatten().expand(*cells.shape[:2], -1))
        return found.unflatten(2, self._places.shape).permute(0, 1, 4, 2, 3)

    def planes(self, cells: Tensor) -> Tensor:
        """From `(B, 1, h, w)` to `(B, offsets, h, w)`."""
        return self.stack(cells)[:, 0]

    def shifted(self, pixels: Tensor) -> Iterator[Tensor]:
        """The same for pixels, one offset at a time."""
        (height, width), reach = pixels.shape[2:], self.offsets.reach
        padded = F.pad(pixels, (CELL * reach,) * 4)
        for down, right in self.offsets.steps:
            if torch.compiler.is_exporting():  # With free sizes, a crop traces many times faster.
                yield F.pad(padded, [CELL * (s - reach) for s in (-right, right, -down, down)])
            else:
                top, left = CELL * (reach + down), CELL * (reach + right)
                yield padded[..., top : top + height, left : left + width]


def to_cells(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, CELL)


def from_cells(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=CELL, mode="bilinear")
