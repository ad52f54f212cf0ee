"""The work on one batch of test photos. Nothing in it is done unless the store lacks its result."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from inpaint_zoo import __version__
from inpaint_zoo.benchmarking.entries import Entry, mask_of, photos_of
from inpaint_zoo.benchmarking.store import Store
from inpaint_zoo.data.cases import Case
from inpaint_zoo.fingerprints import digest
from inpaint_zoo.hardware import device_name
from inpaint_zoo.metrics import Embedder, PairedMetric

# What reads an image: a per-photo metric, or a feature network.
Readers = Mapping[str, PairedMetric | Embedder]


class Batch:
    """Photos of one size, and what each reader makes of them, which all entries share."""

    def __init__(
        self, cases: Sequence[Case], readers: Readers, store: Store, device: torch.device
    ) -> None:
        self.cases, self.readers, self.store, self.device = cases, readers, store, device
        self.photos = photos_of(cases).to(device)
        self.keys = [digest(device.type, case.pixels) for case in cases]
        self._embedded: dict[str, Any] = {}

    def features(self, name: str) -> np.ndarray:
        keys, reader = [(key, name) for key in self.keys], self.readers[name]
        return self.store.rows(
            keys, reader.get_cache_key(), lambda: reader(self.photos).cpu().numpy()
        )

    def score(self, name: str, fills: Tensor, kind: str) -> Tensor:
        reader = self.readers[name]
        if isinstance(reader, Embedder):
            return reader(fills)
        if name not in self._embedded:
            self._embedded[name] = reader.embed(self.photos)
        return reader.score(fills, self._embedded[name], mask_of(self.cases, kind).to(self.device))


class Attempt:
    """One entry's fills for a batch and a mask kind."""

    def __init__(self, entry: Entry, batch: Batch, kind: str) -> None:
        self.entry, self.batch, self.kind = entry, batch, kind
        self.keys = [
            (digest(key, case.holes[kind], case.seeds[kind]), entry.identity(case, kind))
            for key, case in zip(batch.keys, batch.cases, strict=True)
        ]

    def read(self, name: str) -> np.ndarray:
        """Return a row for each fill: its score, or its features."""
        return self.batch.store.rows(
            [(*key, name) for key in self.keys],
            self.batch.readers[name].get_cache_key(),
            lambda: self.batch.score(name, self._timed_fills[0], self.kind).cpu().numpy(),
        )

    def seconds(self) -> np.ndarray:
        """Return the time of each fill. A time from other hardware or releases is not reused."""
        count, hardware = len(self.keys), device_name(self.batch.device)
        return self.batch.store.rows(
            [(*key, hardware) for key in self.keys],
            __version__,
            lambda: np.full(count, self._timed_fills[1] / count),
        )

    @cached_property
    def _timed_fills(self) -> tuple[Tensor, float]:
        started = time.perf_counter()
        fills = self.entry.fill(self.batch.cases, self.kind)
        seconds = time.perf_counter() - started
        return fills.to(self.batch.device), seconds
