"""Push-pull interpolation (Gortler et al., 1996): a smooth fill with nothing to learn."""

import torch
import torch.nn.functional as F
from torch import Tensor


def pyramid_fill(image: Tensor, mask: Tensor) -> Tensor:
    """Fill the hole of a blanked image from ever coarser averages of its known pixels."""
    return (_as_one_operator if torch.compiler.is_exporting() else _push_pull)(image, mask)


def _push_pull(image: Tensor, mask: Tensor) -> Tensor:
    # A level holds its colours multiplied by a confidence, and that confidence as a last channel.
    levels = [torch.cat([image, 1 - mask], dim=1)]
    for _ in range((max(image.shape[2:]) - 1).bit_length()):
        total = 4 * F.avg_pool2d(F.pad(levels[-1], (0, 1, 0, 1)), 2)
        # Capping the confidence at 1 lets the pixels next to the hole outweigh those far from it.
        levels.append(total / total[:, -1:].clamp_min(1))
    fill = torch.full_like(levels[-1][:, :-1], 0.5)
    for level in reversed(levels):
        coarse = F.interpolate(fill, size=level.shape[2:], mode="bilinear")
        fill = level[:, :-1] + (1 - level[:, -1:]) * coarse
    return fill


_as_one_operator = torch.library.custom_op("inpaint_zoo::pyramid_fill", _push_pull, mutates_args=())
_as_one_operator.register_fake(lambda image, mask: image.new_empty(image.shape))
PYRAMID_OPERATOR = torch.ops.inpaint_zoo.pyramid_fill.default
