"""Refusal of a CPU training step whose activations exceed the memory limit.

A GPU raises an error when it runs out of memory. On a CPU, the kernel kills the process instead.
"""

import copy
import math
from weakref import WeakSet

import torch
from torch import Tensor

from inpaint_zoo.generators import Generator
from inpaint_zoo.memory import require_memory
from inpaint_zoo.models import InpaintingGAN
from inpaint_zoo.pretrained.backbone_user import BackboneUser
from inpaint_zoo.randomness import Noise

# The measurement costs a forward pass on three images, so a small micro-batch skips it.
MIN_IMAGE_COUNT = 4
MIN_PIXEL_COUNT = 2**19


def check_activation_memory(
    model: InpaintingGAN, device_batch_size: int, size: int, dtype: torch.dtype
) -> None:
    """Count the generator alone, as a lower bound, so that a step that fits is never refused."""
    image_count = math.ceil(device_batch_size / model.accumulate)
    is_small = image_count < MIN_IMAGE_COUNT or image_count * size**2 < MIN_PIXEL_COUNT
    if is_small or model.checkpoint_activations:
        return
    with torch.random.fork_rng(devices=[]):
        generator = copy.deepcopy(model.generator).eval()
        for module in generator.modules():
            if isinstance(module, BackboneUser):
                module.load_backbone(torch.device("cpu"))
        # The difference excludes the weights, which are saved once for any batch size.
        first, second = (_measure_saved_bytes(generator, count, size) for count in (1, 2))
    require_memory(
        image_count * (second - first) * dtype.itemsize // torch.float32.itemsize,
        f"A training step on {image_count:,} images of {size} px",
        "Lower --batch-size or --size, or raise --accumulate.",
    )


def _measure_saved_bytes(generator: Generator, image_count: int, size: int) -> int:
    """Return the size of the tensors that autograd saves in float32, without retaining them."""
    byte_count = 0
    counted_storages: WeakSet[torch.UntypedStorage] = WeakSet()

    def count_storage(tensor: Tensor) -> None:
        nonlocal byte_count
        if (storage := tensor.untyped_storage()) not in counted_storages:
            counted_storages.add(storage)
            byte_count += storage.nbytes()

    image, mask = torch.zeros(image_count, 3, size, size), torch.zeros(image_count, 1, size, size)
    mask[..., : size // 2] = 1
    with torch.autograd.graph.saved_tensors_hooks(count_storage, lambda packed: packed):
        generator(image, mask, Noise(image))
    return byte_count
