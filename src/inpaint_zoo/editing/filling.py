"""Filling the holes of a raster, window by window."""

import math
from dataclasses import replace

import cv2
import numpy as np
import torch

from inpaint_zoo.editing.windows import Reach, Window, bounds, depth, tiles, trimmed, windows
from inpaint_zoo.errors import UserError
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.photos.raster import Raster, from_rgb, to_rgb
from inpaint_zoo.randomness import derive_seed

OPAQUE = 255
# Of the side of a square of the photo's area.
DILATION_SHARE = 0.004


def default_dilation(shape: tuple[int, int]) -> int:
    return max(2, round(DILATION_SHARE * math.sqrt(math.prod(shape))))


def coverage(hole: np.ndarray, dilate: int) -> np.ndarray:
    """Return the fill's 8-bit opacity: full in the hole, fading in the dilation's outer half."""
    opacity = np.zeros(hole.shape, np.uint8)
    box = bounds(hole, dilate)
    distance = depth(~hole[box])
    # In a tiny photo, the dilation must leave something to go by.
    if distance.shape == hole.shape:
        dilate = min(dilate, math.ceil(distance.max()) - 1)
    fading = OPAQUE * (dilate + 1 - distance) / (dilate / 2 + 1)
    opacity[box] = np.where(distance <= dilate, np.ceil(fading).clip(1, OPAQUE), 0)
    return opacity


def fill_raster(
    raster: Raster, opacity: np.ndarray, inpainter: Inpainter, reach: Reach, seed: int
) -> Raster:
    """Return a copy that is filled wherever `opacity` is above 0."""
    result = replace(raster, colour=raster.colour.copy())
    unfilled = opacity > 0
    for index, window in enumerate(windows(opacity > 0, reach)):
        crop = replace(result, colour=result.colour[window.box], alpha=None)
        unknown = unfilled[window.box]
        # The colour of a clear pixel is arbitrary, and most often black.
        if raster.alpha is not None and (raster.alpha[window.box] > 0)[~unknown].any():
            unknown = unknown | (raster.alpha[window.box] == 0)
        fill = _fill_window(crop, unknown, window, inpainter, reach, (seed, index))
        lay_over(crop, fill, np.where(window.own, opacity[window.box], 0))
        unfilled[window.box] &= ~window.own
    return result


def lay_over(raster: Raster, fill: np.ndarray, opacity: np.ndarray) -> None:
    """Blend `fill` into the raster. Where it is opaque, the old values are not even read."""
    np.copyto(raster.colour, fill, where=(opacity == OPAQUE)[..., None])
    soft = np.nonzero((opacity > 0) & (opacity < OPAQUE))
    weight = opacity[soft][:, None] / OPAQUE
    old, new = raster.shares(raster.colour[soft]), raster.shares(fill[soft])
    raster.colour[soft] = raster.levels(old + weight * (new - old))


def resized(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize `(H, W, C)`, by area to shrink and bicubically to enlarge."""
    if pixels.shape[:2] == shape:
        return pixels
    method = cv2.INTER_AREA if math.prod(shape) < math.prod(pixels.shape[:2]) else cv2.INTER_CUBIC
    return cv2.resize(pixels, shape[::-1], interpolation=method).reshape(*shape, -1)


def shrunk_shares(raster: Raster, shape: tuple[int, ...]) -> np.ndarray:
    """Return the colours at `shape` as float32. Integers shrink first, which saves memory."""
    if raster.bits in (8, 10, 12, 16) and raster.colour.dtype.kind == "u":
        return raster.shares(resized(raster.colour, shape))
    return resized(raster.shares(raster.colour), shape)


def enlarged_levels(
    rgb: np.ndarray, surroundings: np.ndarray, like: Raster, shape: tuple[int, ...]
) -> np.ndarray:
    """Return RGB shares at `shape`, in the channels and the type of `like`."""
    colour = from_rgb(rgb, surroundings).astype(np.float32)
    if like.colour.dtype.kind == "u" and like.bits in (8, 16):
        return resized(like.levels(colour), shape)
    return like.levels(resized(colour, shape).clip(0, 1))


def fill_in_tiles(
    rgb: np.ndarray, hole: np.ndarray, inpainter: Inpainter, reach: Reach, seeds: tuple[int, ...]
) -> np.ndarray:
    """Fill float32 RGB at its own scale. Each tile continues from those before it."""
    rgb, hole = rgb.copy(), hole.copy()
    for index, (tile, kept) in enumerate(tiles(hole.shape, reach)):
        if hole[tile][kept].any():
            box = trimmed(hole[tile], reach)
            filled = rgb[tile].copy()
            filled[box] = run(inpainter, filled[box], hole[tile][box], derive_seed(*seeds, index))
            rgb[tile][kept] = filled[kept]
            hole[tile][kept] = False
    return rgb


def run(
    inpainter: Inpainter, rgb: np.ndarray, hole: np.ndarray, seed: int, raw: bool = False
) -> np.ndarray:
    image, mask = torch.from_numpy(rgb).permute(2, 0, 1)[None], torch.from_numpy(hole)[None, None]
    output = (inpainter.raw if raw else inpainter)(image, mask, [seed])
    if output.isnan().any():
        raise UserError("The model returns NaN. Try --precision 32, or other weights.")
    return output[0].permute(1, 2, 0).numpy()


def _fill_window(
    crop: Raster,
    hole: np.ndarray,
    window: Window,
    inpainter: Inpainter,
    reach: Reach,
    seeds: tuple[int, ...],
) -> np.ndarray:
    # Blanked first, or shrinking would smear what is under the hole into its surroundings.
    blanked = replace(crop, colour=np.where(hole[..., None], 0, crop.colour))
    colour = shrunk_shares(blanked, window.working_shape)
    working_hole = resized(hole[..., None] * np.uint8(OPAQUE), window.working_shape)[..., 0] > 0
    rgb = fill_in_tiles(to_rgb(colour), working_hole, inpainter, reach, seeds)
    return enlarged_levels(rgb, colour[~working_hole], crop, crop.shape)
