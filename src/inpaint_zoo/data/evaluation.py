"""Validation and test cases whose holes are a function of the seed, the kind and the photo."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset

from inpaint_zoo.data.cases import Case, CaseSet
from inpaint_zoo.data.originals import Signature
from inpaint_zoo.data.photo_set import Photo, PhotoSet
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.data.stream import as_sample
from inpaint_zoo.data.survey import format_unreadable_count, require_mostly_readable
from inpaint_zoo.masks import MaskGenerator
from inpaint_zoo.photos import UnreadablePhoto
from inpaint_zoo.randomness import derive_seed

# A held-out split can consist of one or two images, which say nothing about the whole set.
MIN_REFUSED_COUNT = 3


class DrawnCases(CaseSet):
    """Unreadable photos are named and left out."""

    size: int
    resizing = "short side resized with Pillow's antialiased bicubic filter, centre cropped"

    def __init__(
        self,
        photos: PhotoSet,
        masks: Mapping[str, MaskGenerator],
        size: int,
        seed: int,
        remarks: Remarks,
    ) -> None:
        self.photos, self.masks, self.remarks = photos, masks, remarks
        self.folder, self.kinds, self.size, self.seed = photos.folder, list(masks), size, seed
        self.names = [photos.name(place) for place in range(len(photos))]

    def source(self, place: int) -> Path:
        return self.photos.path(place)

    def original(self, place: int) -> Path | Signature:
        return self.photos.original(place)

    def cases(self) -> Iterator[Case]:
        """Count the unreadable and the enlarged images, and stop if most are unreadable."""
        unreadable_count, enlarged_sides = 0, {}
        for index in range(len(self.names)):
            if (case := self.case(index)) is None:
                unreadable_count += 1
                if unreadable_count >= MIN_REFUSED_COUNT:
                    require_mostly_readable(self.folder, unreadable_count, len(self.names))
                continue
            if (side := self.photos.read_short_side(index)) < self.size:
                enlarged_sides[self.photos.files[index]] = side
            yield case
        self.remarks.add(format_unreadable_count(self.folder, unreadable_count, len(self.names)))
        if enlarged_sides:
            smallest = min(enlarged_sides, key=enlarged_sides.__getitem__)
            self.remarks.add(
                f"Enlarged {len(enlarged_sides):,} of the {len(self.names):,} scored images of "
                f"{self.folder.name} to {self.size} px, so their ground truth is interpolated. "
                f"The smallest is {smallest}, with a short side of {enlarged_sides[smallest]} px."
            )

    def read(self, place: int) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        try:
            pixels, instances, remark = self.cropped(place)
        except UnreadablePhoto as error:
            self.remarks.add(error.remark)
            return None
        self.remarks.add(remark)
        holes = {}
        for kind, generator in self.masks.items():
            rng = np.random.default_rng(derive_seed(self.seed, "mask", kind, self.names[place]))
            holes[kind] = generator((self.size, self.size), rng, instances)
        return pixels, holes

    def cropped(self, place: int) -> Photo:
        pixels, instances, remark = self.photos.load(place, self.size)
        top, left = ((side - self.size) // 2 for side in pixels.shape[:2])
        rows, columns = slice(top, top + self.size), slice(left, left + self.size)
        instances = None if instances is None else instances[:, rows, columns]
        return Photo(pixels[rows, columns], instances, remark)


class EvaluationSamples(IterableDataset[dict[str, Any]]):
    """A sample for each photo and mask kind.

    Lightning does not split an iterable among processes, which would pad it with repeats. Each
    process scores all of it, so every photo counts once.
    """

    def __init__(self, cases: CaseSet) -> None:
        self.cases = cases

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for case in self.cases.cases():
            for kind, hole in case.holes.items():
                yield as_sample(case.pixels, hole, case.seeds[kind], kind=kind, name=case.name)


class KeptSamples(IterableDataset[dict[str, Any]]):
    """Samples that are decoded once."""

    def __init__(self, samples: EvaluationSamples) -> None:
        self.samples = list(samples)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.samples)

    def __len__(self) -> int:
        return len(self.samples)
