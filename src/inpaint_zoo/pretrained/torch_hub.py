"""Weight files in torch's hub folder, whose names end in the start of their SHA-256."""

from pathlib import Path

import torch

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import sha256
from inpaint_zoo.pretrained.http_download import download_file


def get_checkpoint_path(url: str) -> Path:
    return Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])


def checked_file(name: str, url: str, alternative: str) -> Path:
    """Return the file, downloading it if need be. One that is already there is checked too."""
    file = get_checkpoint_path(url)
    hash_prefix = file.stem.rpartition("-")[2]

    def has_expected_hash(path: Path) -> bool:
        return sha256(path).startswith(hash_prefix)

    if not file.exists():
        download_file(name, url, file, alternative, has_expected_hash)
    elif not has_expected_hash(file):
        raise UserError(
            f"{file} does not have the published hash. Delete it, and it is fetched again."
        )
    return file
