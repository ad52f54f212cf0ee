"""Photos that are read a shard at a time, and are still a function of their place."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from inpaint_zoo.data.annotations import Annotations
from inpaint_zoo.data.annotations.base import Size
from inpaint_zoo.data.annotations.rle import decode_instances
from inpaint_zoo.data.originals import Signature
from inpaint_zoo.data.packed import PackedStrings
from inpaint_zoo.data.photo_set import NO_OBJECTS_KNOWN, Photo, PhotoSet
from inpaint_zoo.data.shards.index import Sample, read_index, read_shard
from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.photos import read_photo
from inpaint_zoo.photos.finding import format_count

_PLACE = np.dtype([("shard", "i4"), ("sample", "i4"), ("bytes", "i8"), ("sha256", "V32")])


class PackedAnnotations(Annotations):
    """A mark that a set's photos bring their instances with them."""

    def __init__(self, folder: Path, description: str) -> None:
        self.location, self.description = folder, description

    def instances(self, photo: Path, size: Size) -> np.ndarray:
        raise NotImplementedError("They are read with the photo, by `ShardSet.load`.")


@dataclass(frozen=True, kw_only=True)
class ShardSet(PhotoSet):
    shards: tuple[Path, ...]
    places: np.ndarray
    annotated_by: str | None
    warnings: tuple[str, ...]

    @classmethod
    def open(cls, folder: Path, files: Iterable[str]) -> Self:
        for directory in (folder, folder.parent):
            if OutputRecord(directory, "pack").is_interrupted():
                raise UserError(f"`pack` was interrupted while it wrote {directory}. Run it again.")
        shards = tuple(folder / file for file in files)
        skipped: Counter[str] = Counter()
        names, places, annotated_by = [], [], None
        for number, shard in enumerate(tqdm(shards, "Indexing", unit="shard", delay=2)):
            index = read_index(shard)
            skipped.update(index.skipped)
            for sample, entry in enumerate(index.entries):
                names.append(entry.name)
                places.append((number, sample, entry.bytes, bytes.fromhex(entry.sha256)))
                annotated_by = annotated_by or entry.annotated_by
        if not names:
            raise UserError(f"The shards in {folder} hold no photos. Name others.")
        table = np.array(places, _PLACE)
        warning = (
            f"Skipped {format_count(skipped.total(), 'image')} in the shards of {folder.name} "
            f"(masks, or further images of a sample): {listing([f'KEY.{f}' for f in skipped], 5)}."
        )
        return cls(
            folder,
            PackedStrings(names),
            shards=shards,
            places=table,
            annotated_by=annotated_by,
            warnings=(warning,) if skipped else (),
        )

    def with_files(self, files: Iterable[str]) -> Self:
        kept, names = set(files), self.files.unpack()
        indices = [index for index, name in enumerate(names) if name in kept]
        return replace(
            self, files=PackedStrings(names[i] for i in indices), places=self.places[indices]
        )

    def order(self, rng: np.random.Generator) -> np.ndarray:
        """Shuffle the shards, and the photos within each."""
        turns = rng.permutation(len(self.shards))[self.places["shard"]]
        return np.lexsort((rng.random(len(self)), turns))

    def stored_files(self) -> Iterator[Path]:
        return iter(self.shards)

    def original(self, index: int) -> Signature:
        place = self.places[index]
        return Signature(int(place["bytes"]), bytes(place["sha256"]).hex())

    def originals(self) -> Iterator[Signature]:
        return map(self.original, range(len(self)))

    def find_annotations(self, file: Path | None) -> Annotations | None:
        if file is not None:
            raise UserError("Shards bring their own annotations. Give --annotations to `pack`.")
        return PackedAnnotations(self.folder, self.annotated_by) if self.annotated_by else None

    def read_short_side(self, index: int) -> int:
        with Image.open(io.BytesIO(self._read_sample(index)[1].content)) as image:
            return min(image.size)

    def _read_sample(self, index: int) -> tuple[Path, Sample]:
        place = self.places[index]
        shard = self.shards[place["shard"]]
        return shard, _samples(shard, shard.stat().st_mtime_ns)[place["sample"]]

    def load(self, index: int, short_side: int, draft: bool = False) -> Photo:
        shard, sample = self._read_sample(index)
        pixels = read_photo(shard / sample.name.lstrip("/"), short_side, draft, sample.content)
        if self.annotations is None:
            return Photo(pixels)
        if "instances" not in sample.about:
            return Photo(pixels, remark=f"{sample.name} has no annotation. {NO_OBJECTS_KNOWN}")
        return Photo(pixels, decode_instances(sample.about["instances"], pixels.shape[:2]))


# A batch may straddle two shards.
@lru_cache(maxsize=2)
def _samples(shard: Path, modified: int) -> list[Sample]:
    return read_shard(shard)
