"""Merge constant scales and normalisation into the weights, once training is over."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils.fusion import fuse_conv_bn_eval

from inpaint_zoo.layers.reflection import ReflectingConv
from inpaint_zoo.layers.small_maps import DoublingConv, HalvingConv

# Exact types: a user's subclass might do anything with its weights.
_LINEAR = (nn.Conv2d, nn.ConvTranspose2d, ReflectingConv, HalvingConv, DoublingConv)


@torch.no_grad()
def fold(network: nn.Module) -> None:
    """Make `network` compute the same with less work. It can no longer be trained or saved.

    A convolution absorbs the batch norm that follows it in a `Sequential`. Any other layer takes
    part by having a `fold_constants` method.
    """
    for module in list(network.eval().modules()):
        if hasattr(module, "fold_constants"):
            module.fold_constants()  # type: ignore[operator]
        if type(module) is nn.Sequential:
            for index, (conv, norm) in enumerate(pairwise(list(module))):
                if type(conv) in _LINEAR and _is_fixed_batch_norm(norm):
                    transposed = isinstance(conv, nn.ConvTranspose2d)
                    module[index] = fuse_conv_bn_eval(conv, norm, transposed)  # type: ignore
                    module[index + 1] = nn.Identity()


def scale_and_shift(norm: _BatchNorm) -> tuple[Tensor, Tensor]:
    """Return `a` and `b` for which `norm(x) = a x + b` in eval mode."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return scale, norm.bias - norm.running_mean * scale


def _is_fixed_batch_norm(module: nn.Module) -> bool:
    return type(module) is nn.BatchNorm2d and module.track_running_stats
