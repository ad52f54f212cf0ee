"""The pair that the outpainting paper proposes as future work (Iizuka et al., 2017)."""

from itertools import pairwise

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from inpaint_zoo.discriminators.base import Discriminator, judge
from inpaint_zoo.discriminators.context_encoder import ContextEncoderDiscriminator
from inpaint_zoo.judgement import Judgement


class GlobalLocalDiscriminator(Discriminator):
    """Adds one logit for the whole frame to a logit for each patch.

    Iizuka's local network sees one crop round a compact hole. A border has no such crop, so here
    it is the paper's own discriminator, which slides over the frame. Their linear layer on both
    networks' features is this sum.
    """

    sizes = ContextEncoderDiscriminator.sizes

    def __init__(self, width: PositiveInt = 64) -> None:
        super().__init__()
        self.local = ContextEncoderDiscriminator(width)
        widths = [4, width, 2 * width, 4 * width, 8 * width, 8 * width]
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 5, 2, 2), nn.LeakyReLU(0.2))
            for inputs, outputs in pairwise(widths)
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Conv2d(widths[-1], 1, 4))

    def forward(self, image: Tensor, mask: Tensor) -> Judgement:
        patches = self.local(image, mask)
        frame = judge(torch.cat([2 * image - 1, mask], dim=1), self.stages, self.head)
        return Judgement(patches.logits + frame.logits, patches.features + frame.features)
