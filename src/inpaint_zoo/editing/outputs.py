"""Where edited photos go."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.photos import EXTENSIONS, Picture, find_photos
from inpaint_zoo.photos.encoding import FORMATS, require_fit
from inpaint_zoo.photos.finding import record_result

log = logging.getLogger(__name__)


def photos_in(folder: Path, *apart: Path) -> list[str]:
    """Return the folder's photos, without those in the `apart` folders or files inside it."""
    root = folder.resolve()
    inside = [path.resolve().relative_to(root) for path in apart if root in path.resolve().parents]
    names = [
        name for name in find_photos(folder) if not any(map(Path(name).is_relative_to, inside))
    ]
    if not names:
        raise UserError(f"The folder {folder} holds no photos. Add some: {' '.join(EXTENSIONS)}.")
    return names


def output_folder(out: PathLike | None) -> Path:
    if out is None:
        raise UserError("A folder of photos needs `out`, the folder to write to.")
    if Path(out).is_file() or (Path(out).suffix.lower() in EXTENSIONS and not Path(out).is_dir()):
        raise UserError(f"The input is a folder, so --out must be one too, not {out}.")
    return Path(out)


def is_folder_name(out: PathLike) -> bool:
    return Path(out).is_dir() or os.fspath(out).endswith(("/", os.sep))


def output_file(photo: object, out: PathLike, format: str | None) -> Path:
    """An `out` that is a folder, or ends in a slash, gets a file of the photo's name."""
    if is_folder_name(out):
        if not isinstance(photo, str | os.PathLike):
            raise UserError(f"{out} is a folder, and the photo has no name. Name a file.")
        return with_format(Path(out, Path(photo).name), format)
    named = (with_format(Path(out), format).suffix.lower(), Path(out).suffix.lower())
    if len({FORMATS.get(suffix, suffix) for suffix in named}) > 1:
        raise UserError(f"--format {format} contradicts {out}. Leave it out.")
    return Path(out)


def with_format(file: Path, format: str | None) -> Path:
    if format is None:
        return file
    suffix = "." + format.lower().lstrip(".")
    if suffix not in (*EXTENSIONS, ".gif"):
        raise unknown("format", format, (extension[1:] for extension in EXTENSIONS))
    return file.with_suffix(suffix)


def numbered(file: Path, count: int) -> list[Path]:
    if count == 1:
        return [file]
    return [file.with_stem(f"{file.stem}-{number}") for number in range(1, count + 1)]


def find_replaced_inputs(inputs: Sequence[Path], targets: Sequence[Path]) -> set[Path]:
    """Return the `targets` that are one of the `inputs`, under any name, link or letter case."""

    def get_file_id(path: Path, follow_symlinks: bool) -> tuple[int, int] | None:
        with suppress(OSError):
            status = path.stat(follow_symlinks=follow_symlinks)
            return status.st_dev, status.st_ino
        return None

    input_ids = {get_file_id(path, follow) for path in inputs for follow in (True, False)} - {None}
    return {target for target in targets if get_file_id(target, False) in input_ids}


@contextmanager
def register_results(photo: object, targets: Sequence[Path]) -> Iterator[None]:
    """Exclude the `targets` that the block writes from data sets, unless one replaces `photo`."""
    inputs = [Path(photo)] if isinstance(photo, str | os.PathLike) else []
    replaced_inputs = find_replaced_inputs(inputs, targets)
    yield
    for target in targets:
        if target in replaced_inputs:
            log.warning("The result has replaced the original %s.", target)
        else:
            record_result(target)


def check_target(
    target: Path,
    picture: Picture,
    shape: tuple[int, int],
    name: str,
    mask: np.ndarray | None = None,
) -> None:
    """Refuse a format that cannot hold the result. The samples under `mask` will be replaced."""
    raster = picture.raster
    if mask is not None and not raster.is_displayable():
        raster = replace(raster, colour=np.where(mask[..., None], 0, raster.colour))
    try:
        require_fit(target, raster, picture.metadata, shape)
    except UserError as error:
        raise UserError(f"Cannot save the result for {name}. {error}") from None


@dataclass
class MetadataFilter:
    """Strips the metadata of results, or warns once that they keep a GPS position."""

    strip_metadata: bool
    _has_warned: bool = field(default=False, repr=False)

    def apply(self, picture: Picture, name: str, is_saved: bool) -> Picture:
        if self.strip_metadata:
            return replace(picture, metadata=picture.metadata.strip_descriptions())
        if is_saved and picture.metadata.has_position and not self._has_warned:
            self._has_warned = True
            log.warning(
                "The result keeps the GPS position of %s. Pass --strip-metadata to remove it.", name
            )
        return picture
