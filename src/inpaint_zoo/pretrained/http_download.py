"""Atomic download of a file that is not on the Hugging Face Hub."""

import urllib.request
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import is_offline_mode
from huggingface_hub.errors import OfflineModeIsEnabled
from tqdm import tqdm

from inpaint_zoo.files import write_atomically
from inpaint_zoo.pretrained.download_errors import translate_download_errors

# The limit on connecting and on each read, not on the whole transfer.
TIMEOUT_SECONDS = 30.0
CHUNK_BYTES = 2**20


def download_file(
    name: str, url: str, destination: Path, hint: str, is_valid: Callable[[Path], bool] | None
) -> None:
    """Download `url`. `destination` appears only once it is complete and passes `is_valid`.

    The message of a failure begins with `name` and ends with `hint`.
    """
    remedy = f"Try again, or download it another way and save it as {destination}. {hint}"
    with translate_download_errors(name, url, remedy):
        if is_offline_mode():
            raise OfflineModeIsEnabled
        destination.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(destination) as partial_file:
            byte_count = _write_response(url, partial_file)
            if is_valid and not is_valid(partial_file):
                raise OSError(f"the {byte_count:,} bytes received fail the integrity check")


def _write_response(url: str, file: Path) -> int:
    """Write the response body to `file`, and return its size in bytes."""
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, file.open("wb") as out:
        expected_size = response.length
        with tqdm(total=expected_size, unit="B", unit_scale=True, disable=None) as progress:
            while chunk := response.read(CHUNK_BYTES):
                progress.update(out.write(chunk))
        size = out.tell()
    # `read` reports a dropped connection as an ordinary end of file.
    if expected_size is not None and size != expected_size:
        raise OSError(f"the connection closed after {size:,} of {expected_size:,} bytes")
    return size
