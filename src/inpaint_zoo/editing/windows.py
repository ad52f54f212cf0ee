"""Where a network looks, and at what scale, to fill the holes of a photo of any size.

A window depends on its holes alone, so a photo and a crop that holds the window get one fill.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from inpaint_zoo.inpainter import Inpainter

Box = tuple[slice, slice]
# For a model that was not trained at any size.
USUAL_SIZE = 512
# A window is not resampled to gain less than this.
SLACK = 4 / 3


@dataclass(frozen=True)
class Reach:
    """What a network copes with in one pass, in its own pixels.

    Attributes:
        size: the side that it was trained at.
        thickness: of the thickest hole that it fills well.
        context: how much it should see on each side of a hole.
        tile: the longest side that it is given.
    """

    size: int
    thickness: int
    context: int
    tile: int

    @property
    def is_fixed(self) -> bool:
        return self.tile == self.size

    @classmethod
    def of(cls, inpainter: Inpainter, working_size: int | None = None) -> Self:
        if size := inpainter.sizes.fixed:
            return cls(size, size // 2, size // 4, size)
        size = working_size or inpainter.native_size or USUAL_SIZE
        return cls(size, size, size // 2, max(1024, 2 * size))


class Window(NamedTuple):
    """A crop, the holes in it that it is to fill, and the `(height, width)` to work at."""

    box: Box
    own: np.ndarray
    working_shape: tuple[int, int]


def bounds(region: np.ndarray, margin: int = 0) -> Box:
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return (
        slice(max(0, top - margin), min(region.shape[0], top + height + margin)),
        slice(max(0, left - margin), min(region.shape[1], left + width + margin)),
    )


def depth(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest one outside `region`."""
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def windows(hole: np.ndarray, reach: Reach) -> Iterator[Window]:
    """Yield a window for each group of holes that lie within one another's context."""
    for own, corner in _groups(hole, reach.context):
        window = _window(own, corner, hole.shape, reach)
        shrink = max(window.own.shape) / max(window.working_shape)
        # What reaches far from a thick hole, such as a wire, need not share its coarse scale.
        if shrink >= 2 and (thin := _thin_outliers(window.own, reach)).any():
            start = (window.box[0].start, window.box[1].start)
            yield _window(window.own & ~thin, start, hole.shape, reach)
            for part, (top, left) in _groups(thin, reach.context):
                yield _window(part, (start[0] + top, start[1] + left), hole.shape, reach)
        else:
            yield window


def _groups(hole: np.ndarray, gap: int) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """Yield each group's holes, in a crop that has some room round them, and that crop's corner."""
    around = bounds(hole, gap)
    nearby = cv2.dilate(hole[around].view(np.uint8), np.ones((gap, gap), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(nearby)
    for label in range(1, count):
        left, top, width, height, _ = boxes[label].tolist()
        inner = (slice(top, top + height), slice(left, left + width))
        own = (labels[inner] == label) & hole[around][inner]
        yield own, (around[0].start + top, around[1].start + left)


def _thin_outliers(own: np.ndarray, reach: Reach) -> np.ndarray:
    core = depth(own) > reach.thickness / 2
    return own & (depth(~core) > reach.thickness / 2 + reach.context) if core.any() else core


def tiles(shape: tuple[int, ...], reach: Reach) -> Iterator[tuple[Box, Box]]:
    """Yield overlapping tiles, each with the part of it that has context enough to be kept."""
    for rows, kept_rows in _spans(shape[0], reach):
        for columns, kept_columns in _spans(shape[1], reach):
            yield (rows, columns), (kept_rows, kept_columns)


def trimmed(hole: np.ndarray, reach: Reach) -> Box:
    """Return as much of a tile as its holes can use. A long, thin one needs only a strip."""
    return (slice(None), slice(None)) if reach.is_fixed else bounds(hole, reach.size)


def _spans(length: int, reach: Reach) -> Iterator[tuple[slice, slice]]:
    overlap = 2 * reach.context
    count = max(1, math.ceil((length - overlap) / (reach.tile - overlap)))
    side = min(length, reach.tile)
    if not reach.is_fixed and count > 1:  # Any size will do, so no more than is needed.
        side = math.ceil((length - overlap) / count) + overlap
    for start in np.linspace(0, length - side, count).round().astype(int).tolist():
        is_last = start + side == length
        yield slice(start, start + side), slice(side if is_last else side - reach.context)


def _window(
    own: np.ndarray, corner: tuple[int, int], frame: tuple[int, ...], reach: Reach
) -> Window:
    tight = bounds(own)
    extents = [span.stop - span.start for span in tight]
    shrink = max(1.0, 2 * float(depth(own[bounds(own, 1)]).max()) / reach.thickness)
    if shrink < SLACK and not reach.is_fixed:
        shrink = 1.0
    least = shrink * (reach.size if reach.is_fixed else min(3 * max(extents), 2 * reach.size))
    sides = [math.ceil(max(extent + 2 * reach.context * shrink, least)) for extent in extents]
    if (
        reach.is_fixed and max(sides) < SLACK * least
    ):  # One square pass is better than several tiles.
        shrink, sides = max(sides) / reach.size, [max(sides)] * 2
    sides = [min(side, limit) for side, limit in zip(sides, frame, strict=True)]
    # Where the photo cuts the window short, the network has room for more detail.
    shrink = min(shrink, max(1.0, max(sides) / reach.size))

    box, place = [], []
    for span, extent, side, origin, limit in zip(tight, extents, sides, corner, frame, strict=True):
        first = origin + span.start
        start = min(max(0, first - (side - extent) // 2), limit - side)
        box.append(slice(start, start + side))
        place.append(slice(first - start, first - start + extent))
    in_window = np.zeros(sides, bool)
    in_window[tuple(place)] = own[tight]
    height, width = (max(1, round(side / shrink)) for side in sides)
    return Window((box[0], box[1]), in_window, (height, width))
