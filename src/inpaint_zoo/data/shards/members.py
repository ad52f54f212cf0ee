"""Which member of a WebDataset sample is the image, where another tool stored several."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos import EXTENSIONS
from inpaint_zoo.photos.reading import DAMAGE

# Words in a field name, as in `0.target.png`. An image word is preferred to no word, and no word
# to an input word. A field with a label word is never the image.
_IMAGE_WORDS = {"gt", "target", "original", "clean", "hr", "image", "img", "photo", "rgb", "color"}
_INPUT_WORDS = {"input", "masked", "lr", "noisy", "thumb", "thumbnail", "preview"}
_LABEL_WORDS = {"mask", "label", "labels", "seg", "segmentation", "depth", "alpha", "edge", "edges"}
COMPARED_SAMPLE_COUNT = 8
# An image has at least this many times the colours of its mask or label map.
MIN_COLOR_RATIO = 4


def list_image_fields(sample: Mapping[str, bytes]) -> tuple[str, ...]:
    """Return fields such as `jpg` and `input.jpg`."""
    return tuple(sorted(field for field in sample if f".{field}".endswith(EXTENSIONS)))


def select_image_field(
    shard: Path, fields: Sequence[str], samples: Sequence[Mapping[str, bytes]]
) -> str | None:
    """Select by name, and among equals by content. Return None if all `fields` are labels."""
    ranks = {field: rank for field in fields if (rank := _rank_field(field)) is not None}
    candidates = [field for field, rank in ranks.items() if rank == min(ranks.values())]
    if len(candidates) <= 1:
        return candidates[0] if candidates else None
    color_counts = {
        field: sum(_count_colors(sample[field]) for sample in samples[:COMPARED_SAMPLE_COUNT])
        for field in candidates
    }
    best, second = sorted(candidates, key=color_counts.__getitem__, reverse=True)[:2]
    if color_counts[best] < MIN_COLOR_RATIO * color_counts[second]:
        raise UserError(
            f"The samples of {shard} have several images, KEY.{best} and KEY.{second}, and "
            "neither is a mask. Name the ground truth KEY.image.EXTENSION, or remove the other."
        )
    return best


def _rank_field(field: str) -> int | None:
    words = set(re.findall("[a-z]+", field))
    if words & _LABEL_WORDS:
        return None
    return 2 if words & _INPUT_WORDS else 0 if words & _IMAGE_WORDS else 1


def _count_colors(content: bytes) -> int:
    """Count on a grid of pixels, without interpolation. An unreadable image has none."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            pixels = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST).convert("RGB"))
    except (*DAMAGE, Image.DecompressionBombError):
        return 0
    return len(np.unique(pixels @ np.array([1, 256, 256**2])))
