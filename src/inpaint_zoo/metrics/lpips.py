"""Learned perceptual image patch similarity (Zhang et al., 2018)."""

from typing import ClassVar

import torch
from torch import Tensor

from inpaint_zoo.metrics.paired import PairedMetric
from inpaint_zoo.pretrained.lpips import VGG_REPOSITORY, TrunkName, lpips_network
from inpaint_zoo.pretrained.revisions import get_revision


class LPIPS(PairedMetric):
    """The lpips package's network, split in two so that a photo's features are extracted once."""

    trunk: ClassVar[TrunkName]
    higher_is_better = False

    def __init__(self) -> None:
        super().__init__()
        self.network = lpips_network(self.trunk)

    def features(self, images: Tensor) -> list[Tensor]:
        scaled = self.network.scaling_layer(2 * images - 1)
        maps = self.network.net(scaled.contiguous(memory_format=torch.channels_last))
        return [x.div_(torch.linalg.vector_norm(x, dim=1, keepdim=True) + 1e-10) for x in maps]

    def compare(self, fills: list[Tensor], photos: list[Tensor], mask: Tensor | None) -> Tensor:
        # The heads are linear, so averaging over space first leaves them one pixel to read.
        errors = [
            fill.sub_(photo).square_().mean((2, 3), keepdim=True)
            for fill, photo in zip(fills, photos, strict=True)
        ]
        heads = self.network.lins
        return torch.stack([head(error) for head, error in zip(heads, errors, strict=True)]).sum(0)


class LPIPSVGG(LPIPS):
    definition = "LPIPS v0.1 on VGG-16, as in LaMa's paper"
    trunk = "vgg"
    min_side = 16

    @classmethod
    def get_cache_key(cls) -> tuple[object, ...]:
        return (cls.version, get_revision(VGG_REPOSITORY))


class LPIPSAlex(LPIPS):
    definition = "LPIPS v0.1 on AlexNet, as in MAT's paper; not comparable with VGG's"
    trunk = "alex"
    min_side = 31
