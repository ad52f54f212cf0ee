"""Generators of holes."""

from inpaint_zoo.masks.base import MaskGenerator, Mixture
from inpaint_zoo.masks.border import BorderMask, RandomBorderMask
from inpaint_zoo.masks.folder import FolderMask
from inpaint_zoo.masks.free_form import FreeFormMask, RectanglesMask
from inpaint_zoo.masks.kinds import KINDS, MaskChoice, create_mask, create_mixture
from inpaint_zoo.masks.lama import (
    Medium256Mask,
    MediumMask,
    Thin256Mask,
    ThinMask,
    Wide256Mask,
    WideMask,
)
from inpaint_zoo.masks.object_aware import ObjectAwareMask, protect
from inpaint_zoo.masks.silhouettes import SilhouetteBank, SilhouetteMask

__all__ = [
    "KINDS",
    "BorderMask",
    "FolderMask",
    "FreeFormMask",
    "MaskChoice",
    "MaskGenerator",
    "Medium256Mask",
    "MediumMask",
    "Mixture",
    "ObjectAwareMask",
    "RandomBorderMask",
    "RectanglesMask",
    "SilhouetteBank",
    "SilhouetteMask",
    "Thin256Mask",
    "ThinMask",
    "Wide256Mask",
    "WideMask",
    "create_mask",
    "create_mixture",
    "protect",
]
