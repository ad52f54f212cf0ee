"""`pack`: a folder of photos and its annotations, as WebDataset shards."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat
from tqdm.auto import tqdm

from inpaint_zoo.data.annotations.rle import encode_segmentation
from inpaint_zoo.data.corpus import Corpus
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.data.shards.index import ABOUT, Entry, Sample, index_file, write_index
from inpaint_zoo.data.shards.shard_set import ShardSet
from inpaint_zoo.data.sources import data_folder
from inpaint_zoo.data.survey import (
    check_test_images,
    format_unreadable_count,
    require_mostly_readable,
)
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.migrations import SHARD_FORMAT
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.parts import checked
from inpaint_zoo.path_redaction import redact_paths
from inpaint_zoo.photos import UnreadablePhoto, stored_layout

SPLITS = ("train", "val", "test")
# Instances are stored no larger than training reads them.
MOST_INSTANCE_SIDE = 1024


@dataclass(frozen=True)
class Packed:
    folder: Path
    photos: dict[str, int]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        counts = ", ".join(f"{number:,} {split}" for split, number in self.photos.items())
        return f"Packed {counts} photos in {self.folder}."


def pack(
    data: PathLike,
    *,
    out: PathLike,
    annotations: PathLike | None = None,
    megabytes: float = 100,
    overwrite: bool = False,
    progress: bool = True,
) -> Packed:
    """Write the files as they are, in the splits that the folder has. `megabytes` is per shard."""
    folder, limit = Path(out), 1e6 * checked(megabytes, PositiveFloat, "megabytes")
    record = OutputRecord(folder, "pack", partial(_list_legacy_shard_files, folder))
    record.check_directory(overwrite)
    corpus = Corpus(data, annotations=annotations)
    sets = dict(
        zip(
            SPLITS, (corpus.splits.train, corpus.splits.validation, corpus.splits.test), strict=True
        )
    )
    if isinstance(sets["train"], ShardSet):
        raise UserError(f"{data} is already in shards. Pass it as --data.")
    record.check_subdirectories(SPLITS)
    # Damaged files are often identical, and the training split would then have lost them as copies.
    check_test_images(sets["train"].with_copies or sets["train"])
    if not sets["train"]:
        raise UserError(
            f"Every training image in {data} is a copy of a test or validation image. "
            "Add images that are in neither split."
        )
    sets = {split: corpus.annotated(photos) for split, photos in sets.items()}

    with record.lock_directory(overwrite), record.replace_files(overwrite) as staging_directory:
        counts = {
            split: _write_split(
                _samples(photos, split, corpus.remarks, progress), staging_directory / split, limit
            )
            for split, photos in sets.items()
        }
        root, total_count = data_folder(data), sum(map(len, sets.values()))
        unreadable_count = total_count - sum(counts.values())
        require_mostly_readable(root, unreadable_count, total_count)
        corpus.remarks.add(format_unreadable_count(root, unreadable_count, total_count))
        corpus.remarks.write(folder, partial(redact_paths, roots=[root]))
    return Packed(folder, counts)


def _list_legacy_shard_files(directory: Path) -> Iterator[str]:
    """Yield the consecutively numbered shards that have an index, and those indexes."""
    for split in SPLITS:
        for number in count():
            shard = Path(split, _format_shard_name(number))
            if not index_file(directory / shard).exists():
                break
            yield from (shard.as_posix(), index_file(shard).as_posix())


def _format_shard_name(number: int) -> str:
    return f"{number:06}.tar"


def _samples(photos: PhotoSet, split: str, remarks: Remarks, progress: bool) -> Iterator[Sample]:
    # A batch comes from one shard, so each shard must be a fair draw from all training photos.
    order = photos.order(np.random.default_rng(0)) if split == "train" else range(len(photos))
    for index in tqdm(list(map(int, order)), split, unit="photo", disable=not progress):
        about: dict[str, object] = {"format": SHARD_FORMAT, "name": photos.files[index]}
        try:
            side = min(*stored_layout(photos.path(index))[0], MOST_INSTANCE_SIDE)
            photo = photos.load(index, side if photos.annotations else 32, draft=True)
        except UnreadablePhoto as error:
            remarks.add(error.remark)
            continue
        remarks.add(photo.remark)
        if photos.annotations and photo.instances is not None:
            about["annotated_by"] = photos.annotations.description
            about["instances"] = [encode_segmentation(mask) for mask in photo.instances]
        yield Sample(photos.files[index], photos.path(index).read_bytes(), about)


def _write_split(samples: Iterator[Sample], folder: Path, limit: float) -> int:
    from webdataset import TarWriter

    folder.mkdir()
    total, sample = 0, next(samples, None)
    for number in count():
        if sample is None:
            break
        shard, entries, size = folder / _format_shard_name(number), [], 0
        with shard.open("wb") as stream, TarWriter(stream, encoder=False, mtime=0) as writer:
            while sample is not None and size < limit:
                members = {sample.name.rpartition(".")[2].lower(): sample.content}
                members[ABOUT] = json.dumps(sample.about).encode()
                size += writer.write({"__key__": f"{total:09}", **members})
                entries.append(Entry.of(sample))
                total, sample = total + 1, next(samples, None)
        write_index(index_file(shard), shard, entries)
    return total
