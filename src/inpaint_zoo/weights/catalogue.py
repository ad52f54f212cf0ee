"""The weights that have a name. This imports no torch, so that listing them is quick."""

import os
from pathlib import Path
from typing import NamedTuple


class Release(NamedTuple):
    """A file on Hugging Face."""

    summary: str
    licence: str
    repository: str
    revision: str
    file: str
    sha256: str


DEFAULT_WEIGHTS = "big-lama.places"
RELEASES = {
    DEFAULT_WEIGHTS: Release(
        summary="Big LaMa as its authors trained it on Places",
        licence="Apache-2.0 (that of LaMa's repository; the file states none)",
        repository="smartywu/big-lama",
        revision="05cb2be7f8dbe6ca7c6e78f4fc827a4b2baaa4a9",
        file="big-lama.zip",
        sha256="f1b358ca24093b93a106183b98a3dea6e8ed09f3b43ea7251eb2c81e7b4575f6",
    )
}

# It has a subdirectory for each name, with the weights, their recipe and their model card.
BUILTIN_DIRECTORY = Path(__file__).parent / "builtin"
BUILTIN_WEIGHTS = {
    "lite.coco": "A general model for inpainting and outpainting at 256 px",
    "cmgan-small.coco": "Reference checkpoint of cmgan-small, at 128 px",
    "lama-small.coco": "Reference checkpoint of lama-small, under the same budget",
    "context-encoder-small.coco": "Reference checkpoint of context-encoder-small, likewise",
}


def resolve_weights_path(weights: str | os.PathLike[str]) -> Path:
    """A built-in name takes precedence over a directory of that name, which `./NAME` reaches."""
    return BUILTIN_DIRECTORY / weights if weights in BUILTIN_WEIGHTS else Path(weights)
