"""Frozen feature networks, for the perceptual loss and the projected discriminator."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.layers.winograd import keep_transforms
from inpaint_zoo.pretrained.ade20k import ade20k_encoder
from inpaint_zoo.pretrained.timm_models import create_timm_model

ADE20K = "ade20k"


class Trunk(nn.Module):
    """Maps RGB in [0, 1] to a list of `(B, C, h, w)` feature maps.

    `stages` counts as timm's `out_indices` do. The error of a failed download ends with `hint`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str,
        stages: list[int],
        pretrained: bool = True,
        weights: Path | None = None,
        hint: str = "Or give the file: --set losses.perceptual.weights=FILE.",
    ) -> None:
        super().__init__()
        if weights is not None and not weights.is_file():
            raise UserError(f"The trunk's weights file {weights} does not exist. Check the path.")
        # Random weights are the same in every run, and draw nothing from the run's own stream.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            if name == ADE20K:
                self.network = ade20k_encoder(stages, pretrained, weights)
            else:
                self.network = create_timm_features(name, stages, pretrained, weights, hint)
        settings = getattr(self.network, "pretrained_cfg", {})
        for key, default in (("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD)):
            self.register_buffer(key, torch.tensor(settings.get(key, default))[:, None, None])
        self.input_size = settings["input_size"][1:] if settings.get("fixed_input_size") else None
        keep_transforms(self.eval().requires_grad_(False).to(memory_format=torch.channels_last))

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.input_size:  # The position embedding of a ViT has one size.
            images = F.interpolate(images, self.input_size, mode="bilinear")
        normalized = (images - self.mean) / self.std
        maps = self.network(normalized.contiguous(memory_format=torch.channels_last))
        is_nhwc = getattr(self.network, "output_fmt", None) == "NHWC"  # As in Swin transformers.
        return [x.permute(0, 3, 1, 2) for x in maps] if is_nhwc else maps


def create_timm_features(
    name: str,
    stages: list[int] | None,
    pretrained: bool = False,
    weights: Path | None = None,
    hint: str = "",
    **arguments: Any,
) -> Any:
    """Return a timm feature extractor. With `stages=None` it has timm's default stages."""
    if stages is not None:
        arguments["out_indices"] = stages
    try:
        return create_timm_model(name, pretrained, weights, hint, features_only=True, **arguments)
    except (RuntimeError, IndexError, AssertionError) as error:
        with_stages = "" if stages is None else f" with the stages {stages}"
        raise UserError(
            f"timm cannot build the trunk '{name}'{with_stages} ({error}). "
            "Name a timm model such as resnet18.a1_in1k, and stages that it has."
        ) from error
