"""Saving large allocations. On a CPU, touching new memory costs more than a pass of arithmetic."""

import math
import threading
import weakref
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

CACHE_LINE = 64
# The C library recycles blocks of this size, and returns much larger ones to the system.
RECYCLED_BYTES = 8 << 20
# So much freed memory is kept for the next call, as CUDA's allocator would keep it.
MOST_KEPT_BYTES = 512 << 20

_scratch = threading.local()
_freed: dict[int, list[np.ndarray]] = defaultdict(list)


def is_watched() -> bool:
    """An exporter or a FLOP counter wants to see each operation as it is written."""
    return torch.compiler.is_compiling() or is_in_torch_dispatch_mode()


def _is_plain_inference() -> bool:
    return not torch.is_grad_enabled() and not is_watched()


def overwritable(x: Tensor) -> Tensor | None:
    """For `out=`: a tensor that is not needed again, unless autograd may need it."""
    return x if _is_plain_inference() else None


def recycled_like(x: Tensor) -> Tensor | None:
    """For `out=`: a new map, if that is cheaper than torch's own."""
    return empty_map(*x.shape, dtype=x.dtype) if is_large(x, 1) else None


def empty_map(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """A channels-last `(B, C, H, W)` map."""
    _, channels, height, width = shape
    strides = (height * width * channels, 1, width * channels, channels)
    # Not a view, because autograd lets no one change a custom function's view in place.
    return _empty(math.prod(shape), dtype).as_strided_(shape, strides)


def scratch(slot: str, *shape: int) -> Tensor:
    """Float32 memory that this thread gets again, with the next call for the same slot."""
    size, slots = math.prod(shape), vars(_scratch)
    if slot not in slots or len(slots[slot]) < size:
        with torch.inference_mode(False):
            slots[slot] = _empty(size, torch.float32)
    return slots[slot][:size].view(shape)


def is_large(x: Tensor, growth: float) -> bool:
    return x.is_cpu and _is_plain_inference() and growth * x[0].nbytes > 2 * RECYCLED_BYTES


def _empty(size: int, dtype: torch.dtype) -> Tensor:
    if (length := size * dtype.itemsize + CACHE_LINE) < RECYCLED_BYTES // 2:
        return torch.empty(size, dtype=dtype)
    try:
        block = _freed[length].pop()
    except IndexError:
        block = np.empty(length, np.uint8)  # NumPy asks for huge pages, and torch does not.
    # The tensor's storage holds this view, so it dies with the last tensor that shares it.
    lease = block[-block.ctypes.data % CACHE_LINE :]
    weakref.finalize(lease, _keep, block)
    return torch.frombuffer(lease, dtype=dtype, count=size)


def _keep(block: np.ndarray) -> None:
    _freed[len(block)].append(block)
    if sum(length * len(blocks) for length, blocks in _freed.copy().items()) > MOST_KEPT_BYTES:
        _freed.clear()
