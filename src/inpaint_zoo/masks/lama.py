"""LaMa's test masks: either polylines or boxes, covering at most half of the frame."""

import math
from typing import ClassVar

import cv2
import numpy as np

from inpaint_zoo.masks.base import CANVAS, MaskGenerator, Size, resize_mask

Range = tuple[int, int]


class StrokesOrBoxesMask(MaskGenerator):
    """Ranges are inclusive, and lengths are for a canvas of `side` px."""

    side: ClassVar[int] = CANVAS
    stroke_odds: ClassVar[float] = 1 / 1.3
    strokes: ClassVar[Range]
    length: ClassVar[Range]
    width: ClassVar[Range]
    boxes: ClassVar[Range]
    box_side: ClassVar[Range]
    margin: ClassVar[int]

    def draw(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None
    ) -> np.ndarray:
        while True:
            paint = self._paint_strokes if rng.random() < self.stroke_odds else self._paint_boxes
            hole = resize_mask(paint(rng), size)
            if np.count_nonzero(hole) <= math.ceil(hole.size / 2):
                return hole

    def _paint_strokes(self, rng: np.random.Generator) -> np.ndarray:
        canvas = np.zeros((self.side, self.side), np.uint8)
        count = rng.integers(*self.strokes, endpoint=True)
        starts = rng.integers(self.side, size=(count, 2)).tolist()
        # A segment has whole radians from the downward vertical, a length and a width.
        low, high = zip((0, 3), self.length, self.width, strict=True)
        segments = rng.integers(low, high, (count, 5, 3), endpoint=True).tolist()
        for index, used in enumerate(rng.integers(1, 5, count, endpoint=True)):
            x, y = starts[index]
            mirror = 1 if index % 2 else -1
            for radians, length, width in segments[index][:used]:
                end_x = min(max(int(x + mirror * length * math.sin(radians + 0.01)), 0), self.side)
                end_y = min(max(int(y + length * math.cos(radians + 0.01)), 0), self.side)
                cv2.line(canvas, (x, y), (end_x, end_y), (1,), width)
                x, y = end_x, end_y
        return canvas

    def _paint_boxes(self, rng: np.random.Generator) -> np.ndarray:
        canvas = np.zeros((self.side, self.side), np.uint8)
        count = rng.integers(*self.boxes, endpoint=True)
        sides = rng.integers(*self.box_side, (count, 2), endpoint=True)
        corners = rng.integers(self.margin, self.side - self.margin - sides, endpoint=True)
        for (top, left), (bottom, right) in zip(corners, corners + sides, strict=True):
            canvas[top:bottom, left:right] = 1
        return canvas


class WideMask(StrokesOrBoxesMask):
    strokes, length, width = (1, 6), (10, 459), (5, 254)
    boxes, box_side, margin = (1, 4), (30, 300), 10


class MediumMask(StrokesOrBoxesMask):
    strokes, length, width = (4, 11), (10, 209), (5, 104)
    boxes, box_side, margin = (1, 5), (30, 150), 0


class ThinMask(StrokesOrBoxesMask):
    stroke_odds = 1.0
    strokes, length, width = (4, 71), (10, 109), (5, 24)


class Wide256Mask(StrokesOrBoxesMask):
    """LaMa's 256 px test sets have their own settings, which are not half of the 512 px ones."""

    side = 256
    strokes, length, width = (1, 6), (10, 209), (5, 104)
    boxes, box_side, margin = (1, 3), (30, 150), 10


class Medium256Mask(StrokesOrBoxesMask):
    side = 256
    strokes, length, width = (4, 6), (10, 109), (5, 54)
    boxes, box_side, margin = (1, 5), (10, 50), 0


class Thin256Mask(StrokesOrBoxesMask):
    side = 256
    stroke_odds = 1.0
    strokes, length, width = (4, 51), (10, 49), (5, 14)
