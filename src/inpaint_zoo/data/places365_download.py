"""Fetching Places365-Standard or Places365-Challenge, on request only."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from torchvision.datasets.utils import check_integrity, extract_archive

from inpaint_zoo.data.places365 import (
    CHALLENGE,
    CHALLENGE_DIRECTORIES,
    CHALLENGE_TRAIN_LIST,
    STANDARD,
    TEST_FOLDERS,
    TRAIN_FOLDERS,
    TRAIN_LIST,
)
from inpaint_zoo.files import create_staging_directory
from inpaint_zoo.pretrained.http_download import download_file

URL = "http://data.csail.mit.edu/places/places365/"


class Archive(NamedTuple):
    """A tar file with its published size and MD5, and the entry that shows it to be unpacked."""

    file: str
    gibibytes: float
    md5: str
    unpacked: str


LISTS = Archive(
    "filelist_places365-standard.tar", 0.06, "35a0585fee1fa656440f3ab298f8479c", TRAIN_LIST
)
LARGE = (
    LISTS,
    Archive("val_large.tar", 2.1, "9b71c4993ad89d2d8bcbdc4aef38042f", TEST_FOLDERS[0]),
    Archive(
        "train_large_places365standard.tar",
        105,
        "67e186b496a84c929568076ed01a8aa1",
        TRAIN_FOLDERS[0],
    ),
)
SMALL = (
    LISTS,
    Archive("val_256.tar", 0.49, "e27b17d8d44f4af9a78502beb927f808", TEST_FOLDERS[1]),
    Archive(
        "train_256_places365standard.tar",
        24.3,
        "53ca1c756c3d1e7809517cc47c5561c5",
        TRAIN_FOLDERS[2],
    ),
)
CHALLENGE_LISTS = Archive(
    "filelist_places365-challenge.tar",
    0.3,
    "70a8307e459c3de41690a7c76c931734",
    CHALLENGE_TRAIN_LIST,
)
CHALLENGE_LARGE = (
    CHALLENGE_LISTS,
    LARGE[1],
    Archive(
        "train_large_places365challenge.tar",
        476,
        "605f18e68e510c82b958664ea134545f",
        CHALLENGE_DIRECTORIES[0],
    ),
)
CHALLENGE_SMALL = (
    CHALLENGE_LISTS,
    SMALL[1],
    Archive(
        "train_256_places365challenge.tar",
        108,
        "741915038a5e3471ec7332404dfb64ef",
        CHALLENGE_DIRECTORIES[1],
    ),
)


def missing_archives(root: Path, small: bool = False, name: str = STANDARD) -> list[Archive]:
    if name == CHALLENGE:
        archives = CHALLENGE_SMALL if small else CHALLENGE_LARGE
    else:
        archives = SMALL if small else LARGE
    return [archive for archive in archives if not (root / archive.unpacked).exists()]


def download(archive: Archive, root: Path) -> None:
    """Fetch, check and unpack one archive. Its content appears in `root` only once it is whole."""
    file = root / archive.file
    is_valid = partial(check_integrity, md5=archive.md5)
    if not is_valid(file):
        hint = "This command then checks and unpacks it."
        download_file("Places365", URL + archive.file, file, hint, is_valid)
    with create_staging_directory(root / archive.unpacked, root) as staging_directory:
        extract_archive(file, staging_directory)
        # Challenge's images unpack to the name of Standard's, so they are renamed.
        last_name = archive.unpacked.removesuffix("_challenge")
        for entry in sorted(staging_directory.iterdir(), key=lambda e: e.name == last_name):
            entry.replace(root / (archive.unpacked if entry.name == last_name else entry.name))
