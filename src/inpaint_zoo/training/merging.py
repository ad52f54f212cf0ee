"""How one recipe's values are laid over another's."""

from collections.abc import Iterable, Mapping
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.training.yaml_values import parse_yaml, validate_nesting

Values = dict[str, Any]
# `KEY=VALUE` strings as on the command line, or a mapping. Keys may be dotted.
Overrides = Mapping[str, Any] | Iterable[str]
MASK_OPTIONS = ("masks", "default_masks")


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Values:
    """Return `base` with `changes`.

    Mappings merge by key, unless the change names another class. Masks are replaced as a whole.
    A key that ends in `?` changes a value only where `base` has one.
    """
    merged = dict(base)
    for written, change in changes.items():
        key = str(written).removesuffix("?")
        old = merged.get(key)
        if str(written).endswith("?") and old is None:
            continue
        is_replaced = key == "masks" or (key in MASK_OPTIONS and _is_spec(old))
        if isinstance(change, Mapping) and not is_replaced:
            keeps = isinstance(old, Mapping) and _same_class(old, change)
            change = merge(old if keeps else {}, change)  # type: ignore[arg-type]
        merged[key] = change
    return merged


def override(values: Mapping[str, Any], overrides: Overrides) -> Values:
    if isinstance(overrides, str):
        overrides = [overrides]
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_parse, overrides)
    merged = dict(values)
    for path, change in pairs:
        option, *subkeys = str(path).split(".")
        for key in reversed(subkeys):
            change = {key: change}
        validate_nesting(change, f"The value of '{option}'")
        old = merged.get(option)
        if (
            option in MASK_OPTIONS and subkeys and _is_spec(old)
        ):  # It sets one argument of the spec.
            change = merge({"spec": old}, {"spec": change})["spec"]
        merged = merge(merged, {option: change})
    return merged


def _is_spec(value: Any) -> bool:
    return isinstance(value, Mapping) and "class" in value


def _same_class(old: Mapping[str, Any], change: Mapping[str, Any]) -> bool:
    return "class" not in change or change["class"] == old.get("class")


def _parse(assignment: str) -> tuple[str, Any]:
    path, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(
            f"Cannot read --set {assignment}. Write KEY=VALUE, as in generator.width=32."
        )
    return path, parse_yaml(text, f"The VALUE of --set {path}=VALUE")
