"""Who takes part in a benchmark, and the terms that all recipes share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inpaint_zoo.benchmarking.naming import Models, is_recipe, named, require_distinct
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.weights import Weights
from inpaint_zoo.weights.loading import FLOORS


@dataclass
class Lineup:
    """The recipes to train and the weights to take as they are. The floors always join them."""

    recipes: dict[str, Recipe] = field(default_factory=dict)
    weights: dict[str, Weights] = field(default_factory=dict)
    # The built-in name or the file that each recipe was loaded from.
    recipe_sources: dict[str, PathLike] = field(default_factory=dict)

    def add(self, name: str, model: Weights) -> None:
        if isinstance(model, str) and model in FLOORS:
            return
        if isinstance(model, str | os.PathLike) and is_recipe(model):
            if Path(name).name != name or name in ("", ".."):
                raise UserError(
                    f"'{name}' cannot name a run folder. Choose a name without slashes."
                )
            self.recipes[name] = Recipe(name, Recipe.load(model).values)
            self.recipe_sources[name] = model
        else:
            self.weights[name] = model


def line_up(models: Models) -> Lineup:
    lineup = Lineup()
    pairs = named(models)
    require_distinct([name for name, _ in pairs])
    for name, model in pairs:
        lineup.add(name, model)
    return lineup


def shared_terms(recipes: Iterable[Recipe]) -> dict[str, Any]:
    """Return one value for each setting that decides the sample stream or the budget.

    Where the recipes differ, that is the largest size, the smallest batch, and flips alone.
    """
    settings = [recipe.settings for recipe in recipes]
    augmentations = {each.augmentation for each in settings}
    terms: dict[str, Any] = {
        "size": max(each.size for each in settings),
        "batch_size": min(each.batch_size for each in settings),
        "augmentation": augmentations.pop() if len(augmentations) == 1 else "flip",
    }
    for key in (
        "data",
        "test",
        "annotations",
        "silhouettes",
        "seed",
        "steps",
        "minutes",
        "precision",
    ):
        terms[key], *others = {getattr(each, key) for each in settings}
        if others:
            raise UserError(f"The recipes differ in '{key}', and all must share one. Give --{key}.")
    return terms
