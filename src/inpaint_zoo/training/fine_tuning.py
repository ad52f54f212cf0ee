"""Starting from given weights, with what a small folder needs."""

from pathlib import Path

import torch

from inpaint_zoo.discriminators import AdaptiveAugmentation
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.generators import CoModGANGenerator, Generator, LaMaGenerator, ReleasedOutpainter
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.models import InpaintingGAN
from inpaint_zoo.parts import describe
from inpaint_zoo.training.folder import CONFIG, read_stored_config
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.settings import FineTuning
from inpaint_zoo.weights import read_generator
from inpaint_zoo.weights.catalogue import BUILTIN_WEIGHTS, resolve_weights_path
from inpaint_zoo.weights.checkpoint import (
    CHECKPOINT,
    is_own_checkpoint,
    network_tensors,
    read_checkpoint,
)
from inpaint_zoo.weights.saved import Saved, load_strictly

_RECIPES = {
    LaMaGenerator: "big-lama",
    CoModGANGenerator: "comodgan",
    ReleasedOutpainter: "context-encoder",
}
# Released and built-in weights were trained with batches that need one or more GPUs.
BATCH_SIZE = 4
_OWN_RECIPE = "Leave out --model and --size, and their own recipe is used."
# What concerned the earlier run alone.
_FORGOTTEN = ("data", "test", "annotations", "silhouettes", "steps", "minutes")


def recipe_of(weights: PathLike) -> Recipe:
    """Return the recipe that some weights were trained with, for a run that names none."""
    path, saved = resolve_weights_path(weights), read_generator(weights)
    if saved.imported:
        shape = {"generator": describe(saved.generator), "size": saved.size}
        recipe = Recipe.load(_RECIPES[type(saved.generator)])
        return recipe.changed(shape | {"batch_size": BATCH_SIZE})
    run_directory = path if path.is_dir() else path.parent
    if not (run_directory / CONFIG).is_file():
        raise UserError(f"{weights} has no recipe beside it. Name one with --model.")
    # It is read as data, since opening weights never imports code.
    stored_recipe = read_stored_config(run_directory)
    values = {key: value for key, value in stored_recipe.items() if key not in _FORGOTTEN}
    if weights in BUILTIN_WEIGHTS:
        values["batch_size"] = BATCH_SIZE
    return Recipe((saved.training or {}).get("recipe", path.stem), values)


def start_from(model: InpaintingGAN, weights: str, tuning: FineTuning | None) -> Saved:
    """Load the final generator, and the discriminator if a run folder still has it."""
    path, saved = resolve_weights_path(weights), read_generator(weights)
    _load_generator(model.generator, saved.generator, path)
    file = path if path.is_file() else path / CHECKPOINT
    has_checkpoint = file.is_file() and is_own_checkpoint(file)
    tensors = network_tensors(read_checkpoint(file), "discriminator") if has_checkpoint else {}
    if model.discriminator is not None and tensors:
        load_strictly(model.discriminator, tensors, file)
    elif model.discriminator is not None and tuning:
        model.discriminator_warm_up = model.discriminator_warm_up or tuning.warm_up
    return saved


def _load_generator(generator: Generator, given: Generator, source: Path) -> None:
    load_strictly(generator, given.state_dict(), source, _OWN_RECIPE)
    if describe(generator) == describe(given):
        return
    # The shapes fit, but a gain or a size may differ, and then so would the outputs.
    image = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    hole = torch.ones(64, 64).tril()[None, None]
    ours, theirs = (
        Inpainter(net.eval(), net.sizes)(image, hole, [0]) for net in (generator, given)
    )
    generator.train()
    if not torch.allclose(ours, theirs, atol=1e-4):
        raise UserError(
            f"The weights in {source} do not fit this recipe, whose generator has other settings. "
            + _OWN_RECIPE
        )


def adapt(model: InpaintingGAN, tuning: FineTuning) -> None:
    model.frozen_norms |= tuning.frozen_norms
    model.generator_optimizer = model.generator_optimizer.scaled(tuning.rate)
    if tuning.augment and model.discriminator is not None and not model.discriminator_augmentation:
        model.discriminator_augmentation = AdaptiveAugmentation()
    if tuning.keep_best and tuning.best_by not in model.validation_metrics:
        model.validation_metrics = [*model.validation_metrics, tuning.best_by]
        model.check_parts()
