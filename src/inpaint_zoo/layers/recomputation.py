"""Activation checkpointing: a block keeps only its input, and runs again in the backward pass."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from inpaint_zoo.randomness import Noise


@contextmanager
def recomputing(network: nn.Module) -> Iterator[None]:
    """Inside this block, checkpoint the members of the network's outermost lists of blocks."""
    blocks = list(_blocks(network))
    for block in blocks:
        block.forward = partial(_checkpointed, block)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward


def _blocks(network: nn.Module) -> Iterator[nn.Module]:
    for child in network.children():
        if isinstance(child, nn.Sequential | nn.ModuleList):
            blocks = [block for block in child if any(True for _ in block.children())]
            is_one_block = not blocks and isinstance(child, nn.Sequential)
            yield from [child] if is_one_block else blocks
        else:
            yield from _blocks(child)


def _checkpointed(block: nn.Module, *arguments: Any, **options: Any) -> Any:
    """The second pass must draw the noise of the first, and leave running statistics alone."""
    rewound = [copy.deepcopy(item) if isinstance(item, Noise) else None for item in arguments]
    passes = 0

    def forward(*inputs: Any) -> Any:
        nonlocal passes
        passes += 1
        if passes == 1:
            return type(block).forward(block, *inputs, **options)
        again = (copy.deepcopy(noise) or item for noise, item in zip(rewound, inputs, strict=True))
        before = [(buffer, buffer.clone()) for buffer in block.buffers()]
        try:
            return type(block).forward(block, *again, **options)
        finally:
            with torch.no_grad():
                for buffer, value in before:
                    buffer.data.copy_(value)

    return checkpoint(forward, *arguments, use_reentrant=False)
