"""A GeoTIFF's georeferencing tags (OGC GeoTIFF 1.1), which map pixels to model coordinates."""

from typing import Any

import numpy as np
from PIL import TiffTags

TIEPOINTS, TRANSFORMATION = 33922, 34264
# With the pixel scale, and the key directory with its numeric and text parameters.
TAG_TYPES = dict.fromkeys((33550, TIEPOINTS, TRANSFORMATION, 34736), TiffTags.DOUBLE)
TAG_TYPES |= {34735: TiffTags.SHORT, 34737: TiffTags.ASCII}


def shift_georeferencing(tags: dict[int, Any], top: int, left: int) -> dict[int, Any]:
    """Return the tags of a canvas in which the image starts at row `top` and column `left`."""
    tags = dict(tags)
    if TIEPOINTS in tags:  # Each is (column, row, 0, x, y, z).
        tiepoints = np.reshape(tags[TIEPOINTS], (-1, 6)) + np.array([left, top, 0, 0, 0, 0])
        tags[TIEPOINTS] = tuple(tiepoints.ravel().tolist())
    if TRANSFORMATION in tags:  # (x, y, z, 1) = M (column, row, 0, 1)
        matrix = np.array(tags[TRANSFORMATION]).reshape(4, 4)
        matrix[:, 3] = matrix @ [-left, -top, 0, 1]
        tags[TRANSFORMATION] = tuple(matrix.ravel().tolist())
    return tags
