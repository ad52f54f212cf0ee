"""Making a trained generator as fast as it can be."""

from typing import Any

import torch
from torch import nn

from inpaint_zoo.generators import Generator
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.layers.cloning import Cloning
from inpaint_zoo.layers.equalized import Equalized
from inpaint_zoo.layers.folding import fold
from inpaint_zoo.layers.modulation import DemodulatedKernel
from inpaint_zoo.layers.winograd import keep_transforms

_KERNELS = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear, Equalized, DemodulatedKernel)


def on_fast_path(
    generator: Generator, device: torch.device, dtype: torch.dtype, **facts: Any
) -> Inpainter:
    """The generator is changed in place, and can no longer be trained or saved."""
    generator.require_unfolded()
    fold(generator)
    generator.is_folded = True
    generator.requires_grad_(False).to(device).to(memory_format=torch.channels_last)
    # Autocast would otherwise cast every kernel on every call.
    in_float32 = {m for c in generator.modules() if isinstance(c, Cloning) for m in c.modules()}
    for module in generator.modules():
        if isinstance(module, _KERNELS) and module not in in_float32:
            module.weight.data = module.weight.data.to(dtype)
    keep_transforms(generator)
    return Inpainter(generator, generator.sizes, device=device, dtype=dtype, **facts)
