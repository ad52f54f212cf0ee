"""A look at the training photos before training starts."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from inpaint_zoo.data.photo_set import Photo, PhotoSet
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.errors import UserError
from inpaint_zoo.masks import SilhouetteBank
from inpaint_zoo.masks.silhouettes import STORED
from inpaint_zoo.photos import UnreadablePhoto
from inpaint_zoo.photos.finding import format_count

CHECK_SECONDS = 2.0
ALWAYS_CHECKED = 16
MIN_REFUSAL_SAMPLE_SIZE = 256
SILHOUETTE_PHOTOS = 512


def check_photos(photos: PhotoSet, remarks: Remarks) -> None:
    """Name bad files now, not when the stream reaches them, and stop if most files are bad.

    A large folder is only sampled. What is found here does not change the stream.
    """
    # Damaged files, such as saved error pages, are often identical, and were removed as copies.
    if photos.with_copies:
        _check_sample(replace(photos.with_copies, annotations=photos.annotations), 0)
    if not photos:
        raise UserError(
            f"Every training image in {photos.folder} is a copy of a test or validation image. "
            "Add images that are in neither split."
        )
    results = _check_sample(photos, CHECK_SECONDS)
    for result in results:
        remarks.add(result.remark)
    unreadable_count = sum(isinstance(result, UnreadablePhoto) for result in results)
    remarks.add(format_unreadable_count(photos.folder, unreadable_count, len(results), len(photos)))


def check_test_images(images: PhotoSet) -> None:
    """Stop before any training if most of a sample is unreadable. Scoring gives the exact count."""
    _check_sample(images, 0)


def require_mostly_readable(
    directory: Path, unreadable_count: int, total_count: int, example: Exception | None = None
) -> None:
    if 2 * unreadable_count > total_count:
        raise UserError(
            f"Most photos in {directory} cannot be used: {unreadable_count:,} of {total_count:,} "
            f"checked. {example or ''}".rstrip()
        )


def format_unreadable_count(
    directory: Path, unreadable_count: int, checked_count: int, total_count: int = 0
) -> str:
    """Return "" if all are readable. `total_count` is for a sample of a larger set."""
    if not unreadable_count:
        return ""
    sample = f", sampled from {total_count:,}" if total_count > checked_count else ""
    return (
        f"Skipped {format_count(unreadable_count, 'unreadable image')} among {checked_count:,} in "
        f"{directory.name}{sample}."
    )


def _check_sample(images: PhotoSet, seconds: float) -> list[Photo | UnreadablePhoto]:
    """Load images for `seconds`, and raise if most are unreadable."""
    deadline = time.monotonic() + seconds
    results: list[Photo | UnreadablePhoto] = []
    errors: list[UnreadablePhoto] = []
    for result in _shuffled(images, short_side=32):
        if isinstance(result, UnreadablePhoto):
            errors.append(result)
        results.append(result if isinstance(result, Exception) else result._replace(instances=None))
        # A refusal needs a larger sample, so that chance does not stop a mostly readable set.
        min_count = MIN_REFUSAL_SAMPLE_SIZE if 2 * len(errors) > len(results) else ALWAYS_CHECKED
        if len(results) >= min_count and time.monotonic() >= deadline:
            break
    if errors:
        require_mostly_readable(images.folder, len(errors), len(results), errors[0])
    return results


def collect_silhouettes(photos: PhotoSet) -> SilhouetteBank:
    """Return the objects of up to 512 photos, which are the same whatever the seed."""
    if photos.annotations is None:
        return SilhouetteBank()
    loaded = islice(_shuffled(photos, STORED[0]), SILHOUETTE_PHOTOS)
    return SilhouetteBank.from_instances(
        photo.instances
        for photo in loaded
        if isinstance(photo, Photo) and photo.instances is not None
    )


def _shuffled(photos: PhotoSet, short_side: int) -> Iterator[Photo | UnreadablePhoto]:
    for index in photos.order(np.random.default_rng(0)):
        try:
            yield photos.load(int(index), short_side, draft=True)
        except UnreadablePhoto as error:
            yield error
