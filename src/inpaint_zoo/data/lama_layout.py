"""LaMa's test folders: `NAME.png` with `NAME_mask*.png` beside it."""

import re

from inpaint_zoo.data.mask_directories import MaskPairing
from inpaint_zoo.data.photo_set import PhotoSet

_MASK = re.compile(r"(.+)_mask[^/]*")

# The photo's and the mask's file, under the mask's name.
Pairs = dict[str, tuple[str, str]]


def mask_pairs(photos: PhotoSet) -> Pairs:
    """Return nothing for ordinary photos, even if a few have names like these."""
    files = photos.files.unpack()
    owners = {file: match[1] for file in files if "_mask" in file and (match := _MASK.match(file))}
    stems = {_stem(file): file for file in files} if owners else {}
    pairs = {_stem(mask): (stems[photo], mask) for mask, photo in owners.items() if photo in stems}
    paired = {file for pair in pairs.values() for file in pair}
    return pairs if 2 * len(paired) > len(files) else {}


def pair_lama_layout(images: PhotoSet) -> MaskPairing:
    """Name each sample after its mask, as LaMa names its results."""
    pairs = mask_pairs(images)
    paired_files = {file for pair in pairs.values() for file in pair}
    return MaskPairing(
        {
            name: (images.folder / image, images.folder / mask)
            for name, (image, mask) in pairs.items()
        },
        [f"{file} has no partner" for file in images.files.unpack() if file not in paired_files],
    )


def _stem(file: str) -> str:
    return file.rpartition(".")[0]
