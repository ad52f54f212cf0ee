"""Test sets that have a `masks/` directory beside `images/`, with the same relative names."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.errors import listing
from inpaint_zoo.photos.exclusions import IMAGE_DIRECTORY
from inpaint_zoo.photos.finding import MAX_EXAMPLES, format_count, list_images, normalize_name

_MASK_DIRECTORY = re.compile("masks?", re.IGNORECASE)
_MASK_STEM = re.compile(r"(.+)[_-]mask[^/]*")


@dataclass
class MaskPairing:
    """`pairs` maps a sample's name to its image and its mask. `errors` make the set unusable."""

    pairs: dict[str, tuple[Path, Path]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    mask_directories: list[Path] = field(default_factory=list)


def pair_mask_directories(root: Path, images: PhotoSet) -> MaskPairing:
    """Pair the `images` of the data set `root`. The result has no pairs for any other layout.

    A sample is named after its image, without the `images/` component. An image with several
    masks gives a sample for each, named after the mask.
    """
    pairing, unused_files = MaskPairing(), []

    @cache
    def open_index(directory: Path) -> _MaskIndex | None:
        if directory == root or not directory.is_relative_to(root):
            return None
        if IMAGE_DIRECTORY.fullmatch(directory.name):
            for sibling in sorted(directory.parent.iterdir()):
                if _MASK_DIRECTORY.fullmatch(sibling.name) and sibling.is_dir():
                    if (index := _MaskIndex(directory, sibling)).is_empty:
                        continue
                    pairing.mask_directories.append(sibling)
                    pairing.warnings += index.warnings
                    return index
        return open_index(directory.parent)

    for file in images.files.unpack():
        image = images.folder / file
        if (index := open_index(image.parent)) is None:
            unused_files.append(file)
            continue
        relative_path = image.relative_to(index.image_directory).as_posix()
        if not (masks := index.find_masks(relative_path)):
            pairing.errors.append(f"{file} has no mask")
        for mask in masks:
            path = index.image_directory / (relative_path if len(masks) == 1 else mask)
            name = _get_sample_name(path, index.image_directory, images.folder)
            pair = (image, index.mask_directory / mask)
            if (other := pairing.pairs.setdefault(name, pair)) != pair:
                duplicates = sorted(map(str, set(other) ^ set(pair)))
                pairing.errors.append(f"{' and '.join(duplicates)} have the same name")
    if unused_files:
        pairing.warnings.append(
            f"Skipped {format_count(len(unused_files), 'image')} in {images.folder.name} (not in "
            f"an images/ directory that has masks): {listing(unused_files, MAX_EXAMPLES)}."
        )
    return pairing


class _MaskIndex:
    """Finds `a.png`, `a.jpg.png` or `a_mask*.png` for `a.jpg`, in any case and Unicode form."""

    def __init__(self, image_directory: Path, mask_directory: Path) -> None:
        self.image_directory, self.mask_directory = image_directory, mask_directory
        contents = list_images(mask_directory, include_outputs=True)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_image_stem: dict[str, list[str]] = defaultdict(list)
        for mask in contents.names:
            stem = normalize_name(mask.rpartition(".")[0])
            self._by_stem[stem].append(mask)
            if match := _MASK_STEM.fullmatch(stem):
                self._by_image_stem[match[1]].append(mask)
        self.warnings, self.is_empty = contents.warnings, not contents.names
        used_masks = {
            mask for name in list_images(image_directory).names for mask in self.find_masks(name)
        }
        if unused_masks := [mask for mask in contents.names if mask not in used_masks]:
            self.warnings.append(
                f"Skipped {format_count(len(unused_masks), 'mask')} in {mask_directory.name} "
                f"(no image has that name): {listing(unused_masks, MAX_EXAMPLES)}."
            )

    def find_masks(self, image_name: str) -> list[str]:
        name = normalize_name(image_name)
        stem = name.rpartition(".")[0]
        return self._by_stem[name] or self._by_stem[stem] or self._by_image_stem[stem]


def _get_sample_name(path: Path, image_directory: Path, split_directory: Path) -> str:
    if image_directory != split_directory and image_directory.is_relative_to(split_directory):
        path = image_directory.parent / path.relative_to(image_directory)
    return str(PurePosixPath(path.relative_to(split_directory).as_posix()).with_suffix(""))
