"""Gaussian averages of small maps."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def gaussian(x: Tensor, sigma: float) -> Tensor:
    """A Gaussian that sees zeros beyond the frame."""
    radius, channels = int(2.5 * sigma), x.shape[1]
    taps = [math.exp(-((place / sigma) ** 2) / 2) for place in range(-radius, radius + 1)]
    kernel = x.new_tensor([tap / sum(taps) for tap in taps]).expand(channels, 1, 1, -1)
    x = x.contiguous(memory_format=torch.channels_last)
    across = F.conv2d(x, kernel, padding=(0, radius), groups=channels)
    return F.conv2d(across, kernel.transpose(2, 3), padding=(radius, 0), groups=channels)


def weighted_blur(x: Tensor, weight: Tensor, sigma: float) -> Tensor:
    return gaussian(x * weight, sigma) / gaussian(weight, sigma)


def rim_error(error: Tensor, both_known: Tensor, poor: float) -> Tensor:
    """The mean error nearby, where it can be measured. Far from there it tends to `poor`."""
    return (gaussian(error * both_known, 3.0) + 0.01 * poor) / (gaussian(both_known, 3.0) + 0.01)
