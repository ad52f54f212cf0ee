"""Mask generators by name."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.masks.base import MaskGenerator, Mixture
from inpaint_zoo.masks.border import BorderMask, RandomBorderMask
from inpaint_zoo.masks.folder import FolderMask
from inpaint_zoo.masks.free_form import FreeFormMask, RectanglesMask
from inpaint_zoo.masks.lama import (
    Medium256Mask,
    MediumMask,
    Thin256Mask,
    ThinMask,
    Wide256Mask,
    WideMask,
)
from inpaint_zoo.masks.object_aware import ObjectAwareMask
from inpaint_zoo.masks.silhouettes import SilhouetteBank
from inpaint_zoo.photos import split_polarity

KINDS: dict[str, Callable[[], MaskGenerator]] = {
    "object-aware": ObjectAwareMask,
    "free-form": FreeFormMask,
    "wide": WideMask,
    "medium": MediumMask,
    "thin": ThinMask,
    "wide-256": Wide256Mask,
    "medium-256": Medium256Mask,
    "thin-256": Thin256Mask,
    "rectangles": RectanglesMask,
    "border": BorderMask,
    "random-border": RandomBorderMask,
}

Kind = PathLike | MaskGenerator
# One kind, several to be mixed equally, or kinds with their weights.
MaskChoice = Kind | Sequence[Kind | tuple[Kind, float]] | Mapping[str, float] | Mapping[Kind, float]
Silhouettes = Callable[[], SilhouetteBank]


def create_mask(kind: MaskChoice, silhouettes: Silhouettes = SilhouetteBank) -> MaskGenerator:
    """Return the generator for a kind's name, a folder of mask files, or a mixture of those.

    A directory may state its polarity, as `black:DIR` or `white:DIR`.
    `silhouettes` is called only if the masks are object-aware.
    """
    if isinstance(kind, MaskGenerator):
        return kind
    if not isinstance(kind, str | os.PathLike):
        return create_mixture(kind, silhouettes)
    if kind == "object-aware":
        return ObjectAwareMask(silhouettes())
    if isinstance(kind, str) and kind in KINDS:
        return KINDS[kind]()
    polarity, directory = split_polarity(kind)
    if Path(directory).is_dir():
        return FolderMask(Path(kind))
    if polarity:
        raise UserError(f"'{polarity}:' must precede a directory of masks, not '{directory}'.")
    raise UserError(f"{unknown('mask kind', kind, KINDS)} Or name a folder of mask files.")


def create_mixture(choice: MaskChoice, silhouettes: Silhouettes = SilhouetteBank) -> Mixture:
    """Return any choice of masks as a mixture of named kinds."""
    if isinstance(choice, str | os.PathLike | MaskGenerator):
        choice = [choice]
    # A user's generator may be unhashable, so repeats are found by comparison.
    weighted_types: list[tuple[Kind, float]] = []
    for item in choice.items() if isinstance(choice, Mapping) else choice:
        if (pair := item if isinstance(item, tuple) else (item, 1.0)) not in weighted_types:
            weighted_types.append(pair)
    labels = [_label(mask_type) for mask_type, _ in weighted_types]
    if not labels:
        raise UserError(f"Name at least one mask kind: {', '.join(KINDS)}.")
    if len(set(labels)) < len(labels):
        raise UserError(f"The mask kinds {labels} need different names. Rename a folder.")
    kinds = [create_mask(mask_type, silhouettes) for mask_type, _ in weighted_types]
    weights = [weight for _, weight in weighted_types]
    return Mixture(dict(zip(labels, kinds, strict=True)), dict(zip(labels, weights, strict=True)))


def _label(kind: Kind) -> str:
    if isinstance(kind, MaskGenerator):
        return type(kind).__name__
    return Path(split_polarity(kind)[1]).absolute().name
