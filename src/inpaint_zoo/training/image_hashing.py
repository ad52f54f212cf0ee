"""Hashing a run's training images while it trains."""

import itertools
import time
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer
from tqdm.auto import tqdm

from inpaint_zoo.data.originals import Signature
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.stream import StreamOrder
from inpaint_zoo.weights.image_record import truncate_digests

THREAD_COUNT = 8
UNSAMPLED_TIMEOUT_SECONDS = 30.0


def compute_image_digests(files: Iterable[Path | Signature]) -> np.ndarray:
    """Return digests for an `ImageRecord`. Unreadable files, which training skips, have none."""

    def iterate_digests() -> Iterator[str]:
        for file in files:
            with suppress(OSError):
                yield Signature.of(file).sha256

    return truncate_digests(iterate_digests())


class ImageHasher(Callback):
    """Hashes each image in a background thread, after the first step that samples it.

    The cost therefore grows with the number of steps, not with the size of the data set. One
    process covers all ranks, because the sample order is a function of `seed`.
    """

    def __init__(self, images: PhotoSet, batch_size: int, seed: int) -> None:
        self.images, self.batch_size, self.seed = images, batch_size, seed
        self._is_submitted = np.zeros(len(images), bool)
        self._executor = ThreadPoolExecutor(THREAD_COUNT)
        self._futures: deque[Future[np.ndarray]] = deque()
        self._digests = array("q")

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._sampled_indices = self._iterate_sampled_indices(trainer.global_step)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        batch_indices = set(itertools.islice(self._sampled_indices, self.batch_size))
        if indices := [index for index in batch_indices if not self._is_submitted[index]]:
            self._is_submitted[indices] = True
            files = [self.images.original(index) for index in indices]
            self._futures.append(self._executor.submit(compute_image_digests, files))
        while self._futures and self._futures[0].done():
            self._digests.extend(self._futures.popleft().result())

    def hash_unsampled_images(self, is_cancelled: Callable[[], bool]) -> None:
        """Hash the rest of the data set, for at most `UNSAMPLED_TIMEOUT_SECONDS`."""
        deadline = time.monotonic() + UNSAMPLED_TIMEOUT_SECONDS
        indices = np.flatnonzero(~self._is_submitted)
        for index in tqdm(indices, "Hashing", unit="file", delay=5, leave=False):
            if time.monotonic() >= deadline or is_cancelled():
                break
            self._is_submitted[index] = True
            self._digests.extend(compute_image_digests([self.images.original(int(index))]))

    def collect_digests(self) -> np.ndarray:
        """Wait for the threads, and return the digests computed since the previous call."""
        while self._futures:
            self._digests.extend(self._futures.popleft().result())
        digests, self._digests = np.array(self._digests, np.int64), array("q")
        return digests

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _iterate_sampled_indices(self, first_batch: int) -> Iterator[int]:
        """Yield the image index of every sample of every rank, from `first_batch` on."""
        sampler = StreamOrder(self.images, self.batch_size, self.seed, lambda: first_batch)
        while True:
            yield from (index for _, index in sampler)
            first_batch += len(sampler) // self.batch_size
