"""Parsing of a recipe's YAML, with limits on its size and depth."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, SequenceNode

from inpaint_zoo.errors import UserError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUE_COUNT = 100_000


class _RecipeConstructor(SafeConstructor):
    """Keeps a date as a string. No option takes a date, and directories are named after them."""


_RecipeConstructor.add_constructor(
    "tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str
)


def parse_yaml(document: str | bytes, source: str) -> Any:
    """Return the value of `document`. An error message begins with `source`."""
    if len(document) > MAX_BYTES:
        raise UserError(f"{source} exceeds {MAX_BYTES // 1024} KiB, the limit for a recipe.")
    yaml = YAML(typ="safe", pure=True)  # The C parser overflows the stack on deep nesting.
    yaml.Constructor = _RecipeConstructor
    try:
        node = yaml.compose(document)
        # Before construction, which expands merge keys and so can take exponential time.
        validate_nesting(node, source)
        return None if node is None else yaml.constructor.construct_document(node)
    except UserError:
        raise
    except RecursionError:
        raise _make_depth_error(source) from None
    except Exception as error:  # A tagged scalar raises whatever its Python type raises.
        raise UserError(f"{source} is not valid YAML ({_describe_cause(error)}).") from error


def validate_nesting(root: Any, source: str) -> None:
    """Refuse a YAML node or a Python value that is cyclic, too deep or too large.

    A value counts once per reference, as it does in every recursive function that reads a recipe.
    """
    pending, value_count = [(root, 0)], 0
    while pending:
        value, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise _make_depth_error(source)
        for child in _get_children(value):
            pending.append((child, depth + 1))
            value_count += 1
            if value_count > MAX_VALUE_COUNT:
                raise UserError(
                    f"{source} expands to more than {MAX_VALUE_COUNT:,} values. "
                    "Remove the aliases that repeat other aliases."
                )


def _get_children(value: Any) -> Iterable[Any]:
    if isinstance(value, MappingNode):
        return chain.from_iterable(value.value)
    if isinstance(value, SequenceNode):
        return value.value
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, list | tuple) else ()


def _make_depth_error(source: str) -> UserError:
    return UserError(
        f"{source} is nested more than {MAX_DEPTH} levels deep, or has a value that contains "
        "itself. Remove the nesting or the recursive alias."
    )


def _describe_cause(error: Exception) -> str:
    if mark := getattr(error, "problem_mark", None):
        return f"line {mark.line + 1}: {getattr(error, 'problem', '')}"
    if hasattr(error, "encoding"):
        return "save it as UTF-8 text"
    return f"cannot convert a value: {str(error)[:200]}"
