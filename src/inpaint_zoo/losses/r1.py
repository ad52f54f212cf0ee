"""Gradient penalties on real photos."""

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from inpaint_zoo.judgement import Judge
from inpaint_zoo.layers.twice_differentiable import ForGradientPenalty
from inpaint_zoo.losses.base import Regularizer, Step


class R1(Regularizer):
    """E[|grad D(x)|^2] / 2 (Mescheder et al., 2018). The weight is gamma.

    The gradient is of the summed logits, with respect to RGB in [0, 1].
    """

    def forward(self, step: Step, discriminator: Judge) -> Tensor:
        real = step.seen_real.detach().requires_grad_()
        # The fused attention kernels have no second derivative.
        with ForGradientPenalty(), sdpa_kernel(SDPBackend.MATH):
            logits = discriminator(real, step.seen_mask).logits
        (gradient,) = torch.autograd.grad(logits.sum(), real, create_graph=True)
        return self.penalized(gradient, step.seen_mask).square().sum((1, 2, 3)).mean() / 2

    def penalized(self, gradient: Tensor, mask: Tensor) -> Tensor:
        return gradient


class MaskedR1(R1):
    """CM-GAN's equation 5: E[|m grad D(x)|^2] / 2, which leaves the known pixels out."""

    def penalized(self, gradient: Tensor, mask: Tensor) -> Tensor:
        return mask * gradient
