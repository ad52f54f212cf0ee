"""Released weights are fetched and converted once, and then read from the cache."""

import logging
from contextlib import suppress
from pathlib import Path

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import cache_folder, sha256
from inpaint_zoo.weights.catalogue import RELEASES, Release
from inpaint_zoo.weights.released.recognition import recognize
from inpaint_zoo.weights.released.unpickling import read_tensors
from inpaint_zoo.weights.saved import Saved, read_saved, write_saved

log = logging.getLogger(__name__)


def import_release(name: str) -> Saved:
    release = RELEASES[name]
    return _cached(release.sha256) or _converted(_fetched(name, release), release.sha256)


def import_file(path: Path) -> Saved:
    """A file is known by its content, so a release that was supplied by hand serves its name."""
    content = sha256(path)
    return _cached(content) or _converted(path, content)


def converted_folder(content: str) -> Path:
    return cache_folder() / "weights" / content


def _cached(content: str) -> Saved | None:
    with suppress(UserError):
        return read_saved(converted_folder(content))
    return None


def _converted(path: Path, content: str) -> Saved:
    saved = recognize(read_tensors(path), path)
    saved = saved._replace(imported={**(saved.imported or {}), "sha256": content})
    with suppress(OSError):  # Without a cache, the next call converts again.
        write_saved(saved, converted_folder(content))
    return saved


def _fetched(name: str, release: Release) -> Path:
    # Cached weights do not need the Hub client, which is slow to import.
    from inpaint_zoo.pretrained.hub import download_hub_file

    log.info("Fetching %s from %s. Licence: %s.", name, release.repository, release.licence)
    url = f"https://huggingface.co/{release.repository}/resolve/{release.revision}/{release.file}"
    hint = (
        f"You can also download {url} another way and pass it once as --model, after which the "
        "name works too. Or use the built-in weights, which need no download: --model lite.coco."
    )
    file = download_hub_file(release.repository, [release.file], hint, release.revision, name)
    if sha256(file) != release.sha256:
        raise UserError(f"{file} does not have the published hash of {name}. Delete it. {hint}")
    return file
