"""Places365-Standard and Places365-Challenge in their official layout, read from the file lists."""

import logging
import os
import re
from pathlib import Path

import torch

from inpaint_zoo.data.packed import PackedStrings
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.splits import Splits, hold_out_validation
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import cache_folder, write_atomically
from inpaint_zoo.randomness import derive_seed

log = logging.getLogger(__name__)

STANDARD, CHALLENGE = NAMES = ("places365", "places365-challenge")
TRAIN_LIST = "places365_train_standard.txt"
CHALLENGE_TRAIN_LIST = "places365_train_challenge.txt"
TEST_LIST = "places365_val.txt"
# The large photos come first. torchvision's downloader adds "_standard".
TRAIN_FOLDERS = ("data_large", "data_large_standard", "data_256", "data_256_standard")
# Both variants unpack to the same name, so a directory with the suffix is the better match.
CHALLENGE_DIRECTORIES = ("data_large_challenge", "data_256_challenge", "data_large", "data_256")
TEST_FOLDERS = ("val_large", "val_256")
_DOWNLOAD_SIZES = {STANDARD: "107 GiB, or 25 GiB", CHALLENGE: "478 GiB, or 109 GiB"}


def default_folder() -> Path:
    return Path(os.environ.get("INPAINT_ZOO_PLACES365") or cache_folder() / "places365")


def is_places365(root: Path) -> bool:
    return (root / TEST_LIST).is_file()


def places365_test(root: Path) -> PhotoSet:
    """The 36,500 validation photos, which the papers test on."""
    return PhotoSet(_first(root, TEST_FOLDERS), _read_list(_first(root, (TEST_LIST,))))


def places365_splits(root: Path, require_challenge: bool = False) -> Splits:
    """Train on Standard, unless `require_challenge` is set or `root` has only Challenge."""
    has_standard = _has_variant(root, TRAIN_LIST, TRAIN_FOLDERS)
    if require_challenge or (not has_standard and (root / CHALLENGE_TRAIN_LIST).exists()):
        listing = _first(root, (CHALLENGE_TRAIN_LIST,), CHALLENGE)
        folder = _first(root, CHALLENGE_DIRECTORIES, CHALLENGE)
        log.info("The training images are those of Places365-Challenge, in %s.", folder)
    else:
        folder, listing = _first(root, TRAIN_FOLDERS), _first(root, (TRAIN_LIST,))
    status = listing.stat()
    key = derive_seed(str(listing.resolve()), status.st_size, status.st_mtime_ns)
    index = cache_folder() / "indices" / f"places365-v1-{key:x}.pt"
    if not index.exists():
        held = hold_out_validation(PhotoSet(folder, _read_list(listing)))
        index.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(index) as partial:
            torch.save([photos.files for photos in held], partial)
    with torch.serialization.safe_globals([PackedStrings]):
        train, validation = torch.load(index, weights_only=True)
    return Splits(PhotoSet(folder, train), PhotoSet(folder, validation), places365_test(root))


def _read_list(listing: Path) -> PackedStrings:
    """Lines are such as `/a/airfield/00000001.jpg 0`."""
    files = re.findall(r"^/?(\S+)", listing.read_text(encoding="utf-8-sig"), re.MULTILINE)
    if not files:
        raise UserError(f"The file list {listing} is empty. Unpack it again.")
    return PackedStrings(files)


def _has_variant(root: Path, file_list: str, directories: tuple[str, ...]) -> bool:
    return (root / file_list).exists() and any((root / name).exists() for name in directories)


def _first(root: Path, names: tuple[str, ...], variant: str = STANDARD) -> Path:
    for name in names:
        if (root / name).exists():
            return root / name
    raise UserError(
        f"Places365 is not in {root}: {names[0]} is missing. Set INPAINT_ZOO_PLACES365 to your "
        f"copy, or run `inpaint-zoo download {variant}` ({_DOWNLOAD_SIZES[variant]} with --small)."
    )
