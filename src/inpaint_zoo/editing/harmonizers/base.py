"""What every harmonizer promises."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from inpaint_zoo.editing.seams import smooth_seams
from inpaint_zoo.editing.windows import Box
from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.raster import Raster, from_rgb, to_rgb

ROWS_AT_ONCE = 512


class Harmonizer(ABC):
    """Repaints the new part of a canvas in the manner of the original, which stays as it is."""

    least_side: ClassVar[int] = 1

    def study(self, photo: Raster, seed: int) -> None:  # noqa: B027
        """Learn whatever is needed from the original, once for all of its canvases."""

    @abstractmethod
    def repaint(self, canvas: np.ndarray, known: Box, seed: int) -> np.ndarray:
        """Return float32 `(H, W, 3)` RGB like `canvas`. What it holds in `known` is not used."""

    def require_size(self, shape: tuple[int, int], name: str) -> None:
        if min(shape) < self.least_side:
            raise UserError(
                f"There is too little in {name} to harmonize with: its short side must be at "
                f"least {self.least_side} px. Leave out --harmonize."
            )

    def apply(self, canvas: Raster, known: Box, seed: int) -> None:
        original = canvas.colour[known].copy()
        step = 1 + max(original.shape) // 256
        surroundings = canvas.shares(original[::step, ::step]).reshape(-1, canvas.channels)
        rgb = self.repaint(to_rgb(canvas.shares(canvas.colour)), known, seed)
        for start in range(0, len(rgb), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            canvas.colour[rows] = canvas.levels(from_rgb(rgb[rows].clip(0, 1), surroundings))
        canvas.colour[known] = original
        smooth_seams(canvas, known, 1 + step)


def scaled_box(box: Box, shape: tuple[int, ...], to: tuple[int, ...]) -> Box:
    """Return the whole pixels that `box` covers once its canvas is resized."""
    rows, columns = (
        slice(-(-span.start * new // old), span.stop * new // old)
        for span, old, new in zip(box, shape[:2], to[:2], strict=True)
    )
    return rows, columns
