"""What becomes of a photo's alpha under a hole."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from inpaint_zoo.editing.windows import depth
from inpaint_zoo.photos.raster import Raster

# How far a soft eraser's rim may reach beyond the hole.
SOFT_RIM = 16


def with_outlines_hidden(
    raster: Raster, hole: np.ndarray, dilation: int, is_own_mask: bool
) -> tuple[Raster, np.ndarray]:
    """Make an erased hole opaque, and a hole that holds a whole cut-out clear.

    The first would stay invisible, and the second would keep the removed object's shape. Any other
    alpha is the user's own, and stays as it is. Also returns the hole. If the raster's alpha
    `is_own_mask`, that includes the eraser's soft rim. Otherwise nothing changes beyond `dilation`.
    """
    if raster.alpha is None:
        return raster, hole
    result, grown = raster.alpha.copy(), hole.copy()
    labels, _ = ndimage.label(hole)
    for label, spans in enumerate(ndimage.find_objects(labels), start=1):
        box = tuple(slice(max(0, s.start - SOFT_RIM - 2), s.stop + SOFT_RIM + 2) for s in spans)
        alpha, inside, outside = raster.alpha[box], labels[box] == label, ~hole[box]
        distance = depth(~inside)
        near = alpha[outside & (distance <= 2)]
        around = alpha[outside & (distance <= SOFT_RIM + 2)]
        if not near.any():
            result[box][inside] = 0
        elif around.all() and not alpha[inside].all() and np.median(around) == raster.white:
            max_distance = SOFT_RIM if is_own_mask else min(SOFT_RIM, dilation)
            erased = inside | ((distance <= max_distance) & (alpha < raster.white))
            result[box][erased] = raster.white
            grown[box] |= erased & is_own_mask
    return replace(raster, alpha=result), grown
