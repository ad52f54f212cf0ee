"""The names that models are reported by."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.training.catalogue import recipe_files, recipe_groups
from inpaint_zoo.weights import Weights, is_weights

# Recipes and weights, in a list or under the names to report them by.
Models = Weights | Iterable[Weights] | Mapping[str, Weights]


def require_distinct(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise UserError(f"Two entries are both called '{name}'. Drop or rename one.")


def named(models: Any) -> list[tuple[str, Weights]]:
    """Return each model, with groups spelt out, under the name to report it by."""
    if isinstance(models, Mapping):
        return list(models.items())
    single = isinstance(models, str | os.PathLike) or callable(models)
    groups = recipe_groups()
    flat: list[Weights] = []
    for model in [models] if single else models:
        flat += groups[model] if isinstance(model, str) and model in groups else [model]
    names = [_short_name(model) for model in flat]
    # Run folders of the same name are told apart by their paths.
    paths = {
        index: Path(os.path.abspath(model))  # type: ignore[arg-type]
        for index, model in enumerate(flat)
        if names.count(names[index]) > 1 and _is_saved(model)
    }
    for index, path in paths.items():
        given_path = os.fspath(flat[index])  # type: ignore[arg-type]
        is_absolute = os.path.isabs(given_path)
        names[index] = _find_unique_suffix(path, paths.values()) if is_absolute else given_path
    return list(zip(names, flat, strict=True))


def _find_unique_suffix(path: Path, all_paths: Iterable[Path]) -> str:
    """Return the last components of `path`, at least two, that no other path ends with."""
    other_parts = [other.parts for other in all_paths if other != path]
    length = 2
    while any(parts[-length:] == path.parts[-length:] for parts in other_parts):
        length += 1
    return "/".join(path.parts[1:][-length:])


def _short_name(model: Weights) -> str:
    if not isinstance(model, str | os.PathLike):
        return getattr(model, "__name__", type(model).__name__)
    path = Path(os.path.abspath(model))
    if path.suffix.lower() in (".yaml", ".yml"):
        return path.parent.name if path.stem == "config" else path.stem
    return (
        path.parent.name if path.is_file() and path.stem in ("model", "last", "best") else path.name
    )


def _is_saved(model: Weights) -> bool:
    return isinstance(model, str | os.PathLike) and not is_recipe(model)


def is_recipe(name: str | os.PathLike[str]) -> bool:
    """A shipped name wins over a folder of that name, which `./NAME` reaches."""
    if isinstance(name, str) and recipe_files(name):
        return True
    is_bare_name = isinstance(name, str) and Path(name).name == name
    is_yaml = Path(name).suffix.lower() in (".yaml", ".yml")
    return is_yaml or (is_bare_name and not is_weights(name))
