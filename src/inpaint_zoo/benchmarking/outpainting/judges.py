"""The discriminators that runs have kept, which rate a fill's realism."""

import os
from pathlib import Path
from typing import Any

import torch

from inpaint_zoo.discriminators import Discriminator
from inpaint_zoo.parts import build
from inpaint_zoo.training.resuming import RunRecord
from inpaint_zoo.weights.checkpoint import CHECKPOINT, network_tensors, read_checkpoint
from inpaint_zoo.weights.saved import load_strictly


def has_checkpoint(weights: Any) -> bool:
    return isinstance(weights, str | os.PathLike) and Path(weights, CHECKPOINT).is_file()


def discriminator_of(weights: Any, device: torch.device) -> Discriminator | None:
    if not has_checkpoint(weights):
        return None
    file = Path(weights, CHECKPOINT)
    if not (tensors := network_tensors(read_checkpoint(file), "discriminator")):
        return None
    recipe = RunRecord.read(Path(weights)).recipe
    discriminator = build(recipe["discriminator"], "discriminator", recipe["size"])
    load_strictly(discriminator, tensors, file)
    return discriminator.to(device).eval().requires_grad_(False)
