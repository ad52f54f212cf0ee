"""Importing the user's own classes, as a recipe names them."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.migrations import migrate_recipe
from inpaint_zoo.training.catalogue import read_yaml
from inpaint_zoo.training.merging import Values


def read_config(file: PathLike) -> Values:
    """Read a user's YAML file, and import the classes that it names, also from its folder."""
    values = migrate_recipe(read_yaml(Path(file)))
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    import_named_modules(values)
    return values


def import_named_modules(values: Any) -> None:
    if isinstance(values, Mapping):
        module = str(values.get("class", "")).rpartition(".")[0]
        if module and not module.startswith("."):
            try:
                importlib.import_module(module)
            except ModuleNotFoundError as error:
                raise UserError(
                    f"Cannot import the class {values['class']}: {error}. "
                    "Put its module beside the recipe, or install it."
                ) from error
        values = list(values.values())
    if isinstance(values, list):
        for value in values:
            import_named_modules(value)
