"""The hole in a mask with transparency: strokes on a clear layer, or an erased part."""

from functools import reduce

import cv2
import numpy as np

from inpaint_zoo.photos.mask_levels import (
    compute_distance,
    count_colors,
    find_levels,
    get_border,
    sample_flatness,
    subsample,
)
from inpaint_zoo.photos.polarity import AmbiguousMask, Polarity
from inpaint_zoo.photos.raster import Raster, to_rgb

FEW_COLORS = 8
# Strokes seldom cover more than this fraction of the frame.
MAX_STROKE_FRACTION = 0.6
# A colour that covers less than this fraction of the opaque pixels is ignored.
MIN_COLOR_FRACTION = 0.001
# In pixels. A clear margin of up to this width is left by cropping, and is no hole.
MAX_CROP_MARGIN = 2


def has_same_alpha(mask: Raster, image: Raster) -> bool:
    if mask.alpha is None or image.alpha is None:
        return False
    return np.array_equal(mask.alpha, image.alpha)


def decode_layer(
    mask: Raster, name: str, threshold: float, polarity: Polarity | None, image: Raster | None
) -> np.ndarray | None:
    """Return the hole, or None if the clear part is only padding round an opaque mask."""
    alpha = mask.alpha
    assert alpha is not None
    if not alpha.any():
        return np.zeros(mask.shape, bool)
    # The median opacity, not the highest: a translucent brush builds up where its strokes cross.
    opaque = alpha > threshold * np.median(alpha[alpha > 0])
    opaque_fraction = float(opaque.mean())
    if _is_copy_of(mask, opaque, image) or _is_photograph(mask, opaque, opaque_fraction):
        return ~opaque

    brightness = reduce(np.maximum, np.moveaxis(mask.colour, 2, 0))
    colors = mask.shares(subsample(mask.colour)[subsample(opaque)])
    if not len(colors):
        colors = mask.shares(mask.colour[opaque])
    if not len(colors):
        return opaque
    bright_fraction, black_fraction = (colors.max(1) > 0.8).mean(), (colors.max(1) < 0.2).mean()
    is_two_tone = min(bright_fraction, black_fraction) > MIN_COLOR_FRACTION
    base_color = np.median(colors, 0)
    has_marks = (compute_distance(colors, base_color) > 0.2).mean() > MIN_COLOR_FRACTION
    is_black, is_white = base_color.max() < 0.2, base_color.min() > 0.75
    is_sheet = get_border(opaque).mean() > 0.5 and (
        opaque_fraction > MAX_STROKE_FRACTION or is_two_tone
    )

    margin = _measure_padding(opaque)
    if is_sheet and has_marks and margin is not None and (is_black or margin <= MAX_CROP_MARGIN):
        return None
    white_fraction = (colors.min(1) > 0.75).mean()
    is_black_and_white = white_fraction > max(MIN_COLOR_FRACTION, 0.9 - black_fraction)
    if is_two_tone and (polarity or (not is_sheet and is_black_and_white)):
        return opaque & ((brightness > mask.white / 2) ^ (polarity == "black"))
    strokes = opaque if is_sheet else opaque | _find_faint_strokes(alpha, threshold)
    if polarity and (is_black or is_white or is_sheet):
        return strokes if is_black == (polarity == "black") else ~strokes
    if not is_sheet:
        return strokes
    if (is_black and not has_marks) or (is_white and has_marks and margin is None):
        return ~opaque
    raise AmbiguousMask(
        f"{name} is ambiguous: the hole could be its transparent part ({1 - opaque_fraction:.0%}) "
        "or what is painted on it. Paint the hole white on black, without transparency."
    )


def _find_faint_strokes(alpha: np.ndarray, threshold: float) -> np.ndarray:
    """Apply `threshold` to the lowest flat opacity, since strokes may differ in opacity."""
    levels = find_levels(alpha[..., None])
    if len(levels.colors) < 2 or levels.colors[0, 0] > 0:
        return np.zeros(alpha.shape, bool)
    return alpha > threshold * float(levels.colors[1, 0])


def _is_copy_of(mask: Raster, opaque: np.ndarray, image: Raster | None) -> bool:
    """Return whether the opaque pixels of `mask` show `image`, from which a part was erased."""
    if image is None or image.shape != mask.shape:
        return False
    if has_same_alpha(mask, image) and np.array_equal(mask.colour, image.colour):
        return True
    mask_rgb, image_rgb = (
        to_rgb(raster.shares(subsample(raster.colour)[subsample(opaque)]))
        for raster in (mask, image)
    )
    if not mask_rgb.size:
        return False
    # Strokes of one colour may match the image beneath them by chance, and prove nothing.
    deviation = np.abs(mask_rgb - mask_rgb.mean(0)).mean()
    return bool(deviation > 0.004 and np.abs(mask_rgb - image_rgb).mean() < deviation / 4)


def _is_photograph(mask: Raster, opaque: np.ndarray, opaque_fraction: float) -> bool:
    """Strokes and labels have few colours, or flat regions."""
    colors = subsample(mask.colour)[subsample(opaque)]
    if len(colors) < 64:
        return False
    counts = count_colors(colors)[1]
    is_colorful = (colors.min(1) < colors.max(1)).any()
    if opaque_fraction > MAX_STROKE_FRACTION and len(counts) > FEW_COLORS and is_colorful:
        return True
    if colors.std(0).max() <= colors.max() / 32 or counts[:FEW_COLORS].sum() >= 0.8 * len(colors):
        return False
    is_flat = sample_flatness(mask.colour)[1][sample_flatness(opaque[..., None])[0][:, 0]]
    return not is_flat.size or bool(is_flat.mean() < 0.6)


def _measure_padding(opaque: np.ndarray) -> int | None:
    """Return the widest clear margin if the opaque pixels form one rectangle, and else None."""
    left, top, width, height = cv2.boundingRect(opaque.view(np.uint8))
    if np.count_nonzero(opaque) < width * height:
        return None
    return max(left, top, opaque.shape[1] - left - width, opaque.shape[0] - top - height)
