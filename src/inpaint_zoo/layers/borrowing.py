"""Attention over fixed offsets, which copies a photo's own detail into its hole.

This is contextual attention (Yu et al., 2018) on pixels, with a few dozen candidates for each place
where that has one for every patch.
"""

import torch
from torch import Tensor, nn

from inpaint_zoo.layers.gaussian import gaussian, rim_error
from inpaint_zoo.layers.offsets import Offsets, Sources, from_cells, to_cells

# They are unevenly spaced, so that the copies form no lattice.
STEPS = [(0, 1), (0, 2), (0, 3), (0, 5), (0, 8), (0, 13), (1, 0), (2, 0), (3, 0), (7, 0), (12, 0)]
STEPS += [(3, 4), (3, -4), (7, 7), (7, -7)]
# A preference is a logit, which has further to go than the other weights.
PREFERENCE_RATE = 3


def priced(costs: Tensor, prices: Tensor, preference: Tensor) -> Tensor:
    """From `(B, offsets, h, w, kinds)` costs to `(B, offsets, h, w)` logits."""
    return PREFERENCE_RATE * preference - (costs * prices).sum(-1)


class BorrowedDetail(nn.Module):
    """Gives each place the detail of known places that are like it. Untrained, it gives 0.

    Args:
        rate: multiplies its few weights, which have further to go than a network's.
    """

    def __init__(self, rate: float, offsets: Offsets | None = None) -> None:
        super().__init__()
        self.rate, self.offsets = rate, offsets or Offsets(STEPS)
        self.preference = nn.Parameter(torch.zeros(len(self.offsets), 1, 1))
        self.log_prices = nn.Parameter(torch.zeros(4))
        self.trust = nn.Parameter(torch.zeros(5))
        self.strength = nn.Parameter(torch.zeros(()))

    def forward(self, guess: Tensor, sources: Sources, prior: Tensor | float = 0.0) -> Tensor:
        """Return detail for the whole frame.

        Args:
            guess: what the hole should look like.
            prior: logits for each offset and cell.
        """
        weights = self._weights(_costs(to_cells(guess), sources), prior)
        borrowed = torch.zeros_like(sources.detail)
        shares = from_cells(weights).contiguous().split(1, dim=1)
        for share, source in zip(shares, sources.shifted(sources.detail), strict=True):
            borrowed.addcmul_(share, source)
        return borrowed

    def _weights(self, costs: Tensor, prior: Tensor | float) -> Tensor:
        """From `(B, offsets, h, w, 4)` costs to `(B, offsets, h, w)` weights."""
        prices = (self.rate * self.log_prices).exp()
        attention = (prior + priced(costs, prices, self.rate * self.preference)).softmax(1)
        power = attention.square().sum(1, keepdim=True)
        # How much to borrow depends on how good the matches are, and on how many there are.
        paid = (attention[..., None] * costs).sum(1, keepdim=True).detach()
        evidence = torch.cat([paid + 0.1, power[..., None]], -1).log()
        confidence = 2 * (evidence * (self.rate * self.trust)).sum(-1).sigmoid()
        # Inverted detail would be texture too. Unlike `abs`, this has a gradient at 0.
        strength = self.rate * torch.where(self.strength < 0, -self.strength, self.strength)
        # A mean of unrelated details fades by sqrt(power), which this undoes.
        return attention * (strength * confidence * power.rsqrt())


def _costs(guess: Tensor, sources: Sources) -> Tensor:
    """For each offset: unlike colour, unlike contrast, a misfit on the rim, and no source."""
    known, has_source, contrast = sources.known, sources.has_source, sources.contrast
    colour = (sources.colours - guess[:, :, None]).abs().mean(1) * has_source
    texture = (sources.planes(contrast) - contrast).abs() * has_source
    rim = rim_error(colour.detach(), has_source * known, poor=0.1)
    terms = [20 * gaussian(colour, 0.8), 30 * gaussian(texture, 0.8), 30 * rim]
    return torch.stack([*terms, 15 * (1 - has_source)], -1)
