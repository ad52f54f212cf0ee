"""Pluggable parts, and the plain data that describes them.

A *spec* is a mapping such as `{"class": "L1Loss", "hole": 0}`. Recipes and weight files are made
of specs. A class name is looked up among the classes already defined, and is never imported.
"""

import inspect
import os
import reprlib
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import pydantic

from inpaint_zoo.errors import UserError, unknown

Spec = dict[str, Any]
# A larger integer overflows in torch, NumPy and the loggers.
MAX_INTEGER_BITS = 64

_classes: dict[str, type["Part"]] = {}
_short_repr = reprlib.Repr()
_short_repr.maxstring = _short_repr.maxother = 200


class NotPlain(UserError):
    """A value that a spec cannot hold."""


class Part:
    """A class that a spec can name, and whose instances remember their arguments."""

    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _classes[class_name(cls)] = cls

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        part.__dict__["_call"] = (args, kwargs)
        return part


def get_init_arguments(part: Part) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the positional and keyword arguments that `part` was constructed with."""
    return part._call


def class_name(cls: type) -> str:
    """Return the bare name of a shipped class, and `module.Name` for a user's."""
    shipped = cls.__module__.startswith("inpaint_zoo.")
    return cls.__name__ if shipped else f"{cls.__module__}.{cls.__name__}"


def is_user_class_name(name: str) -> bool:
    """Tell whether `name` is that of a loaded class that is not built in."""
    return "." in name and name in _classes


def find_class(name: str) -> type[Part]:
    if name in _classes:
        return _classes[name]
    if "." in name:
        raise UserError(
            f"The class '{name}' is not loaded. Import its module first, or pass the recipe that "
            "names it with --config. It must derive from one of the zoo's base classes."
        )
    raise unknown("class", name, _classes)


def spec(cls: type[Part], **arguments: Any) -> Spec:
    return {"class": class_name(cls), **arguments}


def describe(value: Any) -> Any:
    """Return the plain data from which `build` makes `value` again, defaults included."""
    if isinstance(value, Part):
        args, kwargs = value._call
        call = inspect.signature(type(value).__init__).bind(value, *args, **kwargs)
        names = parameters_of(type(value))
        given = {name: item for name, item in (call.arguments | kwargs).items() if name in names}
        return spec(type(value), **defaults(type(value)) | describe(given))
    if isinstance(value, type) and issubclass(value, Part):
        return class_name(value)
    if isinstance(value, Mapping):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise NotPlain(
        f"The argument {value!r} cannot be written to a file. Use numbers, text, lists and parts."
    )


def defaults(cls: type) -> Spec:
    """Return those of a constructor's defaults that are plain data."""
    plain = {}
    for name, parameter in parameters_of(cls).items():
        with suppress(NotPlain):
            plain[name] = describe(parameter.default)
    return plain


def build(value: Any, where: str, size: int | None = None) -> Any:
    """Turn every spec inside `value` into its part. A part with a `size` argument gets `size`."""
    if isinstance(value, list):
        return [build(item, where, size) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "class" not in value:
        kept = {key: item for key, item in value.items() if item is not None}
        return {key: build(item, f"{where}.{key}", size) for key, item in kept.items()}
    cls = find_class(str(value["class"]))
    given = {key: item for key, item in value.items() if key != "class"}
    if size is not None and "size" in parameters_of(cls):
        given = {"size": size} | given
    return cls(**build_arguments(cls, given, where, size))


def build_arguments(cls: type, given: Mapping[str, Any], where: str, size: int | None) -> Spec:
    """Return `given` as arguments of `cls`: parts built, and names and types checked."""
    parameters = parameters_of(cls)
    prefix = f"{where}." if where else ""
    for name in given:
        if name not in parameters:
            raise unknown("option", f"{prefix}{name}", (prefix + known for known in parameters))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in given:
            raise UserError(f"{cls.__name__} needs the option '{prefix}{name}'. Give it a value.")
    return {
        name: checked(build(value, prefix + name, size), parameters[name].annotation, prefix + name)
        for name, value in given.items()
    }


def checked(value: Any, annotation: Any, where: str) -> Any:
    """Return `value` as the annotated type, or say why it is not one."""
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise UserError(f"'{where}' exceeds {MAX_INTEGER_BITS} bits. Give a smaller value.")
    if isinstance(value, str) and "\0" in value:
        raise UserError(f"'{where}' contains a null character. Remove it.")
    if annotation is inspect.Parameter.empty:
        return value
    if typing.get_origin(annotation) is type and isinstance(value, str):
        value = find_class(value)
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    try:
        return pydantic.TypeAdapter(tuple[annotation], config=config).validate_python((value,))[0]
    except pydantic.ValidationError as error:
        shown = type(value).__name__ if isinstance(value, Part) else _short_repr.repr(value)
        first_error = error.errors()[0]
        reason = first_error["msg"].replace("Input", "it", 1)
        needs_quotes = first_error["type"] in ("string_type", "path_type") and isinstance(
            value, int | float
        )
        hint = " In YAML and in --set, put quotes around a name that reads as a number."
        raise UserError(f"'{where}' cannot be {shown}: {reason}.{hint * needs_quotes}") from None


def parameters_of(cls: type) -> dict[str, inspect.Parameter]:
    """Return the named arguments of a constructor, following `**kwargs` to its base class."""
    owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
    if owner is object or owner.__module__.startswith(("torch.", "pytorch_lightning.")):
        return {}
    _, *own = inspect.signature(vars(owner)["__init__"], eval_str=True).parameters.values()
    named = {p.name: p for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    forwards = any(p.kind is p.VAR_KEYWORD for p in own)
    return (parameters_of(owner.__mro__[1]) if forwards else {}) | named
