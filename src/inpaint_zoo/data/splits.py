"""Which photos train, validate and test."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inpaint_zoo.data.packed import PackedStrings
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.shards.shard_set import ShardSet
from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.photos.finding import MAX_EXAMPLES, ImageListing, format_count, list_images
from inpaint_zoo.randomness import derive_seed

# Receives each warning about the files that a data set leaves out.
Warn = Callable[[str], object]

TEST_SHARE = 0.1
VALIDATION_SHARE = 0.05
MAX_VALIDATION = 64

# Such as train/, Validation/, val2017/, test_set/ and images/test/, but not train_station/.
_SPLIT_FOLDER = re.compile(
    r"(?:images/)?(train|val|test)(?:ing|id|idation)?(?:[_-]?(?:\d+|set|data|images|large))?/", re.I
)


@dataclass(frozen=True)
class Splits:
    train: PhotoSet
    validation: PhotoSet
    test: PhotoSet


def split_folder(root: Path, warn: Warn) -> Splits:
    """Test photos are `test/`, else `val/`, else held out; likewise validation photos."""
    found = _named_splits(root, warn)
    train, validation, test = found["train"], found.get("val"), found.get("test")
    if test is None:
        validation, test = None, validation
    needed = 1 + (test is None) + (validation is None)
    if len(train) < needed:
        raise UserError(
            f"{train.folder} holds too few photos ({len(train)}) to train, validate and test on "
            f"different ones. Give it at least {needed}."
        )
    if test is None:
        train, test = hold_out(train, "test", TEST_SHARE, most=len(train) - 2)
    if validation is None:
        train, validation = hold_out_validation(train)
    else:
        _, validation = hold_out(validation, "validation", 1.0, MAX_VALIDATION)
    return Splits(train, validation, test)


def test_split(root: Path, warn: Warn, mask_directories: Sequence[Path] = ()) -> PhotoSet:
    """Return the test photos of a split folder, and all photos of an unsplit one."""
    found = _named_splits(root, warn, mask_directories)
    return found.get("test") or found.get("val") or found["train"]


def hold_out_validation(photos: PhotoSet) -> tuple[PhotoSet, PhotoSet]:
    return hold_out(photos, "validation", VALIDATION_SHARE, min(MAX_VALIDATION, len(photos) - 1))


def hold_out(photos: PhotoSet, purpose: str, share: float, most: int) -> tuple[PhotoSet, PhotoSet]:
    """Return the rest and about `share` of the photos, at least one, chosen by path alone."""
    files = photos.files.unpack()
    hashes = [derive_seed(purpose, file) for file in files]
    below = sorted(value for value in hashes if value < share * 2**63)[:most]
    limit = below[-1] if below else min(hashes)
    return (
        photos.with_files(f for f, value in zip(files, hashes, strict=True) if value > limit),
        photos.with_files(f for f, value in zip(files, hashes, strict=True) if value <= limit),
    )


def list_data_directory(root: Path, mask_directories: Sequence[Path] = ()) -> ImageListing:
    if not root.is_dir():
        raise UserError(
            f"There is no folder {root}. Name a folder of photos, samples or places365."
        )
    return list_images(root, excluded_directories=mask_directories)


def _named_splits(
    root: Path, warn: Warn, mask_directories: Sequence[Path] = ()
) -> dict[str, PhotoSet]:
    """Return the photos under `train`, `val` and `test`. An unsplit folder is all `train`."""
    contents = list_data_directory(root, mask_directories)
    warnings = contents.warnings
    shards = [file for file in contents.archives if file.count("/") <= 1]
    # Downloaded archives may lie beside the photos that came out of them.
    is_sharded = bool(shards) and not contents.names
    if unused_archives := sorted(set(contents.archives) - set(shards if is_sharded else ())):
        warnings.append(
            f"Skipped {format_count(len(unused_archives), 'tar file')} in {root.name} (shards are "
            "read only one level deep, from a directory without images): "
            f"{listing(unused_archives, MAX_EXAMPLES)}."
        )
    found: dict[str, PhotoSet] = {}
    for prefix, files in _group_by_split(
        shards if is_sharded else contents.require_images()
    ).items():
        match = _SPLIT_FOLDER.match(prefix)
        role = match[1].lower() if match else "other"
        if role in found:
            raise UserError(
                f"{root} has two {role} folders, {found[role].folder.name} and {prefix[:-1]}. "
                "Keep one there, or name one of them as the data."
            )
        if is_sharded:
            found[role] = shard_set = ShardSet.open(root / prefix, files)
            warnings += shard_set.warnings
        else:
            found[role] = PhotoSet(root / prefix, PackedStrings(files))
    other = found.pop("other", None)
    if other and "train" in found:
        warnings.append(format_unused_images(other, "outside its split directories"))
    if "train" not in found:
        # With nothing else to train on, as in COCO's val2017 alone, the first split serves.
        found["train"] = other or found.pop("val", None) or found.pop("test")
    for warning in warnings:
        warn(warning)
    return found


def format_unused_images(images: PhotoSet, reason: str) -> str:
    paths = sorted({"".join(file.partition("/")[:2]) for file in images.files.unpack()})
    return (
        f"Skipped {format_count(len(images), 'image')} in {images.folder.name} ({reason}): "
        f"{listing(paths, MAX_EXAMPLES)}."
    )


def _group_by_split(files: list[str]) -> dict[str, list[str]]:
    """Return the paths relative to each split directory. Other files have the prefix ""."""
    groups: dict[str, list[str]] = {}
    for file in files:
        match = _SPLIT_FOLDER.match(file)
        prefix = match[0] if match else ""
        groups.setdefault(prefix, []).append(file[len(prefix) :])
    # In {bus,car,train}/, `train` is a class: it has no other split, and no majority of the images.
    if {prefix.lower() for prefix in groups} == {"", "train/"}:
        sibling_count = len({file.partition("/")[0] for file in groups[""] if "/" in file})
        if sibling_count >= 2 and 2 * len(groups[""]) >= len(files):
            return {"": files}
    return groups
