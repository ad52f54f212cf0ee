"""What a DATA argument means."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from inpaint_zoo.data import frozen, places365
from inpaint_zoo.data.lama_layout import mask_pairs
from inpaint_zoo.data.originals import Originals, Signature
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.samples import samples_folder
from inpaint_zoo.data.splits import Splits, Warn, hold_out_validation, split_folder, test_split
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.photos.finding import format_count

SAMPLES = "samples"


def data_folder(data: PathLike) -> Path:
    """Return the folder that a name or a path stands for. `./samples` is a path."""
    if data == SAMPLES:
        return samples_folder()
    if data in places365.NAMES:
        return places365.default_folder()
    return Path(os.path.abspath(Path(data).expanduser()))


def portable_name(data: PathLike) -> str:
    """Return a name for `data` that does not depend on the working directory."""
    return str(data if data in (SAMPLES, *places365.NAMES) else data_folder(data))


def _ignore_warning(warning: str) -> None:
    pass


def open_splits(
    data: PathLike, test: PathLike | None = None, warn: Warn = _ignore_warning
) -> Splits:
    """Split `data`, so that no file's content is in two of training, validation and test.

    The training set is empty if all its images are copies.

    Args:
        test: replaces the test split of `data` as the images to exclude.
        warn: receives the counts of skipped and removed files.
    """
    root = data_folder(data)
    if frozen.is_frozen(root):
        raise UserError(f"{data} is a frozen test set, not training data. Pass it as --test.")
    if _is_places(data):
        splits = places365.places365_splits(root, require_challenge=data == places365.CHALLENGE)
    else:
        splits = split_folder(root, warn)
    if mask_pairs(splits.train):
        raise UserError(f"{data} has LaMa's layout of test photos and masks. Pass it as --test.")

    tested = Originals(splits.test.originals() if test is None else test_files(test))
    train, validation = (without(photos, tested) for photos in (splits.train, splits.validation))
    if not train and test is not None:
        raise UserError(
            f"All training photos of {data} are among the test photos of {test}. "
            "Leave out --test, and a share of the data is held out."
        )
    test_copy_count = len(splits.train) - len(train)
    if validation_count := len(splits.validation) - len(validation):
        warn(
            f"Removed {validation_count:,} of the {len(splits.validation):,} validation images of "
            f"{root.name}, which are test images or copies of them."
        )
    if len(train) > 1 and not validation:
        train, validation = hold_out_validation(train)
    distinct_train = without(train, Originals(validation.originals()))
    if not distinct_train and len(validation) > 1:
        # The validation images cover all the content, so all but one give way to training.
        validation = validation.with_files(validation.files[:1])
        distinct_train = without(train, Originals(validation.originals()))
    validation_copy_count = len(train) - len(distinct_train)
    if removed_count := test_copy_count + validation_copy_count:
        warn(
            f"Removed {format_count(removed_count, 'training image')} of {root.name}: "
            f"{test_copy_count:,} identical to a test image, and {validation_copy_count:,} to a "
            f"validation image. Training uses the other {len(distinct_train):,}."
        )
        distinct_train = replace(distinct_train, with_copies=splits.train)
    return Splits(distinct_train, validation, splits.test)


def open_test(
    data: PathLike, warn: Warn = _ignore_warning, mask_directories: Sequence[Path] = ()
) -> PhotoSet:
    """`warn` receives the counts of skipped files, except those in `mask_directories`."""
    root = data_folder(data)
    if _is_places(data):
        return places365.places365_test(root)
    return test_split(root, warn, mask_directories)


def training_split(data: PathLike) -> PhotoSet | None:
    """Return the training photos of `data`, if it has any apart from those of `open_test`."""
    try:
        train = open_splits(data).train
    except UserError:
        return None
    return None if train.folder == open_test(data).folder else train


def test_files(test: PathLike) -> Iterator[Path | Signature]:
    """Yield the test photos' files and, for a frozen set, those that they were made from."""
    root = data_folder(test)
    if frozen.is_frozen(root):
        manifest = frozen.read_manifest(root)
        yield from manifest.originals
        yield from (root / frozen.image_file(name) for name in manifest.names)
    else:
        yield from open_test(test).originals()


def without(photos: PhotoSet, others: Originals) -> PhotoSet:
    is_copy = others.match(photos.originals())
    if not any(is_copy):
        return photos
    pairs = zip(photos.files.unpack(), is_copy, strict=True)
    return photos.with_files(file for file, is_match in pairs if not is_match)


def _is_places(data: PathLike) -> bool:
    return data in places365.NAMES or places365.is_places365(data_folder(data))
