"""Optimiser settings, as a part that a recipe can change."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import nn

from inpaint_zoo.parts import Part
from inpaint_zoo.schedules import Progress, Schedule, current

Beta = Annotated[float, Field(ge=0, lt=1)]


class Adam(Part):
    """Fused Adam at `learning_rate` times `schedule`. `clip` bounds the gradient's norm."""

    def __init__(
        self,
        learning_rate: NonNegativeFloat = 1e-3,
        betas: tuple[Beta, Beta] = (0.9, 0.999),
        schedule: float | Schedule = 1.0,
        clip: PositiveFloat | None = None,
    ) -> None:
        self.learning_rate, self.betas, self.schedule = learning_rate, betas, schedule
        self.clip = clip

    def scaled(self, factor: float) -> "Adam":
        return Adam(factor * self.learning_rate, self.betas, self.schedule, self.clip)

    def create(self, network: nn.Module, main_share: float = 1.0) -> torch.optim.Optimizer:
        """`main_share` is the share of updates that are not a lazy regulariser's.

        StyleGAN2 corrects for those by multiplying the rate by it and raising the betas to it.
        """
        first, second = (beta**main_share for beta in self.betas)
        group = {"params": list(network.parameters()), "main_share": main_share}
        return torch.optim.Adam([group], self.learning_rate, (first, second), fused=True)

    def prepare_step(self, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
        """Set the scheduled rate and clip the gradients."""
        for group in optimizer.param_groups:
            group["lr"] = (
                self.learning_rate * group["main_share"] * current(self.schedule, progress)
            )
            if self.clip:
                nn.utils.clip_grad_norm_(group["params"], self.clip)
