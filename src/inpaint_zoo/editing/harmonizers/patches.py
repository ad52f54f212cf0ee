"""Coarse-to-fine nearest-neighbour patch synthesis (Wexler et al., 2007; Newson et al., 2014).

The outpainted canvas keeps its broad colours, and patches of the original supply all finer detail.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import median_filter
from torch import Tensor

from inpaint_zoo.editing.filling import resized
from inpaint_zoo.editing.harmonizers.base import Harmonizer, scaled_box
from inpaint_zoo.editing.windows import Box
from inpaint_zoo.layers.pyramid import pyramid_fill

PATCH, STRIDE = 8, 4
# The finest level that is searched. Above it, the patches grow with the photo.
MOST_SOURCE_PIXELS, MOST_CANVAS_PIXELS = 80_000, 600_000
LEVELS, ROUNDS = 3, 2
# The weights of a patch's mean colour, contrast, place and earlier uses, against 1 for its detail.
BROAD_COLOUR, TEXTURE, PLACE, REUSE = 0.4, 4.0, 0.02, 0.05
TURNS = 100
BASE_BLUR = 1.5
PIXELS_AT_ONCE, QUERIES_AT_ONCE = 1 << 20, 256


@dataclass(frozen=True)
class Field:
    """For each patch of a level of this `shape`, the `(down, right)` to where it is copied from."""

    offsets: Tensor
    shape: tuple[int, ...]


class PatchHarmonizer(Harmonizer):
    """It trains nothing and draws no noise."""

    least_side = 2 * PATCH

    def repaint(self, canvas: np.ndarray, known: Box, seed: int) -> np.ndarray:
        shapes = _level_shapes(canvas.shape[:2], canvas[known].shape[:2])
        base = cv2.GaussianBlur(resized(canvas, shapes[0]), (0, 0), BASE_BLUR)
        field = None
        for shape in shapes:
            level, box = resized(canvas, shape), scaled_box(known, canvas.shape, shape)
            for _ in range(ROUNDS):
                estimate = level if field is None else _synthesized(level, base, box, field)
                field = _matched(estimate, box, field)
        assert field is not None
        return _synthesized(canvas, base, known, field)


def _level_shapes(canvas: tuple[int, ...], source: tuple[int, ...]) -> list[tuple[int, ...]]:
    room = min(MOST_SOURCE_PIXELS / math.prod(source), MOST_CANVAS_PIXELS / math.prod(canvas))
    finest = min(1, max(math.sqrt(room), 2 * PATCH / min(source)))
    scales = [finest / 2**level for level in reversed(range(LEVELS))]
    usable = [scale for scale in scales if scale * min(source) >= 3 * PATCH] or [finest]
    return [tuple(round(side * scale) for side in canvas) for scale in usable]


def _matched(estimate: np.ndarray, known: Box, previous: Field | None) -> Field:
    """Find the nearest known patch for each patch that is not wholly known."""
    height, width = estimate.shape[:2]
    image = torch.from_numpy(estimate).permute(2, 0, 1)[None]
    hole = torch.ones(1, 1, height, width)
    hole[(..., *known)] = 0
    # A blurred guide would match only the flattest patches, so it asks for the contrast nearby.
    contrast = (image - F.avg_pool2d(image, 3, 1, 1, count_include_pad=False)).abs().mean(1, True)
    expected = pyramid_fill(contrast * (1 - hole), hole)
    planes = torch.cat(
        [image, TEXTURE * F.avg_pool2d(expected, 5, 1, 2, count_include_pad=False)], 1
    )

    # Patch (i, j) starts at STRIDE * (i - 1, j - 1), so that two cover each pixel on each axis.
    padding = (STRIDE, STRIDE + -width % STRIDE, STRIDE, STRIDE + -height % STRIDE)
    queries = _descriptors(F.pad(planes, padding, "replicate"), STRIDE)
    corners = _places(queries.shape[:2]) * STRIDE - STRIDE
    wanted = F.max_pool2d(F.pad(hole, padding), PATCH, STRIDE)[0, 0] > 0
    keys = _descriptors(planes[(..., *known)], 1)
    sources = _places(keys.shape[:2]) + torch.tensor([span.start for span in known])
    hinted = _hinted(corners, sources, previous, (height, width))

    # Each patch is drawn to its own place in the source, which keeps one from being used all over.
    queries = torch.cat([queries, PLACE * hinted], -1)[wanted]
    keys = torch.cat([keys, PLACE * sources], -1)
    offsets = torch.zeros_like(corners)
    offsets[wanted] = sources.flatten(0, 1)[_nearest(queries, keys)] - corners[wanted]
    return Field(offsets, (height, width))


def _hinted(
    corners: Tensor, sources: Tensor, previous: Field | None, shape: tuple[int, int]
) -> Tensor:
    """Return where each patch is expected from: as its neighbours were, or else from further in."""
    if previous is None:
        first, last = sources[0, 0], sources[-1, -1]
        before, after = first - corners[0, 0], corners[-1, -1] - last
        inward = torch.where(corners < first, before, torch.where(corners > last, -after, 0))
        return first + (corners + inward - first) % (last - first + 1)
    usual = torch.from_numpy(median_filter(previous.offsets.numpy(), (3, 3, 1), mode="nearest"))
    scale = torch.tensor(shape) / torch.tensor(previous.shape)
    last = torch.tensor(previous.offsets.shape[:2]) - 1
    cells = ((corners + STRIDE) / scale / STRIDE).round().long().minimum(last)
    return corners + usual[cells[..., 0], cells[..., 1]] * scale


def _descriptors(planes: Tensor, stride: int) -> Tensor:
    """Return `(rows, columns, D)`: each patch at half its resolution."""
    windows = (
        F.avg_pool2d(planes, 2, 1)[0].unfold(1, PATCH - 1, stride).unfold(2, PATCH - 1, stride)
    )
    patches = windows[..., ::2, ::2].permute(1, 2, 0, 3, 4).flatten(3).clone()
    # The broad colours are not copied, so they need only be roughly right.
    patches[:, :, :3] -= (1 - BROAD_COLOUR) * patches[:, :, :3].mean(3, keepdim=True)
    return patches.flatten(2)


def _places(shape: tuple[int, ...]) -> Tensor:
    return torch.from_numpy(np.indices(shape)).movedim(0, -1)


def _nearest(queries: Tensor, keys: Tensor) -> Tensor:
    """Return the flat index of each query's nearest key, in a `(rows, columns, D)` map of keys.

    The search is exact, by matrix products: |q - k|^2 = |k|^2 - 2 q.k, plus a constant. A key gets
    dearer each time that it or a neighbour is chosen, or one patch would tile a whole flat area.
    """
    (rows, columns), centre = keys.shape[:2], keys.mean((0, 1))
    queries, keys = queries - centre, (keys - centre).flatten(0, 1)
    prices = keys.square().sum(1)
    around = (_places((3, 3)) - 1).flatten(0, 1) @ torch.tensor([columns, 1])
    chosen = torch.empty(len(queries), dtype=torch.long)
    turns = max(TURNS, math.ceil(len(queries) / QUERIES_AT_ONCE))
    order = torch.from_numpy(np.random.default_rng(0).permutation(len(queries)))
    for turn in order.chunk(turns):
        distances = torch.addmm(prices, queries[turn], keys.T, alpha=-2)
        chosen[turn] = torch.from_numpy(distances.numpy().argmin(1))
        used = (chosen[turn, None] + around).flatten() % (rows * columns)
        prices.index_add_(0, used, torch.full(used.shape, REUSE))
    return chosen


def _synthesized(canvas: np.ndarray, base: np.ndarray, known: Box, field: Field) -> np.ndarray:
    """Return `base` with the detail that `field` points to, at the resolution of `canvas`."""
    shape = canvas.shape[:2]
    result = resized(base, shape).copy()
    detail = torch.from_numpy(canvas[known] - result[known])
    result[known] = canvas[known]
    origin = torch.tensor([span.start for span in known])
    last = torch.tensor(detail.shape[:2]) - 1
    scale = torch.tensor(shape) / torch.tensor(field.shape)
    shifts = (field.offsets * scale).round().long() - origin
    hole = np.ones(shape, bool)
    hole[known] = False
    for indices in torch.from_numpy(np.flatnonzero(hole)).split(PIXELS_AT_ONCE):
        places = torch.stack([indices // shape[1], indices % shape[1]], -1)
        position = (places + 0.5) / (scale * STRIDE)
        cell = position.long()
        # Patches cross over quickly, since the mean of unlike details is a blur.
        second = (2 * (position - cell) - 0.5).clamp(0, 1)
        total = torch.zeros(len(places), 3)
        for down, right in ((0, 0), (0, 1), (1, 0), (1, 1)):
            weight = (1 - down - second[:, 0]).abs() * (1 - right - second[:, 1]).abs()
            shift = shifts[cell[:, 0] + down, cell[:, 1] + right]
            source = (places + shift).clamp_min(0).minimum(last)
            total.addcmul_(weight[:, None], detail[source[:, 0], source[:, 1]])
        torch.from_numpy(result).view(-1, 3).index_add_(0, indices, total)
    return result
