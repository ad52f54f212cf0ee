"""Two small networks that steer cloning: which copies to take, and how much of them."""

import torch
from torch import Tensor, nn

from inpaint_zoo.layers.equalized import Conv, Dense
from inpaint_zoo.layers.gaussian import gaussian
from inpaint_zoo.layers.offsets import Sources, from_cells

WIDTH = 16
# Half an 8-bit level, which keeps the logarithm of a flat sky finite.
LEAST_CONTRAST = 0.002


class Steering(nn.Module):
    """Untrained, it changes nothing. Its inputs are scaled to about one.

    Args:
        costs: how many kinds of cost a copy has.
        rate: how many times as fast as an equalised layer it learns.
    """

    def __init__(self, costs: int, rate: float) -> None:
        super().__init__()
        choice, gain = Dense(WIDTH, 2, rate=rate), Conv(WIDTH, 3, 3, rate=rate)
        for last in (choice, gain):
            nn.init.zeros_(last.weight)
        self.of_copy = nn.Sequential(Dense(costs + 4, WIDTH, activate=True, rate=rate), choice)
        self.of_cell = nn.Sequential(
            Conv(costs + 10, WIDTH, 3, activate=True, rate=rate),
            Conv(WIDTH, WIDTH, 3, activate=True, rate=rate),
            gain,
        )

    def logits(self, costs: Tensor, sources: Sources) -> tuple[Tensor, ...]:
        """From `(B, offsets, h, w, kinds)` costs to logits for structure and for detail."""
        here = _surroundings(sources)
        planes = [*here, sources.planes(here[-1])]
        facts = torch.stack([plane.expand(costs.shape[:-1]) for plane in planes], -1)
        return (2 * self.of_copy(torch.cat([costs, facts], -1))).unbind(-1)

    def gains(
        self, costs: Tensor, attention: Tensor, structure: Tensor, sources: Sources
    ) -> tuple[Tensor, ...]:
        """Return `(B, 1, H, W)` factors in (0, 2) for the structure, the detail and the seam."""
        facts = [
            (attention[..., None] * costs).sum(1).permute(0, 3, 1, 2),
            *_surroundings(sources),
            attention.sum(1, keepdim=True),
            torch.linalg.vector_norm(attention, dim=1, keepdim=True),
            3 * (sources.coarse - 0.5),
            10 * structure.mean(1, keepdim=True),
            10 * structure.abs().mean(1, keepdim=True),
        ]
        gains = 2 * self.of_cell(torch.cat(facts, 1).detach()).sigmoid()
        return from_cells(gains).contiguous().split(1, dim=1)


def _surroundings(sources: Sources) -> list[Tensor]:
    """How much is known close by and further out, and the contrast there."""
    contrast = 2 + (sources.contrast + LEAST_CONTRAST).log() / 2
    return [gaussian(sources.known, 1.0), gaussian(sources.known, 3.0), contrast]
