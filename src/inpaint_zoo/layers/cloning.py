"""A fill that is cloned from the photo itself.

Each offset proposes a shifted copy of the photo, plus the smooth membrane that makes it meet the
rim, as in Poisson cloning (Perez et al., 2003). Attention mixes the proposals on a coarse grid,
and fine detail is then borrowed to match.
"""

import torch
from torch import Tensor, nn

from inpaint_zoo.layers.borrowing import PREFERENCE_RATE, STEPS, BorrowedDetail, priced
from inpaint_zoo.layers.gaussian import gaussian, rim_error, weighted_blur
from inpaint_zoo.layers.offsets import Offsets, Sources, from_cells, to_cells
from inpaint_zoo.layers.pyramid import pyramid_fill
from inpaint_zoo.layers.steering import Steering

NEAR_STEPS = [*STEPS, (1, 1), (1, -1), (1, 3), (1, -3), (2, 1), (2, -1), (5, 0), (0, 10)]
FAR_STEPS = [(0, 19), (0, 28), (18, 0), (27, 0), (13, 15), (13, -15), (20, 22), (20, -22)]
OFFSETS, LONG_RANGE_OFFSETS = Offsets(NEAR_STEPS), Offsets([*NEAR_STEPS, *FAR_STEPS])
# The weights start from these. The prices are those of the costs that `_proposals` lists.
PRICES = (25.0, 20.0, 3.5, 4.0, 2.0)
SHARES = {"structure": 0.8, "seam": 0.6, "same_choice": 0.2, "correlation": 3.0}
LOGIT_OF_NO_CLONE = -5.5


class Cloning(nn.Module):
    """Improves a smooth fill.

    Args:
        rate: multiplies its weights, which have further to go than a network's.
        steered: adds small networks, which learn what fixed prices and shares cannot express.
        long_range: extends the largest offset from 52 px to 112 px.
    """

    def __init__(self, rate: float, steered: bool = False, long_range: bool = False) -> None:
        super().__init__()
        offsets = LONG_RANGE_OFFSETS if long_range else OFFSETS
        self.rate = rate
        self.preference = nn.Parameter(torch.zeros(len(offsets) + 1, 1, 1))
        self.log_prices = nn.Parameter(torch.zeros(len(PRICES)))
        self.log_shares = nn.ParameterDict({name: torch.zeros(()) for name in SHARES})
        self.detail = BorrowedDetail(rate, offsets)
        self.steering = Steering(len(PRICES), PREFERENCE_RATE * rate) if steered else None

    def forward(self, fill: Tensor, mask: Tensor) -> Tensor:
        with torch.autocast(fill.device.type, enabled=False):
            share = {n: SHARES[n] * (self.rate * log).exp() for n, log in self.log_shares.items()}
            sources = Sources(fill, mask, self.detail.offsets)
            proposals, costs = _proposals(sources)
            prior = -share["correlation"] * costs[..., -1]
            costs = costs * costs.new_tensor(PRICES)
            prices = (self.rate * self.log_prices).exp()
            logits = priced(costs, prices, self.rate * self.preference[1:])
            if self.steering is not None:
                for_structure, for_detail = self.steering.logits(costs, sources)
                logits, prior = logits + for_structure, prior + for_detail
            none = PREFERENCE_RATE * self.rate * self.preference[0] + LOGIT_OF_NO_CLONE
            attention = torch.cat([none.expand_as(logits[:, :1]), logits], 1).softmax(1)[:, 1:]
            mixed = (proposals * attention[:, None]).sum(2)

            if self.steering is not None:
                gains = self.steering.gains(costs, attention, mixed, sources)
                for name, gain in zip(("structure", "detail", "seam"), gains, strict=True):
                    share[name] = share.get(name, 1) * gain
            structure = share["structure"] * from_cells(mixed) * mask
            detail = self.detail(fill + structure, sources, prior + share["same_choice"] * logits)
            added = structure + share.get("detail", 1) * detail
            # The smooth fill already meets the rim, so what is added should vanish there.
            return fill + mask * (added - share["seam"] * pyramid_fill(added * (1 - mask), mask))


@torch.no_grad()
def _proposals(sources: Sources) -> tuple[Tensor, Tensor]:
    """Return `(B, 3, offsets, h, w)` changes to the fill, and `(B, offsets, h, w, 5)` costs."""
    known, has_source = sources.known, sources.has_source
    in_frame, both_known = sources.planes(torch.ones_like(known)), has_source * known
    # A result takes the layout of its first operand, so the maps with offsets come first.
    misfit = -sources.colours + sources.coarse[:, :, None]

    # A source that is itself only filled in counts a little.
    anchor = (has_source + 0.05 * in_frame).clamp_max(1) * known
    anchors = anchor[:, None].expand_as(misfit)
    held = (misfit * anchors).transpose(1, 2).flatten(0, 1)
    membrane = pyramid_fill(held, 1 - anchor.flatten(0, 1)[:, None])
    membrane = membrane.unflatten(0, anchor.shape[:2]).transpose(1, 2)
    # With less than one cell to hold on to, a membrane would be arbitrary.
    is_anchored = anchor.sum((2, 3), keepdim=True) >= 1
    proposals = (-misfit + membrane) * (in_frame * is_anchored)[:, None]
    smooth_misfit = weighted_blur(misfit.flatten(0, 1), anchors.flatten(0, 1) + 1e-4, 1.5)
    rough_misfit = misfit - smooth_misfit.unflatten(0, misfit.shape[:2])
    costs = [
        rim_error(rough_misfit.abs().mean(1), both_known, poor=0.05),
        rim_error(misfit.abs().mean(1), both_known, poor=0.1),
        gaussian(1 - has_source, 0.8),
        gaussian(proposals.abs().mean(1), 1.5),
        -_correlation(sources),
    ]
    return proposals, torch.stack(costs, -1)


def _correlation(sources: Sources) -> Tensor:
    """2 E[a b] / E[a^2 + b^2] nearby, for the fine detail a and its shifted copy b."""
    detail = sources.detail.mean(1, keepdim=True)
    products = torch.cat([to_cells(detail * other) for other in sources.shifted(detail)], 1)
    energy = to_cells(detail * detail)
    both = sources.has_source * energy + sources.planes(energy) * sources.known
    return 2 * gaussian(products, 2.5) / (gaussian(both, 2.5) + 1e-5)
