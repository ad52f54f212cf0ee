"""Holes in the shape of objects."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from inpaint_zoo.masks.base import MaskGenerator, Size, resize_mask
from inpaint_zoo.masks.folder import FolderMask
from inpaint_zoo.masks.morphology import dilate, scaled

STORED = (256, 256)
CAPACITY = 2048
MAX_DILATION = 20


class SilhouetteBank:
    """Up to 2,048 boolean object masks, each as it lay in its photo's frame."""

    def __init__(self, silhouettes: Iterable[np.ndarray] = ()) -> None:
        stored = (resize_mask(silhouette, STORED) for silhouette in silhouettes)
        self._bits = np.array([np.packbits(mask) for mask in islice(stored, CAPACITY)], np.uint8)

    @classmethod
    def from_instances(cls, photos: Iterable[np.ndarray]) -> Self:
        """Take from each photo's `(N, H, W)` instances those that cover 1% to 50% of the frame."""
        return cls(mask for stack in photos for mask in stack if 0.01 <= mask.mean() <= 0.5)

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        """Read files that each show a white object on black, or as `black:DIR` the reverse."""
        files = FolderMask(folder)
        files.check_files()
        order = np.random.default_rng(0).permutation(len(files.names))
        return cls(files.read(index) for index in order)

    def __len__(self) -> int:
        return len(self._bits)

    def __getitem__(self, index: int) -> np.ndarray:
        return np.unpackbits(self._bits[index]).reshape(STORED).view(bool)


class SilhouetteMask(MaskGenerator):
    """One or two silhouettes, each flipped, shifted circularly and dilated at random."""

    def __init__(self, bank: SilhouetteBank) -> None:
        self.bank = bank

    def draw(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None
    ) -> np.ndarray:
        hole = np.zeros(size, bool)
        for index in rng.integers(len(self.bank), size=rng.integers(1, 3)):
            shape = resize_mask(self.bank[index][:, :: rng.choice((1, -1))], size)
            shape = dilate(shape, scaled(rng.uniform(0, MAX_DILATION), shape))
            hole |= np.roll(shape, rng.integers(size), axis=(0, 1))
        return hole
