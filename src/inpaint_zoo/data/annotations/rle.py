"""COCO's encodings of one object, through pycocotools."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from pycocotools import mask as coco

from inpaint_zoo.data.annotations.base import Size, resize_labels, stack


def encode_segmentation(mask: np.ndarray) -> dict[str, Any]:
    code = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": code["size"], "counts": code["counts"].decode()}


def decode_instances(codes: Iterable[dict[str, Any]], size: Size) -> np.ndarray:
    """Return what `encode_segmentation` was given, resized and stacked."""
    masks = (decode_segmentation(code, *code["size"]) for code in codes)
    return stack([resize_labels(mask, size) for mask in masks], size)


def decode_segmentation(shape: Any, height: int, width: int) -> np.ndarray:
    """Return a 0/1 mask from polygons, or from plain or compressed run lengths."""
    if isinstance(shape, list):
        shape = coco.merge(coco.frPyObjects(shape, height, width))
    elif list(shape["size"]) != [height, width]:
        raise ValueError(f"a mask has the size {shape['size']}, not {[height, width]}")
    elif isinstance(shape["counts"], list):
        if sum(shape["counts"]) != height * width:
            raise ValueError("the run lengths of a mask do not add up to its size")
        shape = coco.frPyObjects(shape, height, width)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools predates NumPy 2
        return np.ascontiguousarray(coco.decode(shape))
