"""The shipped recipes. This imports no torch, so that listing them is quick."""

from functools import cache
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.training.yaml_values import MAX_BYTES, parse_yaml

OVERLAYS = ("small", "tiny")


def configs_folder() -> Path:
    return Path(str(files("inpaint_zoo.configs")))


@cache
def shipped_recipes() -> dict[str, Path]:
    """Return each recipe's file. The folder that it lies in is its family."""
    return {file.stem: file for file in sorted(configs_folder().glob("*/*.yaml"), key=_order)}


def list_models() -> list[str]:
    """Return the names of all shipped recipes, the `-small` and `-tiny` ones included."""
    return [name + suffix for name in shipped_recipes() for suffix in _suffixes()]


def recipe_files(name: str) -> list[Path]:
    """Return a shipped recipe's file and then its overlay's, or nothing for an unknown name."""
    recipes = shipped_recipes()
    if name in recipes:
        return [recipes[name]]
    stem, _, overlay = name.rpartition("-")
    if stem in recipes and overlay in OVERLAYS:
        return [recipes[stem], recipes[stem].parent / "overlays" / f"{overlay}.yaml"]
    return []


def recipe_groups() -> dict[str, list[str]]:
    """Return the names, such as `table2-small`, that stand for several recipes."""
    groups = read_yaml(configs_folder() / "groups.yaml")
    return {
        group + suffix: [name + suffix for name in names]
        for group, names in groups.items()
        for suffix in _suffixes()
    }


def summary(file: Path) -> str:
    """Return the first line of a recipe's opening comment."""
    lines = file.read_text(encoding="utf-8").splitlines()
    return next(takewhile(lambda line: line.startswith("#"), lines), "").lstrip("# ")


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            document = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the recipe {file}: {error.strerror}.") from error
    content = parse_yaml(document, f"The recipe {file}")
    if not isinstance(content, dict):
        raise UserError(f"The recipe {file} must hold `key: value` lines, such as `base: lama`.")
    return content


def _suffixes() -> list[str]:
    return ["", *(f"-{overlay}" for overlay in OVERLAYS)]


def _order(file: Path) -> tuple[str, str]:
    return file.parent.name, file.stem
