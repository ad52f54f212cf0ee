"""Layers with StyleGAN's equalised learning rate: unit-variance weights, scaled when used."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inpaint_zoo.layers.bands import in_bands
from inpaint_zoo.layers.winograd import conv2d

SLOPE = 0.2
# A leaky ReLU is followed by a gain of sqrt(2). As lrelu(a x) = a lrelu(x), that gain is applied
# to the weights, which are much smaller than the activations.
ACTIVATION_GAIN = math.sqrt(2)


def activate_(x: Tensor) -> Tensor:
    return F.leaky_relu_(x, SLOPE)


class Equalized(nn.Module):
    """A weight and a bias that are multiplied by constant gains on their way into the layer."""

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        bias: float | None = 0.0,
        activate: bool = False,
        gain: float = 1.0,
        rate: float = 1.0,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape) / rate)
        self.bias = None if bias is None else nn.Parameter(torch.full(shape[:1], bias))
        self.activate = activate
        self.bias_gain = gain * rate * (ACTIVATION_GAIN if activate else 1)
        self.weight_gain = self.bias_gain / math.sqrt(math.prod(shape[1:]))

    def scaled(self) -> tuple[Tensor, Tensor | None]:
        weight = self.weight if self.weight_gain == 1 else self.weight * self.weight_gain
        return weight, None if self.bias is None else self.bias * self.bias_gain

    def fold_constants(self) -> None:
        self.weight.mul_(self.weight_gain)
        self.weight_gain = 1.0


class Dense(Equalized):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: float = 0.0,
        activate: bool = False,
        rate: float = 1.0,
    ) -> None:
        super().__init__((outputs, inputs), bias=bias, activate=activate, rate=rate)

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        # A batch of codes is smaller than the weight, so here the gain goes on the input.
        y = F.linear(x * self.weight_gain, self.weight, self.bias * self.bias_gain)
        return activate_(y) if self.activate else y


class Conv(Equalized):
    """A convolution that keeps the size. With stride 2 it is unpadded, as it follows a `Blur`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        *,
        stride: int = 1,
        bias: float | None = 0.0,
        activate: bool = False,
        gain: float = 1.0,
        rate: float = 1.0,
    ) -> None:
        shape = (outputs, inputs, kernel, kernel)
        super().__init__(shape, bias=bias, activate=activate, gain=gain, rate=rate)
        self.stride = stride
        self.padding = kernel // 2 if stride == 1 else 0

    def forward(self, x: Tensor) -> Tensor:
        outputs, inputs, side, _ = self.weight.shape
        if side == 1 and self.stride == 1 and outputs > inputs:
            return in_bands(self._convolved, x, halo=0, growth=outputs / inputs)
        return self._convolved(x)

    def _convolved(self, x: Tensor) -> Tensor:
        y = conv2d(x, *self.scaled(), self.stride, self.padding)
        return activate_(y) if self.activate else y
