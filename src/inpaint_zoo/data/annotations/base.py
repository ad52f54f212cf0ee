"""What every annotation format promises."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos import QUARTER_TURNS, UnreadablePhoto, stored_layout

Size = tuple[int, ...]


class MissingAnnotation(UserError):
    """The photo can be used, but nothing is known of its objects."""


class BadAnnotation(UnreadablePhoto):
    """An annotation that is malformed or does not fit its photo. The message names the file."""


class Annotations(ABC):
    description: str
    # The file or the folder that holds them.
    location: Path
    # What was skipped or reinterpreted in them as a whole.
    warnings: Sequence[str] = ()

    @abstractmethod
    def instances(self, photo: Path, size: Size) -> np.ndarray:
        """Return the objects of the upright photo, resized to `size`, as `(N, H, W)` booleans."""


class Alignment:
    """Brings a map that was drawn on a photo to that photo's upright frame, at `size`.

    A map is taken to be upright, unless only the photo's stored, unrotated size fits it.
    """

    def __init__(self, photo: Path, source: Path, drawn: Size, size: Size) -> None:
        stored, orientation = stored_layout(photo)
        upright = stored[::-1] if orientation in QUARTER_TURNS else stored
        if drawn not in (upright, stored):
            raise BadAnnotation(
                f"{source} describes a photo of {drawn[1]}x{drawn[0]} px, but {photo} is "
                f"{upright[1]}x{upright[0]} px. Annotate the photos at the size they have."
            )
        self.orientation = None if drawn == upright else orientation
        self.size = size

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        if self.orientation:
            image = Image.fromarray(labels)
            image.getexif()[ExifTags.Base.Orientation] = self.orientation
            labels = np.asarray(ImageOps.exif_transpose(image))
        return resize_labels(labels, self.size)


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(labels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def stack(masks: list[np.ndarray], size: Size) -> np.ndarray:
    return np.array(masks, bool).reshape(len(masks), *size)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@contextmanager
def parsing(path: Path, what: str) -> Iterator[None]:
    """Turn whatever goes wrong while reading `path` into a message that names it."""
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise BadAnnotation(f"Cannot read {path} as {what}: {cause}. Mend or remove it.") from error
