"""A list of photos in a folder, and how one is loaded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

import numpy as np

from inpaint_zoo.data.annotations import Annotations, MissingAnnotation, find_annotations
from inpaint_zoo.data.originals import Signature
from inpaint_zoo.data.packed import PackedStrings
from inpaint_zoo.photos import read_photo, stored_layout

NO_OBJECTS_KNOWN = "None of its objects can be protected."


class Photo(NamedTuple):
    """`(H, W, 3)` pixels, `(N, H, W)` boolean instances, and a remark if those are missing."""

    pixels: np.ndarray
    instances: np.ndarray | None = None
    remark: str = ""


@dataclass(frozen=True)
class PhotoSet:
    """`with_copies` is the training set before copies of held-out images were removed from it."""

    folder: Path
    files: PackedStrings
    annotations: Annotations | None = None
    with_copies: "PhotoSet | None" = None

    def __len__(self) -> int:
        return len(self.files)

    def path(self, index: int) -> Path:
        return self.folder / self.files[index]

    def name(self, index: int) -> str:
        """The relative path without its extension."""
        return str(PurePosixPath(self.files[index]).with_suffix(""))

    def stored_files(self) -> Iterator[Path]:
        return (self.folder / file for file in self.files.unpack())

    def original(self, index: int) -> Path | Signature:
        """Return what a copy of the photo would be recognised by."""
        return self.path(index)

    def originals(self) -> Iterator[Path | Signature]:
        return self.stored_files()

    def order(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(self))

    def find_annotations(self, file: Path | None) -> Annotations | None:
        return find_annotations(self.folder, file)

    def with_files(self, files: Iterable[str]) -> Self:
        return replace(self, files=PackedStrings(files))

    def read_short_side(self, index: int) -> int:
        """Return the short side in pixels, as stored, of an image that `load` accepts."""
        return min(stored_layout(self.path(index))[0])

    def load(self, index: int, short_side: int, draft: bool = False) -> Photo:
        """Raises `UnreadablePhoto` if the photo or its annotation cannot be used."""
        path = self.path(index)
        pixels = read_photo(path, short_side, draft)
        if self.annotations is None:
            return Photo(pixels)
        try:
            return Photo(pixels, self.annotations.instances(path, pixels.shape[:2]))
        except MissingAnnotation as missing:
            return Photo(pixels, remark=f"{missing} {NO_OBJECTS_KNOWN}")
