"""The games between a generator and a discriminator."""

from abc import abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

from inpaint_zoo.losses.base import Loss, Step


class AdversarialLoss(Loss):
    """A loss for each player. The weight applies to the generator's alone."""

    needs_discriminator = True

    def boundary(self, step: Step) -> Tensor | float:
        """Return the best logit for a discriminator that cannot tell fills from photos."""
        return 0.0

    @abstractmethod
    def discriminator_loss(self, step: Step) -> Tensor: ...


class NonSaturatingLoss(AdversarialLoss):
    """The logistic loss of StyleGAN2, CoModGAN and CM-GAN."""

    def forward(self, step: Step) -> Tensor:
        return F.softplus(-step.on_fake.logits).mean()

    def discriminator_loss(self, step: Step) -> Tensor:
        return F.softplus(-step.on_real.logits).mean() + F.softplus(step.on_fake.logits).mean()


class MaskAwareLoss(NonSaturatingLoss):
    """LaMa's loss: the patches of a fill that lie outside the hole count as real."""

    def boundary(self, step: Step) -> Tensor | float:
        """With a hole of share h, only h / 2 of all patches are labelled fake."""
        if step.on_fake.logits.shape[2:] == (1, 1):
            return 0.0
        return -(step.seen_mask.mean() / 2).logit(1e-4)

    def discriminator_loss(self, step: Step) -> Tensor:
        logits = step.on_fake.logits
        if logits.shape[2:] == (1, 1):  # One logit covers the whole image, and so the hole.
            return super().discriminator_loss(step)
        in_hole = F.interpolate(step.seen_mask, logits.shape[2:], mode="nearest") > 0.5
        on_fake = F.softplus(torch.where(in_hole, logits, -logits))
        return F.softplus(-step.on_real.logits).mean() + on_fake.mean()


class LeastSquaresLoss(AdversarialLoss):
    """Equations 2 and 4 of the outpainting paper."""

    def boundary(self, step: Step) -> Tensor | float:
        return 0.5

    def forward(self, step: Step) -> Tensor:
        return (step.on_fake.logits - 1).square().mean()

    def discriminator_loss(self, step: Step) -> Tensor:
        return (step.on_real.logits - 1).square().mean() + step.on_fake.logits.square().mean()
