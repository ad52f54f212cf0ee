"""Projected GANs Converge Faster (Sauer et al., 2021)."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from inpaint_zoo.discriminators.base import Discriminator
from inpaint_zoo.judgement import Judgement
from inpaint_zoo.pretrained.backbone_user import BackboneUser
from inpaint_zoo.pretrained.trunks import Trunk, create_timm_features

STAGE_COUNT = 4
LOGIT_STRIDE = 16
DOWNLOAD_HINT = "Or name cached models: --set discriminator.backbones=[NAME]."


class ProjectedDiscriminator(Discriminator):
    """Small patch discriminators on fixed random projections of frozen backbones' features.

    It does not see the mask. The heads' logit maps are interleaved column by column, so that a
    loss treats each head separately, as in the paper, and a logit still lies over its patch.

    Args:
        backbones: timm models, convolutional or ViT. Each gives four evenly spaced stages.
        pretrained: if false, the backbones are random and nothing is downloaded.
        width: the channels of the projections and of the heads.
    """

    def __init__(
        self,
        backbones: Annotated[tuple[str, ...], Field(min_length=1)] = ("resnet18.tv_in1k",),
        pretrained: bool = True,
        width: PositiveInt = 128,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(BackboneBranch(name, pretrained, width) for name in backbones)

    def forward(self, image: Tensor, mask: Tensor) -> Judgement:
        outputs = [output for branch in self.branches for output in branch(image)]
        size = [math.ceil(side / LOGIT_STRIDE) for side in image.shape[2:]]
        logits = [F.interpolate(logit.float(), size, mode="nearest-exact") for logit, _ in outputs]
        return Judgement(torch.stack(logits, -1).flatten(3), [hidden for _, hidden in outputs])


class BackboneBranch(nn.Module, BackboneUser):
    """One backbone, its cross-channel and cross-scale mixing (section 3.1), and its heads."""

    def __init__(self, backbone: str, pretrained: bool, width: int) -> None:
        super().__init__()
        with torch.device("meta"):
            features = create_timm_features(backbone, None).feature_info
        stage_count = len(features.info)
        stages = sorted({(stage_count * k - 1) // STAGE_COUNT for k in range(1, STAGE_COUNT + 1)})
        self.trunk_arguments = (backbone, stages, pretrained)
        self.trunk: Trunk | None = None
        self.channel_mixing = nn.ModuleList(
            RandomProjection(channels, width) for channels in features.channels(stages)
        )
        self.scale_mixing = nn.ModuleList(RandomProjection(width, width) for _ in stages[1:])
        self.heads = nn.ModuleList(
            PatchHead(width, stride) for stride in features.reduction(stages)
        )

    def load_backbone(self, device: torch.device) -> None:
        # Not a submodule: it stays out of checkpoints, and `train()` cannot reach its batch norms.
        trunk = self.trunk or Trunk(*self.trunk_arguments, hint=DOWNLOAD_HINT)
        self.__dict__["trunk"] = trunk.to(device)

    def forward(self, image: Tensor) -> list[tuple[Tensor, Tensor]]:
        if self.trunk is None:
            self.load_backbone(image.device)
        assert self.trunk is not None
        maps = [mix(x) for mix, x in zip(self.channel_mixing, self.trunk(image), strict=True)]
        for index in reversed(range(len(maps) - 1)):
            fine, coarse = maps[index], self.scale_mixing[index](maps[index + 1])
            maps[index] = fine + F.interpolate(coarse, fine.shape[2:], mode="bilinear")
        return [head(x) for head, x in zip(self.heads, maps, strict=True)]


class RandomProjection(nn.Module):
    """A fixed 1x1 convolution, after which each feature vector is scaled to unit RMS.

    The scaling replaces the paper's batch norm, so that no logit depends on another image.
    """

    weight: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        weight = torch.randn(out_channels, in_channels, 1, 1) / math.sqrt(in_channels)
        self.register_buffer("weight", weight)

    def forward(self, x: Tensor) -> Tensor:
        x = F.conv2d(x, self.weight)
        return x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt().to(x.dtype)


class PatchHead(nn.Module):
    """Spectrally normalised convolutions, from a map of `stride` down to `LOGIT_STRIDE`."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        halving_count = max(0, round(math.log2(LOGIT_STRIDE / stride)))
        self.hidden = nn.Sequential()
        for conv_stride in [2] * halving_count or [1]:
            conv = spectral_norm(nn.Conv2d(width, width, 3, conv_stride, 1))
            self.hidden.extend([conv, nn.LeakyReLU(0.2, inplace=True)])
        self.to_logit = nn.Conv2d(width, 1, 3, padding=1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(x)
        return self.to_logit(hidden), hidden
