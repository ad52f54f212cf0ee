"""The flat colours of an opaque mask, and which of them is the background."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SAMPLE_SIDE = 256
MAX_LEVEL_COUNT = 32
MIN_FLAT_COUNT = 4
# Colours that differ by less than this fraction of the mask's range belong to one level.
TOLERANCE = 1 / 16


class Levels(NamedTuple):
    """The colours that fill flat regions, as labels do and soft edges and noise do not.

    Attributes:
        colors: `(N, C)`, from the darkest to the brightest.
        border_index: the index of the level that covers most of the frame's border, if one does.
        tolerance: the largest distance between a level and a colour that belongs to it.
    """

    colors: np.ndarray
    border_index: int | None
    tolerance: float

    def find_index(self, color: np.ndarray) -> int | None:
        matches = np.flatnonzero(compute_distance(self.colors, color) <= self.tolerance)
        return int(matches[0]) if len(matches) else None


def subsample(pixels: np.ndarray, side: int = 2 * SAMPLE_SIDE) -> np.ndarray:
    step = 1 + max(pixels.shape[:2]) // side
    return pixels[::step, ::step]


def get_border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def compute_distance(colors: np.ndarray, color: np.ndarray) -> np.ndarray:
    """Return the largest difference over the channels, in the type of `colors`."""
    distance = np.zeros(colors.shape[:-1], colors.dtype)
    for plane, value in zip(np.moveaxis(colors, -1, 0), color.astype(colors.dtype), strict=True):
        np.maximum(distance, np.maximum(plane, value) - np.minimum(plane, value), out=distance)
    return distance


def sample_flatness(colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `(N, C)` sampled colours, and whether each one equals its eight neighbours."""
    if min(colors.shape[:2]) < 3:
        colors = np.pad(colors, ((1, 1), (1, 1), (0, 0)), "edge")
    windows = subsample(sliding_window_view(colors, (3, 3), (0, 1)), SAMPLE_SIDE)
    centers = windows[..., 1, 1]
    is_flat = np.ones(centers.shape, bool)
    for row, column in np.ndindex(3, 3):
        is_flat &= windows[..., row, column] == centers
    return centers.reshape(-1, colors.shape[2]), is_flat.all(-1).ravel()


def count_colors(colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of `(N, C)` colours and their counts, the most frequent first."""
    rows = np.ascontiguousarray(colors).view(f"V{colors.shape[1] * colors.itemsize}").ravel()
    _, indices, counts = np.unique(rows, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return colors[indices[order]], counts[order]


def is_label_map(colors: np.ndarray) -> bool:
    """Tell whether `(H, W, C)` colours are flat regions of a few values, as no photo is."""
    samples, is_flat = sample_flatness(colors)
    counts = count_colors(samples)[1]
    return bool(is_flat.mean() > 0.6 and counts[:MAX_LEVEL_COUNT].sum() > 0.97 * len(samples))


def find_levels(colors: np.ndarray) -> Levels:
    samples, is_flat = sample_flatness(colors)
    tolerance = TOLERANCE * float(np.ptp(samples))
    candidates, counts = count_colors(samples[is_flat])
    accepted: list[np.ndarray] = []
    for color, count in zip(candidates[:MAX_LEVEL_COUNT], counts, strict=False):
        if any(compute_distance(other, color) <= tolerance for other in accepted):
            continue
        # One step of a smooth gradient is flat too, but is rare among the similar colours.
        similar_count = np.count_nonzero(compute_distance(samples, color) <= tolerance)
        if count >= max(MIN_FLAT_COUNT, similar_count / 4):
            accepted.append(color)
    accepted.sort(key=lambda color: (color.max(), color.sum()))
    border = get_border(colors)
    fractions = [(compute_distance(border, color) <= tolerance).mean() for color in accepted]
    border_index = int(np.argmax(fractions)) if max(fractions, default=0) > 0.5 else None
    level_colors = np.array(accepted, colors.dtype).reshape(-1, colors.shape[2])
    return Levels(level_colors, border_index, tolerance)


def choose_background(levels: Levels, palette_color: np.ndarray | None) -> int | None:
    """Return the index of the background among two or more levels, or None if it is ambiguous.

    The evidence is the darkest level, the level on the frame's border, and `palette_color`, which
    is entry 0 of a label palette.
    """
    darkest, brightest = (float(levels.colors[index].max()) for index in (0, -1))
    is_gray = np.ptp(levels.colors, axis=1) <= levels.tolerance
    border_index = levels.border_index
    palette_index = None if palette_color is None else levels.find_index(palette_color)
    if len(levels.colors) == 2 and (is_gray.all() or darkest < brightest / 3):
        return 0
    if palette_index == 0:
        return 0
    if darkest <= levels.tolerance:
        # A coloured label may cover the border. White or grey there may be a background too.
        has_rival = border_index not in (None, 0) and (
            is_gray[border_index] or border_index == palette_index
        )
        return None if has_rival else 0
    if border_index is None:
        return 0 if is_gray.all() else None
    if border_index in (0, palette_index):
        return border_index
    return None
