"""What a benchmark scores: anything that gives a fill for a test case."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from inpaint_zoo.benchmarking.wrappers import TrainableWrapper, find_trainable_wrapper
from inpaint_zoo.data.cases import Case
from inpaint_zoo.errors import UserError
from inpaint_zoo.fingerprints import code_digest, digest
from inpaint_zoo.generators import Generator
from inpaint_zoo.hardware import Device, Precision
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.parts import Spec, describe
from inpaint_zoo.photos import to_tensor
from inpaint_zoo.weights import Weights, load, read_generator
from inpaint_zoo.weights.image_record import ImageRecord


class Group(Enum):
    TRAINED = "Trained here, under one budget"
    GIVEN = "Given weights and outside results, each with its own training"
    FLOOR = "Floors, with no training"


def largest_native_size(models: Sequence["ModelEntry"]) -> int:
    """Return 0 if none was trained at a known size."""
    return max((model.inpainter.native_size or 0 for model in models), default=0)


def get_first_seed_entries(entries: Sequence["Entry"]) -> list["Entry"]:
    """Return one entry per name. For a recipe, that is the entry of its first training seed."""
    first_entries: dict[str, Entry] = {}
    for entry in entries:
        first_entries.setdefault(entry.name, entry)
    return list(first_entries.values())


def photos_of(cases: Sequence[Case]) -> Tensor:
    return to_tensor(np.stack([case.pixels for case in cases]))


def mask_of(cases: Sequence[Case], kind: str) -> Tensor:
    return torch.from_numpy(np.stack([case.holes[kind] for case in cases]))[:, None].float()


class Entry(ABC):
    name: str
    group: Group
    # One line on where its fills come from.
    history: str = ""
    # Set for a recipe that the benchmark trained. Its entries share a name, and differ in this.
    train_seed: int | None = None
    wrapper: TrainableWrapper | None = None

    @abstractmethod
    def fill(self, cases: Sequence[Case], kind: str) -> Tensor:
        """Return the composites of cases that have one size."""

    @abstractmethod
    def identity(self, case: Case, kind: str) -> str | None:
        """Return a digest of all that decides the fill besides the case, or None if none can."""


class ModelEntry(Entry):
    """Only weights from a file have an identity. An object in memory is scored anew each time."""

    def __init__(
        self, name: str, group: Group, weights: Weights, device: Device, precision: Precision
    ) -> None:
        self.name, self.group, self.weights = name, group, weights
        self.training: Spec | None = None
        self.image_record = ImageRecord()
        self._identity = None
        generator: Any = getattr(weights, "final_generator", weights)
        if isinstance(weights, str | os.PathLike):
            weights = saved = read_generator(weights)
            generator, self.training = saved.generator, saved.training
            self.image_record = saved.image_record
            tensors = (tensor.numpy() for tensor in saved.generator.state_dict().values())
            self._identity = digest(describe(generator), code_digest(generator.modules()), *tensors)
        # Counted before `load` folds the normalisation away.
        is_network = isinstance(generator, Generator)
        self.parameters = sum(w.numel() for w in generator.parameters()) if is_network else 0
        network = generator.fill if isinstance(generator, Inpainter) else generator
        if isinstance(network, Generator):
            self.wrapper = find_trainable_wrapper(network)
        self.inpainter = load(weights, device, precision)
        if self.training:
            history = (
                "{steps:,} steps, {images:,} images at {size} px, {seconds:,.0f} s; {masks} masks"
            )
            self.history = history.format(size=self.inpainter.native_size, **self.training)

    def fill(self, cases: Sequence[Case], kind: str) -> Tensor:
        seeds = [case.seeds[kind] for case in cases]
        fills = self.inpainter(photos_of(cases), mask_of(cases, kind), seeds)
        if fills.isnan().any():
            raise UserError(
                f"{self.name} returns NaN near {cases[0].name}. Mend it or leave it out."
            )
        return fills

    def identity(self, case: Case, kind: str) -> str | None:
        return self._identity and f"{self._identity} {self.inpainter.dtype}"

    def count_flops(self, case: Case, kind: str) -> float:
        """Convolutions and matrix products for one photo, with a multiply-add as two."""
        with FlopCounterMode(display=False) as counter:
            self.fill([case], kind)
        return counter.get_total_flops()
