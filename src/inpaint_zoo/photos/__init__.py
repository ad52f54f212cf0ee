"""Finding, reading and writing image files."""

from inpaint_zoo.photos.finding import EXTENSIONS, find_photos
from inpaint_zoo.photos.holes import hole_of, read_mask, require_hole_and_photo
from inpaint_zoo.photos.picture import Picture
from inpaint_zoo.photos.polarity import AmbiguousMask, Polarity, check_polarity, split_polarity
from inpaint_zoo.photos.reading import (
    QUARTER_TURNS,
    UnreadablePhoto,
    read_photo,
    read_picture,
    stored_layout,
)
from inpaint_zoo.photos.tensors import quantize, to_pixels, to_tensor, with_hole_shown

__all__ = [
    "EXTENSIONS",
    "QUARTER_TURNS",
    "AmbiguousMask",
    "Picture",
    "Polarity",
    "UnreadablePhoto",
    "check_polarity",
    "find_photos",
    "hole_of",
    "quantize",
    "read_mask",
    "read_photo",
    "read_picture",
    "require_hole_and_photo",
    "split_polarity",
    "stored_layout",
    "to_pixels",
    "to_tensor",
    "with_hole_shown",
]
