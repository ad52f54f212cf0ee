"""Distances in the features of a frozen network."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.losses.base import Loss, Output, Step, Weight
from inpaint_zoo.pretrained.trunks import ADE20K, Trunk


class PerceptualLoss(Loss):
    """The sum, over the stages of a trunk, of the distance between fill and photo.

    Args:
        trunk: `ade20k`, LaMa's segmentation ResNet-50, or the name of any timm model.
        stages: timm's `out_indices`. In a ResNet, 0 is the stem.
        pretrained: if false, the trunk is random and nothing is downloaded.
        weights: a file to read the trunk from, instead of downloading it.
        output: whether the raw output or the composite is compared.
        distance: `cosine` normalises each feature vector first, so that all stages weigh the same.
        jitter: both images are shifted by up to this many pixels. A strided trunk favours some
            positions over others, and without the shift a generator learns that grid.
    """

    def __init__(
        self,
        weight: Weight = 1.0,
        trunk: str = ADE20K,
        stages: tuple[int, ...] = (1, 2, 3, 4),
        pretrained: bool = True,
        weights: Path | None = None,
        output: Output = "raw",
        distance: Literal["mse", "cosine"] = "mse",
        jitter: NonNegativeInt = 0,
    ) -> None:
        super().__init__(weight)
        self.weights = None if weights is None else Path(weights)
        self.trunk_arguments = (trunk, list(stages), pretrained, self.weights)
        self.output, self.jitter = output, jitter
        self.distance = DISTANCES[distance]
        self.trunk: Trunk | None = None

    def prepare(self, device: torch.device) -> None:
        # Not a submodule: it stays out of checkpoints, and `train()` cannot reach its batch norms.
        self.__dict__["trunk"] = (self.trunk or Trunk(*self.trunk_arguments)).to(device)

    def forward(self, step: Step) -> Tensor:
        if self.trunk is None:
            self.prepare(step.real.device)
        assert self.trunk is not None
        fake, real = step.output(self.output), step.real
        if self.jitter >= (side := min(real.shape[2:])):
            raise UserError(f"'jitter' is {self.jitter}. It must be below the size of {side} px.")
        if self.jitter:
            shifts = (step.noise.uniform(2) * (self.jitter + 1)).int().tolist()
            crops = [(-left, left - self.jitter, -top, top - self.jitter) for top, left in shifts]
            fake, real = (torch.stack(list(map(F.pad, x.unbind(), crops))) for x in (fake, real))
        pairs = zip(self.trunk(fake), self.trunk(real), strict=True)
        return torch.stack([self.distance(a.float(), b.float()) for a, b in pairs]).sum()


def _cosine_distance(fake: Tensor, real: Tensor) -> Tensor:
    lengths = (fake * fake).sum(1) * (real * real).sum(1)
    return 1 - ((fake * real).sum(1) * (lengths + 1e-10).rsqrt()).mean()


DISTANCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": F.mse_loss,
    "cosine": _cosine_distance,
}
