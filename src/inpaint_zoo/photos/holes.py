"""Finding the hole in a mask, however it was saved."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.mask_layers import decode_layer
from inpaint_zoo.photos.mask_levels import (
    Levels,
    choose_background,
    compute_distance,
    find_levels,
    get_border,
    subsample,
)
from inpaint_zoo.photos.picture import Picture
from inpaint_zoo.photos.polarity import AmbiguousMask, Polarity
from inpaint_zoo.photos.raster import CMYK, Raster
from inpaint_zoo.photos.reading import read_picture

# A lossless mask whose values stay below this holds labels, such as 0/1 or segment ids.
MOST_LABELS = 64
MOST_MIDTONES = 0.4
_SQUARE = np.ones((3, 3), np.uint8)


def read_mask(path: Path, threshold: float = 0.5, polarity: Polarity | None = None) -> np.ndarray:
    return hole_of(read_picture(path), f"The mask {path}", threshold, polarity)


def require_hole_and_photo(
    hole: np.ndarray, name: str, polarity: Polarity | None = None
) -> np.ndarray:
    if hole.all() or not hole.any():
        fault = "is all hole" if hole.any() else "has no hole"
        colors = "black on white" if polarity == "black" else "white on black"
        raise UserError(f"{name} {fault}. Paint the hole {colors}.")
    return hole


def hole_of(
    mask: Picture,
    name: str,
    threshold: float = 0.5,
    polarity: Polarity | None = None,
    image: Raster | None = None,
) -> np.ndarray:
    """Return a boolean hole: bright or labelled pixels, strokes on a layer, or an erased part.

    Args:
        name: the subject of an error message.
        threshold: for soft edges, the fraction of the contrast between background and hole.
        polarity: the colour of the hole, if the user stated it.
        image: the image that the mask belongs to, of which it may be a partly erased copy.

    Raises:
        AmbiguousMask: if `polarity` is None and more than one region could be the hole.
    """
    raster = _normalize_samples(mask.raster)
    if raster.alpha is not None and raster.alpha.min() <= raster.alpha.max() / 2:
        if (hole := decode_layer(raster, name, threshold, polarity, image)) is not None:
            return hole
        padding_color = raster.white if polarity == "black" else 0
        colors = np.where(raster.alpha[..., None] > 0, raster.colour, padding_color)
        raster = replace(raster, colour=colors.astype(raster.colour.dtype))
    return _decode_opaque(replace(mask, raster=raster), name, threshold, polarity)


def _normalize_samples(raster: Raster) -> Raster:
    """Return grey or RGB in a type that OpenCV takes. NaN and negative labels become 0."""
    if raster.channels == CMYK:
        return Raster.of_image(raster.to_image().convert("RGB"))
    if raster.colour.dtype in (np.uint8, np.uint16):
        return raster
    if raster.colour.dtype.kind == "f":
        return replace(raster, colour=np.nan_to_num(raster.colour))
    return Raster.of_array(raster.to_array().astype(np.int64).clip(0, 65535).astype(np.uint16))


def _decode_opaque(
    mask: Picture, name: str, threshold: float, polarity: Polarity | None
) -> np.ndarray:
    raster, is_black = mask.raster, polarity == "black"
    planes = np.moveaxis(raster.colour, 2, 0)
    brightest, palest = reduce(np.maximum, planes), reduce(np.minimum, planes)
    is_gray = np.array_equal(brightest, palest)
    low, high = brightest.min(), brightest.max()
    if is_gray and low == high:
        return np.full(raster.shape, (high > 0) ^ is_black)
    if is_gray and ((brightest == low) | (brightest == high)).all():
        return brightest == (low if is_black else high)
    is_exact = mask.metadata.lossless and (brightest.dtype.kind == "u" or not (brightest % 1).any())
    if is_exact and high < MOST_LABELS and low < high:
        # Without a 0, the lowest label may be the object, as in a trimap of 1, 2 and 3.
        if polarity is None and low > 0 and (get_border(brightest) > low).mean() > 0.5:
            raise AmbiguousMask(
                f"{name} is ambiguous: its labels start at {low:g}, but another label covers most "
                "of the frame's border. Paint the hole white on black."
            )
        return (brightest > low) ^ is_black

    levels = find_levels(raster.colour)
    level_count = len(levels.colors)
    is_on_white = (
        not is_gray and polarity != "white" and _has_strokes_on_white(mask, brightest, palest)
    )
    if is_on_white and polarity is None and level_count == 2 and levels.border_index == 0:
        if levels.colors[0].max() >= raster.white / 3:
            raise AmbiguousMask(
                f"{name} is ambiguous: the hole could be its white part, or the colour on the "
                "frame's border. Paint the hole white on black."
            )
        is_on_white = False
    if is_on_white:
        strength = raster.white - palest
    elif is_black and (level_count < 3 or levels.border_index == level_count - 1):
        strength = palest.max() - palest
    else:
        strength = brightest
    if not (is_exact and _has_dim_labels(strength)):
        _require_few_midtones(raster, strength, levels, name)

    if is_black and strength is brightest:  # Among several labels, the hole is the black one.
        return ~_decode_opaque(mask, name, threshold, "white")
    if level_count < 2:
        return _apply_threshold(strength, None, is_exact, threshold)
    if strength is not brightest:
        index: int | None = int(levels.colors.min(1).argmax())
    else:
        index = 0 if polarity else choose_background(levels, _get_palette_color(mask))
    if index is None:
        raise AmbiguousMask(
            f"{name} is ambiguous: it has {level_count} flat colours, and more than one of them "
            "could be the background. Paint the hole white on black."
        )
    background = levels.colors[index]
    contrast = np.delete(compute_distance(levels.colors, background), index).min()
    is_one_bright_label = level_count == 2 and contrast > 0.75 * float(high - low)
    if is_one_bright_label and index == 0 and background.max() < levels.colors.max() / 3:
        return _apply_threshold(strength, None, is_exact, threshold)
    distance = compute_distance(raster.colour, background)
    return _apply_threshold(distance, float(contrast), is_exact, threshold)


def _get_palette_color(mask: Picture) -> np.ndarray | None:
    color = mask.metadata.first_palette_color
    return None if color is None else np.array(color[: mask.raster.channels])


def _has_strokes_on_white(mask: Picture, brightest: np.ndarray, palest: np.ndarray) -> bool:
    white, brightest, palest = mask.raster.white, subsample(brightest), subsample(palest)
    white_count = np.count_nonzero(palest > 0.8 * white)
    black_count = np.count_nonzero(brightest < 0.2 * white)
    min_saturation = (0.1 if mask.metadata.lossless else 0.25) * white
    return bool(white_count > 20 * black_count and (brightest - palest > min_saturation).any())


def _require_few_midtones(raster: Raster, strength: np.ndarray, levels: Levels, name: str) -> None:
    low, high = float(strength.min()), float(strength.max())
    is_midtone = np.abs(subsample(strength) - (low + high) / 2) < 0.375 * (high - low)
    for color in levels.colors:
        is_midtone &= compute_distance(subsample(raster.colour), color) > levels.tolerance
    if is_midtone.mean() > MOST_MIDTONES:
        raise UserError(
            f"{name} looks like a photo: much of it is neither dark nor bright. "
            "Paint the hole white on black."
        )


def _apply_threshold(
    strength: np.ndarray, contrast: float | None, is_exact: bool, threshold: float
) -> np.ndarray:
    """`contrast` is the strength of the faintest known label above the background."""
    low = float(strength.min())
    if is_exact and _has_dim_labels(strength, contrast):
        return strength > low
    return strength > low + threshold * (contrast or float(strength.max()) - low)


def _has_dim_labels(strength: np.ndarray, contrast: float | None = None) -> bool:
    """Labels are flat regions or distinct lines. The dim pixels of a soft edge or noise are not."""
    low = float(strength.min())
    contrast = contrast or float(strength.max()) - low
    dim = (strength > low) & (strength <= low + contrast / 2)
    if not (count := np.count_nonzero(dim)):
        return False
    strength = np.ascontiguousarray(strength)
    is_peak = cv2.dilate(strength, _SQUARE) == strength
    is_flat = is_peak & (cv2.erode(strength, _SQUARE) == strength)
    # What was once a JPEG has a flat background too, with ringing that dips below it.
    has_background = np.count_nonzero(is_flat & (strength == low)) > 0.02 * strength.size
    is_label = is_peak if strength[dim].min() >= low + contrast / 8 else is_flat
    return bool(has_background and np.count_nonzero(dim & is_label) > count / 2)
