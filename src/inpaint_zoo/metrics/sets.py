"""Metrics that compare the set of fills with the set of photos, in a network's features."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics.utilities import dim_zero_cat

from inpaint_zoo.errors import UserError
from inpaint_zoo.metrics import statistics
from inpaint_zoo.metrics.base import InpaintingMetric, full_precision
from inpaint_zoo.photos import quantize
from inpaint_zoo.pretrained.embedders import EMBEDDERS
from inpaint_zoo.pretrained.revisions import get_revision

# Increment a network's version when the same image gets other features.
FEATURE_VERSIONS = {"inception": 1, "dinov2": 1}


class Embedder(nn.Module):
    """Maps images to `(B, d)` features, by the named network."""

    def __init__(self, network: str) -> None:
        super().__init__()
        self.name = network
        self.network = EMBEDDERS[network]()
        self.eval().requires_grad_(False)

    def get_cache_key(self) -> tuple[object, ...]:
        """Return what determines the features besides the image and the network's name."""
        repository = getattr(self.network, "repository", None)
        return (FEATURE_VERSIONS[self.name], repository and get_revision(repository))

    def forward(self, images: Tensor) -> Tensor:
        with full_precision(images.device):
            return self.network(quantize(images))


class SetMetric(InpaintingMetric):
    """Keeps the features of all that it sees.

    Attributes:
        network: whose features it reads.
        statistic: gives the per-photo values of this metric, and perhaps of a sibling.
        column: this metric's, among those.
        default_from: the number of test photos from which a benchmark gives it unasked.

    Args:
        embedder: any module from images to `(B, d)` features, in place of `network`.
    """

    network: ClassVar[str]
    statistic: ClassVar[Callable[[np.ndarray, np.ndarray], np.ndarray]]
    column: ClassVar[int] = 0
    default_from: ClassVar[int | None] = None
    fill_features: list[Tensor]
    photo_features: list[Tensor]

    def __init__(self, embedder: nn.Module | None = None) -> None:
        super().__init__()
        self.embedder = Embedder(self.network) if embedder is None else embedder
        self.add_state("fill_features", [], dist_reduce_fx="cat")
        self.add_state("photo_features", [], dist_reduce_fx="cat")

    def update(self, fills: Tensor, photos: Tensor, mask: Tensor | None = None) -> None:
        self.fill_features.append(self.embedder(fills))
        self.photo_features.append(self.embedder(photos))

    def compute(self) -> Tensor:
        fake, real = (
            dim_zero_cat(x).cpu().numpy() for x in (self.fill_features, self.photo_features)
        )
        return torch.tensor(self.analyse(fake, real)[:, self.column].mean())

    @classmethod
    def analyse(cls, fake: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Return the statistic's columns of per-photo values."""
        if len(real) < 2:
            raise UserError(f"{cls.__name__} compares sets. Give it at least two photos.")
        return cls.statistic(fake, real).reshape(len(real), -1)


class FID(SetMetric):
    definition = "Fréchet distance in the features of pytorch-fid's Inception"
    network, statistic, default_from = "inception", statistics.frechet, 2048
    higher_is_better = False


class KID(SetMetric):
    definition = "unbiased cubic kernel distance in those Inception features, not scaled by 1,000"
    network, statistic, default_from = "inception", statistics.kernel, 2048
    higher_is_better = False


class UIDS(SetMetric):
    definition = "training error of a linear SVM on the Inception features of fills and photos"
    network, statistic, default_from = "inception", statistics.separability, 10_000
    higher_is_better = True
    is_share = True


class PIDS(UIDS):
    definition = "share of fills that a linear SVM on Inception features rates above their photo"
    column = 1


class FrechetDinoV2(SetMetric):
    definition = "Fréchet distance in the features of DINOv2-small"
    network, statistic = "dinov2", statistics.frechet
    higher_is_better = False


class KernelDinoV2(SetMetric):
    definition = "unbiased cubic kernel distance in the features of DINOv2-small"
    network, statistic = "dinov2", statistics.kernel
    higher_is_better = False


class CrossValidatedUIDS(SetMetric):
    definition = "U-IDS on DINOv2-small's features, over 5 held-out folds; 0.5 is a perfect fill"
    network, statistic = "dinov2", statistics.held_out_separability
    higher_is_better = True
    is_share = True


class CrossValidatedPIDS(CrossValidatedUIDS):
    definition = "P-IDS on DINOv2-small's features, over 5 held-out folds; 0.5 is a perfect fill"
    column = 1
