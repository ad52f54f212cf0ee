"""Joining what was added to the original."""

from dataclasses import replace

import cv2
import numpy as np

from inpaint_zoo.editing.filling import OPAQUE
from inpaint_zoo.editing.margins import Margins, Shape
from inpaint_zoo.editing.windows import Box
from inpaint_zoo.photos.raster import Raster

PAPER_GRADIENT = 16


def paper_opacity(shape: Shape, margins: Margins) -> np.ndarray:
    """Section III.2: opaque in the border, and fading over 16 px of the original."""

    def ramp(length: int, before: int, after: int) -> np.ndarray:
        inward = np.arange(-before, length + after) + 0.5
        distance = np.minimum(inward if before else np.inf, length - inward if after else np.inf)
        opacity = np.broadcast_to(1 - distance / PAPER_GRADIENT, inward.shape).clip(0, 1)
        return np.where((inward < 0) | (inward > length), OPAQUE, opacity * OPAQUE).astype(np.uint8)

    rows, columns = (ramp(n, *sides) for n, sides in zip(shape, margins.padding, strict=True))
    return np.maximum(rows[:, None], columns)


def smooth_seams(canvas: Raster, known: Box, width: int) -> None:
    """Change the new side alone, so that it starts as the known side ends.

    `width` is about as many pixels as the fill is blurred over.
    """
    rows, columns = known
    height, length = canvas.shape
    sideways, upright = canvas.colour[rows], canvas.colour.swapaxes(0, 1)
    # The second pair runs the whole way along, and so also mends the corners.
    for view, edge in (
        (sideways, columns.stop),
        (sideways[:, ::-1], length - columns.start),
        (upright, rows.stop),
        (upright[:, ::-1], height - rows.start),
    ):
        if edge < view.shape[1]:
            _smooth_right_of(replace(canvas, colour=view), edge, width)


def _smooth_right_of(raster: Raster, edge: int, width: int) -> None:
    strip = raster.colour[:, edge : edge + 4 * width]
    new = raster.shares(strip)
    mirrored = raster.shares(raster.colour[:, max(0, edge - width) : edge][:, ::-1])
    # A step in colour is spread over the strip, and the known side's texture fades out in it.
    step = mirrored[:, :1] - new[:, :1]
    step = cv2.GaussianBlur(step, (1, 0), 0, sigmaY=width).reshape(step.shape)
    new += step * _fade(new.shape[1])
    near = min(mirrored.shape[1], new.shape[1])
    new[:, :near] += (mirrored[:, :near] - new[:, :near]) * _fade(near)
    strip[:] = raster.levels(new)


def _fade(length: int) -> np.ndarray:
    return 1 - (np.arange(length, dtype=np.float32)[:, None] + 1) / (length + 1)
