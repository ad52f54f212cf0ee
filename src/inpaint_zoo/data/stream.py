"""The training samples: an endless stream, each a function of the seed and its position."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from inpaint_zoo.data.augmentation import Augmenter
from inpaint_zoo.data.photo_set import Photo, PhotoSet
from inpaint_zoo.errors import UserError
from inpaint_zoo.masks import Mixture
from inpaint_zoo.photos import UnreadablePhoto, to_tensor
from inpaint_zoo.randomness import derive_seed

# A position in the stream, and the index of the photo there.
Place = tuple[int, int]
MAX_SUBSTITUTES = 200
MOST_KEPT_BYTES = 256 << 20


def as_sample(pixels: np.ndarray, hole: np.ndarray, seed: int, **more: Any) -> dict[str, Any]:
    mask = torch.from_numpy(hole.astype(np.float32))[None]
    return {"image": to_tensor(pixels), "mask": mask, "seed": seed, **more}


class StreamOrder(DistributedSampler[Place]):
    """One shuffled pass over the photos after another. An epoch is a pass, in whole batches.

    Each process takes its own part of every batch. Its base class only tells Lightning so.
    `first_batch` tells how many batches are done, if a Trainer knows that.
    """

    def __init__(
        self,
        photos: PhotoSet,
        batch_size: int,
        seed: int,
        first_batch: Callable[[], int | None],
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.photos, self.batch_size, self.seed = photos, batch_size, seed
        self.first_batch = first_batch
        share = batch_size // world_size
        self.own = range(rank * share, (rank + 1) * share)
        self.batches = math.ceil(len(photos) / batch_size)
        self._next = 0

    def __len__(self) -> int:
        return self.batches * len(self.own)

    def __iter__(self) -> Iterator[Place]:
        done = self.first_batch()
        first = self._next if done is None else done
        current, order = None, np.empty(0)
        for batch, slot in product(range(first, first + self.batches), self.own):
            position = batch * self.batch_size + slot
            turn, offset = divmod(position, len(self.photos))
            if turn != current:
                rng = np.random.default_rng(derive_seed(self.seed, "order", turn))
                current, order = turn, self.photos.order(rng)
            yield position, int(order[offset])
        self._next = first + self.batches


class TrainingSamples(Dataset[dict[str, Any]]):
    """A sample's `remarks` carry what went wrong from a worker to the main process, a line each."""

    def __init__(
        self, photos: PhotoSet, masks: Mixture, augment: Augmenter, size: int, seed: int
    ) -> None:
        self.photos, self.masks, self.augment = photos, masks, augment
        self.size, self.seed = size, seed
        # Decoding a camera's photo can take longer than training on it.
        self._kept: dict[int, Photo] = {}
        self._room = MOST_KEPT_BYTES if 3 * size**2 * len(photos) < MOST_KEPT_BYTES else 0

    def __getitem__(self, place: Place) -> dict[str, Any]:
        position, index = place

        def rng(purpose: str) -> np.random.Generator:
            return np.random.default_rng(derive_seed(self.seed, purpose, position))

        photo, remarks = self._first_readable(index, rng("substitute"))
        photo = self.augment(photo, rng("augmentation"))
        hole = self.masks((self.size, self.size), rng("mask"), photo.instances)
        seed = derive_seed(self.seed, "noise", position)
        return as_sample(photo.pixels, hole, seed, remarks="\n".join([*remarks, photo.remark]))

    def _loaded(self, index: int) -> Photo:
        photo = self._kept.get(index) or self.photos.load(index, self.size, draft=True)
        if self._room > 0 and index not in self._kept:
            self._kept[index] = photo
            self._room -= photo.pixels.nbytes + getattr(photo.instances, "nbytes", 0)
        return photo._replace(pixels=photo.pixels.copy())  # A user's transform may work in place.

    def _first_readable(self, index: int, rng: np.random.Generator) -> tuple[Photo, list[str]]:
        remarks: list[str] = []
        for _ in range(MAX_SUBSTITUTES):
            try:
                return self._loaded(index), remarks
            except UnreadablePhoto as error:
                remarks.append(error.remark)
                index = int(rng.integers(len(self.photos)))
        raise UserError(f"Hardly any photo in {self.photos.folder} can be used. {remarks[0]}")
