"""Photos and masks as Python callers hold them: paths, PIL images and arrays."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.photos import Picture, read_picture
from inpaint_zoo.photos.raster import Raster
from inpaint_zoo.photos.reading import DAMAGE, require_within_limit

Photo = PathLike | Picture | Image.Image | np.ndarray


def is_path(photo: object) -> bool:
    return isinstance(photo, str | os.PathLike)


def is_folder(photo: Any) -> bool:
    return is_path(photo) and Path(photo).is_dir()


def name_of(photo: Any, role: str) -> str:
    return f"the {role} {os.fspath(photo)}" if is_path(photo) else f"the {role}"


def as_picture(photo: Photo, role: str = "photo") -> Picture:
    if isinstance(photo, Picture):
        return photo
    if isinstance(photo, str | os.PathLike):
        return read_picture(Path(photo))
    if not isinstance(photo, Image.Image | np.ndarray):
        raise UserError(f"The {role} must be a path, a PIL image or an array, not {type(photo)}.")
    try:
        if isinstance(photo, Image.Image):
            require_within_limit(photo.size)
            return Picture.of_image(photo)
        is_labels = role == "mask" and photo.dtype.kind in "iu" and photo.dtype.itemsize > 2
        raster = Raster.of_array(photo.clip(0, 65535).astype(np.uint16) if is_labels else photo)
        require_within_limit(raster.shape)
        return Picture(raster)
    except DAMAGE as error:
        raise UserError(f"Cannot use the {role}: {error}.") from None


def check_float_range(photo: Photo, mask: np.ndarray | None = None) -> None:
    """Refuse a float array that is not in [0, 1] outside `mask`, such as one from 0 to 255."""
    if isinstance(photo, np.ndarray) and photo.dtype.kind == "f":
        known = photo if mask is None else photo[~mask]
        known = known[np.isfinite(known)]
        if known.size and not -0.5 < (low := known.min()) <= (high := known.max()) < 1.5:
            raise UserError(
                f"The pixels of a float array must lie in [0, 1], not in [{low:g}, {high:g}]. "
                "Rescale it, or pass an integer array or a TIFF file."
            )


def like(given: Photo, result: Picture) -> Any:
    """Return an array for an array, a PIL image for a PIL image, and else the `Picture`."""
    if isinstance(given, np.ndarray):
        pixels = result.raster.to_array().astype(given.dtype, copy=False)
        return pixels.reshape(*result.raster.shape, *given.shape[2:])
    return result.to_image() if isinstance(given, Image.Image) else result
