"""Conversion between a choice of masks and its plain form in a recipe.

The plain form is a name, a spec, a mapping from names to weights, or a list. A list item is a
name, a spec, or `{"mask": name or spec, "weight": number}`, since a spec cannot be a key.
"""

import os
from collections.abc import Mapping
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.masks import MaskChoice, MaskGenerator
from inpaint_zoo.parts import Spec, build, checked, describe, spec

Masks = str | list[str | Spec] | Spec


def serialize_masks(choice: Any) -> Any:
    """Return the plain form of `choice`. A generator's class stands for its default instance."""
    if isinstance(choice, type) and issubclass(choice, MaskGenerator):
        return spec(choice)
    if isinstance(choice, list | tuple):
        return [_serialize_list_item(item) for item in choice]
    if isinstance(choice, Mapping):
        if all(isinstance(key, str | os.PathLike) for key in choice):
            return {os.fspath(key): describe(value) for key, value in choice.items()}
        return serialize_masks(list(choice.items()))
    return describe(choice)


def _serialize_list_item(item: Any) -> Any:
    if isinstance(item, tuple) and len(item) == 2:
        return {"mask": serialize_masks(item[0]), "weight": describe(item[1])}
    return serialize_masks(item)


def build_masks(masks: Masks, option: str) -> MaskChoice:
    """Return the choice that the plain form `masks` describes. Errors name `option`."""
    if isinstance(masks, list):
        return [_build_list_item(item, option) for item in masks]
    if isinstance(masks, Mapping) and "class" not in masks:
        return checked(build(masks, option), dict[str, float], option)
    return _build_mask(masks, option)


def _build_list_item(item: str | Spec, option: str) -> Any:
    if isinstance(item, str) or "class" in item:
        return _build_mask(item, option)
    if item.keys() != {"mask", "weight"}:
        raise UserError(
            f"An item of '{option}' has the keys {list(item)}. Write a name, {{class: ...}} or "
            "{mask: ..., weight: ...}."
        )
    return _build_mask(item["mask"], option), checked(item["weight"], float, f"{option}.weight")


def _build_mask(mask: Any, option: str) -> str | MaskGenerator:
    return mask if isinstance(mask, str) else checked(build(mask, option), MaskGenerator, option)
