"""The training seeds of a benchmark, and the run directory of each recipe and seed."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

from inpaint_zoo.errors import UserError


class RunKey(NamedTuple):
    recipe: str
    seed: int


def validate_train_seeds(train_seeds: Iterable[int], has_recipes: bool) -> list[int]:
    """Return `train_seeds` in ascending order, so that their order does not affect the report."""
    values = list(train_seeds) if isinstance(train_seeds, Iterable) else []
    if not values or any(isinstance(v, bool) or not isinstance(v, Integral) for v in values):
        raise UserError(
            f"train_seeds must be a non-empty list of integers, such as [0, 1, 2], "
            f"but is {train_seeds!r}."
        )
    seeds = sorted(map(int, values))
    if duplicates := sorted({seed for seed in seeds if seeds.count(seed) > 1}):
        raise UserError(
            f"--train-seeds has duplicates ({format_seeds(duplicates)}). A repeated seed repeats "
            "the same run, which would understate the variance. List each seed once."
        )
    if not has_recipes:
        raise UserError(
            "--train-seeds applies to recipes, and this benchmark has none: weights and --results "
            "are scored without training. Add a recipe to --models, or remove --train-seeds."
        )
    return seeds


def assign_run_names(
    recipes: Iterable[str], train_seeds: Sequence[int], default_seed: int
) -> dict[str, RunKey]:
    """Map each directory name under `runs/` to its recipe and seed.

    The run of `default_seed` is `RECIPE`, as it is without `train_seeds`, so that adding seeds
    reuses it. The others are its siblings `RECIPE-seedN`, so that `runs/*` matches only runs.
    """
    keys: dict[str, RunKey] = {}
    for recipe in recipes:
        for seed in train_seeds:
            name = recipe if seed == default_seed else f"{recipe}-seed{seed}"
            if name in keys:
                raise UserError(
                    f"The recipes '{keys[name].recipe}' and '{recipe}' would both be trained into "
                    f"runs/{name}. Rename the recipe '{name}'."
                )
            keys[name] = RunKey(recipe, seed)
    return keys


def format_seeds(seeds: Iterable[int]) -> str:
    return ", ".join(map(str, seeds))
