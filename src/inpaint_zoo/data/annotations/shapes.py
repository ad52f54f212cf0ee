"""The forms in which tools write the shape of a COCO instance, reduced to COCO's own."""

import math
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from inpaint_zoo.data.annotations.rle import decode_segmentation

MIN_POLYGON_POINTS = 3
# Rasterising costs memory in proportion to a polygon's perimeter, also outside the image.
MAX_COORDINATE_RATIO = 10

Shape = list[list[float]] | dict[str, Any]


def parse_shape(annotation: dict[str, Any]) -> Shape:
    """Return flat polygons or run lengths. An entry with only a `bbox` is that rectangle.

    Raises:
        ValueError: with the cause, if the entry has no shape that can be read.
    """
    segmentation = annotation.get("segmentation")
    if not has_outline(annotation):
        return _parse_box(annotation.get("bbox"))
    if isinstance(segmentation, dict):
        return _parse_run_lengths(segmentation)
    if not isinstance(segmentation, list):
        raise ValueError(f"its segmentation is {segmentation!r:.40}, not polygons or run lengths")
    is_one_polygon = not isinstance(segmentation[0], list) or all(map(_is_point, segmentation))
    polygons = list(map(_parse_polygon, [segmentation] if is_one_polygon else segmentation))
    # A part with fewer points has no area. pycocotools would take two points for a box.
    if not (polygons := [part for part in polygons if len(part) >= 2 * MIN_POLYGON_POINTS]):
        raise ValueError(f"its polygon has fewer than {MIN_POLYGON_POINTS} points")
    return polygons


def has_outline(annotation: dict[str, Any]) -> bool:
    return annotation.get("segmentation") not in (None, [], [[]], {}, "")


def rasterize_shape(shape: Shape, height: int, width: int) -> np.ndarray:
    """Return a 0/1 mask. Coordinates that all lie in [0, 1] are fractions of the image's sides."""
    if isinstance(shape, list):
        polygons = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in shape]
        points, sides = np.concatenate(polygons), np.array([width, height])
        # Rounding leaves a normalised coordinate slightly outside [0, 1].
        if np.abs(points).max() < 1.01 and (points % 1).any():
            polygons = [polygon * sides for polygon in polygons]
        elif (
            (points.min(0) > sides).any()
            or (points.max(0) < 0).any()
            or np.abs(points).max() > MAX_COORDINATE_RATIO * sides.max()
        ):
            raise ValueError(f"its polygon lies outside the image of {width}x{height} px")
        shape = [polygon.ravel().tolist() for polygon in polygons]
    return decode_segmentation(shape, height, width)


def parse_integer(value: Any, name: str) -> int:
    """Accept 256, 256.0 and "256"."""
    try:
        if float(value).is_integer():
            return int(float(value))
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"its {name} is {value!r:.40}, not an integer")


def _is_point(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and not isinstance(value[0], list)


def _parse_polygon(polygon: Any) -> list[float]:
    if isinstance(polygon, list) and polygon and all(map(_is_point, polygon)):
        polygon = list(chain.from_iterable(polygon))
    if isinstance(polygon, list) and polygon and isinstance(polygon[0], str):
        with suppress(ValueError, TypeError):  # Converters from XML leave numbers as strings.
            polygon = list(map(float, polygon))
    if not _is_finite_list(polygon):
        raise ValueError(f"its polygon {polygon!r:.40} is not a list of finite numbers")
    if len(polygon) % 2:
        raise ValueError(f"its polygon has an odd number of coordinates, {len(polygon)}")
    return polygon


def _parse_box(box: Any) -> Shape:
    if not (_is_finite_list(box) and len(box) == 4 and min(box[2:]) > 0):
        raise ValueError("it has no segmentation, and no bbox with a positive width and height")
    left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
    return [[left, top, right, top, right, bottom, left, bottom]]


def _parse_run_lengths(code: dict[str, Any]) -> Shape:
    size, counts = code.get("size"), code.get("counts")
    if not (isinstance(size, list) and len(size) == 2 and isinstance(counts, str | list)):
        raise ValueError("its run lengths need `counts` and a `size` of [height, width]")
    height, width = (parse_integer(side, "size") for side in size)
    lengths = _decompress_run_lengths(counts) if isinstance(counts, str) else counts
    if not _is_finite_list(lengths) or sum(lengths) != height * width or min(lengths) < 0:
        raise ValueError(f"its run lengths do not add up to {width}x{height} px")
    return {"size": [height, width], "counts": counts}


def _decompress_run_lengths(text: str) -> list[int]:
    """Decode COCO's string. pycocotools would leave the rest of a short mask uninitialised.

    Each character is 48 plus five bits of a signed value and a continuation bit. From the fourth
    on, a value is the difference from the length two before it.
    """
    lengths: list[int] = []
    value = shift = 0
    for byte in text.encode(errors="replace"):
        bits = byte - 48
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (bits & 16) << (shift - 4)
            lengths.append(value + lengths[-2] if len(lengths) > 2 else value)
            value = shift = 0
    return lengths


def _is_finite_list(values: Any) -> bool:
    try:
        return isinstance(values, list) and math.isfinite(sum(values))
    except (TypeError, OverflowError):
        return False
