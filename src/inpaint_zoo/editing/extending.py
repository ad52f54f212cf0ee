"""Growing a raster by steps that are no larger than a model was trained for."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from inpaint_zoo.editing import filling
from inpaint_zoo.editing.margins import PAPER_SHARE, Margins, Shape
from inpaint_zoo.editing.seams import paper_opacity, smooth_seams
from inpaint_zoo.editing.windows import Box, Reach
from inpaint_zoo.errors import UserError
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.masks import BorderMask
from inpaint_zoo.photos.raster import Raster, to_rgb
from inpaint_zoo.randomness import derive_seed

Blend = Literal["exact", "paper"]
# A sliver of a photo would otherwise take a step for every pixel.
LEAST_STEP = 8
MAX_STEP_COUNT = 1000
BORDER_MASK_TYPES = {"border", "random-border"}


def get_border_mask_types(inpainter: Inpainter) -> set[str] | None:
    """Return the `BORDER_MASK_TYPES` used in training, or None if the metadata is missing."""
    mask_weights = inpainter.training_mask_weights
    return None if mask_weights is None else mask_weights.keys() & BORDER_MASK_TYPES


def check_step_count(shape: Shape, margins: Margins, round_count: int, name: str) -> None:
    """Refuse an extension that would run for hours although its canvas is within the limit."""

    def iterate_steps() -> Iterator[tuple[Box, Margins]]:
        inner_shape = shape
        for _ in range(round_count):
            yield from _steps(margins.inner(inner_shape), margins.around(inner_shape))
            inner_shape = margins.around(inner_shape)

    if next(itertools.islice(iterate_steps(), MAX_STEP_COUNT, None), None):
        raise UserError(
            f"Extending {name} would take more than the limit of {MAX_STEP_COUNT:,} steps, each of "
            "which adds at most a quarter of its short side. Extend it by less, or lower --times."
        )


class Extender:
    def __init__(self, inpainter: Inpainter, blend: Blend, working_size: int | None) -> None:
        self.inpainter, self.blend = inpainter, blend
        reach, kinds = Reach.of(inpainter, working_size), get_border_mask_types(inpainter)
        # A model that has only ever seen all four sides hidden is shown all four sides hidden.
        self.needs_whole_frame = kinds == {"border"}
        # The corner of a `random-border` mask is as deep as a hole of 0.7 frames is.
        self.reach = replace(reach, thickness=round(0.7 * reach.size)) if kinds else reach

    def __call__(self, photo: Raster, margins: Margins, seed: int) -> Raster:
        """Return the canvas. Its transparency continues that of the photo's edges."""
        alpha = None if photo.alpha is None else np.pad(photo.alpha, margins.padding, "edge")
        canvas = Raster(np.pad(photo.colour, (*margins.padding, (0, 0))), alpha, photo.bits)
        for index, (box, step) in enumerate(_steps(margins.inner(photo.shape), canvas.shape)):
            view = Raster(canvas.colour[box], None, photo.bits)
            self._fill_margins(view, step, derive_seed(seed, index))
        return canvas

    def _fill_margins(self, view: Raster, step: Margins, seed: int) -> None:
        inner = (view.shape[0] - step.top - step.bottom, view.shape[1] - step.left - step.right)
        known = step.inner(inner)
        opacity = np.full(view.shape, filling.OPAQUE, np.uint8)
        opacity[known] = 0
        if self.needs_whole_frame or self.blend == "paper":
            fill, shrink = self._framed(replace(view, colour=view.colour[known]), step, seed)
            chosen = paper_opacity(inner, step) if self.blend == "paper" else opacity
            filling.lay_over(view, fill, chosen)
        else:
            filled = filling.fill_raster(view, opacity, self.inpainter, self.reach, seed)
            view.colour[:] = filled.colour
            shrink = 2 * max(step) / self.reach.thickness
        if self.blend == "exact":
            smooth_seams(view, known, max(2, math.ceil(2 * shrink)))

    def _framed(self, photo: Raster, step: Margins, seed: int) -> tuple[np.ndarray, float]:
        """Return the raw output over the whole view, and how much it was enlarged.

        The paper squashes a photo into its square frame. Here the frame slides along the photo,
        and its outputs are blended.
        """
        size = self.reach.size
        frame = BorderMask()((size, size), np.random.default_rng(0))
        rim = int(frame[size // 2].sum()) // 2
        shrink = min(photo.shape) / (size - 2 * rim)
        inner = (round(photo.shape[0] / shrink), round(photo.shape[1] / shrink))
        colour = filling.shrunk_shares(photo, inner)
        rgb = np.pad(to_rgb(colour), ((rim, rim), (rim, rim), (0, 0)))
        total, weights = np.zeros_like(rgb), np.zeros_like(rgb[..., :1])
        tent = np.bartlett(size + 2)[1:-1].astype(np.float32) ** 2
        weight = np.outer(tent, tent)[..., None]
        for index, tile in enumerate(_frames(rgb.shape, size, 2 * rim)):
            output = filling.run(
                self.inpainter, rgb[tile], frame, derive_seed(seed, index), raw=True
            )
            total[tile] += weight * output
            weights[tile] += weight

        # The frame's rim at the photo's own scale, of which the step is a part.
        full = Margins(*[max(*step, round(rim * shrink))] * 4)
        surroundings = colour.reshape(-1, photo.channels)
        fill = filling.enlarged_levels(
            total / weights, surroundings, photo, full.around(photo.shape)
        )
        unwanted = Margins(*(whole - part for whole, part in zip(full, step, strict=True)))
        return fill[unwanted.inner(step.around(photo.shape))], shrink


def _frames(shape: tuple[int, ...], size: int, most_stride: int) -> Iterator[Box]:
    def spans(length: int) -> list[slice]:
        starts = np.linspace(0, length - size, math.ceil((length - size) / most_stride) + 1)
        return [slice(start, start + size) for start in starts.round().astype(int).tolist()]

    return ((rows, columns) for rows in spans(shape[0]) for columns in spans(shape[1]))


def _steps(known: Box, canvas: tuple[int, int]) -> Iterator[tuple[Box, Margins]]:
    """Yield the part of the canvas that each step reads and writes, and its margins to fill."""
    (top, bottom), (left, right) = ((span.start, span.stop) for span in known)
    while any(missing := Margins(top, canvas[0] - bottom, left, canvas[1] - right)):
        short = min(bottom - top, right - left)
        most = max(LEAST_STEP, math.ceil(PAPER_SHARE * short))
        step = Margins(*(min(side, most) for side in missing))
        top, bottom = top - step.top, bottom + step.bottom
        left, right = left - step.left, right + step.right
        # The two ends of a long strip are filled apart, each from what lies near it.
        near = most + 2 * short
        rows, columns = slice(top, bottom), slice(left, right)
        if not (step.top or step.bottom) and right - left > 2 * near:
            parts = [((rows, slice(left, left + near)), Margins(0, 0, step.left, 0))]
            parts.append(((rows, slice(right - near, right)), Margins(0, 0, 0, step.right)))
        elif not (step.left or step.right) and bottom - top > 2 * near:
            parts = [((slice(top, top + near), columns), Margins(step.top, 0, 0, 0))]
            parts.append(((slice(bottom - near, bottom), columns), Margins(0, step.bottom, 0, 0)))
        else:
            parts = [((rows, columns), step)]
        yield from (part for part in parts if any(part[1]))
