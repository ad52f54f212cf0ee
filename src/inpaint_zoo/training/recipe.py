"""A recipe: a model's class, and the departures from that class's defaults."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from inpaint_zoo import models
from inpaint_zoo.errors import UserError, suggestion, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.generators import Generator
from inpaint_zoo.migrations import get_released_overlay
from inpaint_zoo.models import InpaintingGAN, PaperGAN
from inpaint_zoo.parts import (
    NotPlain,
    build,
    build_arguments,
    checked,
    defaults,
    describe,
    find_class,
    parameters_of,
)
from inpaint_zoo.training.catalogue import list_models, read_yaml, recipe_files
from inpaint_zoo.training.mask_specs import Masks, serialize_masks
from inpaint_zoo.training.merging import MASK_OPTIONS, Overrides, Values, merge, override
from inpaint_zoo.training.network_size import check_network_size
from inpaint_zoo.training.plugins import import_named_modules, read_config
from inpaint_zoo.training.settings import Settings
from inpaint_zoo.training.yaml_values import validate_nesting

WRAPPER = "generator_wrapper"
MAX_BASE_COUNT = 32


def create_model(recipe: PathLike, overrides: Overrides = (), **values: Any) -> InpaintingGAN:
    """Return a recipe's untrained LightningModule. Nothing is downloaded until it trains.

    For example: `create_model("lama-small", size=256, generator={"blocks": 6})`.
    """
    return Recipe.load(recipe).changed(overrides).changed(values).create_model()


@dataclass(frozen=True)
class Recipe:
    name: str
    values: Values

    @classmethod
    def load(cls, recipe: PathLike, overlay_release: str | None = None) -> Self:
        """Read a shipped recipe by name, or a YAML file.

        With `overlay_release`, an overlay such as `-small` has the values of that release.
        """
        name = str(recipe) if recipe_files(str(recipe)) else Path(recipe).stem
        return cls(name, _read(recipe, Path(), (), overlay_release))

    def changed(self, overrides: Overrides) -> Self:
        """Only the changes import modules. The other values may have come with some weights."""
        if isinstance(overrides, Mapping):
            overrides = _serialize_mask_options(overrides)
        elif not isinstance(overrides, str):
            overrides = list(overrides)
        import_named_modules(override({}, overrides))
        return type(self)(self.name, override(self.values, overrides))

    def with_options(self, **options: Any) -> Self:
        """Apply the options that are not None. A budget replaces the recipe's own."""
        options = {key: value for key, value in options.items() if value is not None}
        given = describe(_serialize_mask_options(options))
        if given.keys() & {"steps", "minutes"}:
            given = {"steps": None, "minutes": None} | given
        return self.changed(given)

    @cached_property
    def settings(self) -> Settings:
        known = ["class", WRAPPER, *parameters_of(Settings), *parameters_of(self.model_class)]
        for key in self.values:
            if key not in known:
                raise unknown("option", key, set(known))
        given = {key: self.values[key] for key in parameters_of(Settings) if key in self.values}
        # Masks stay plain data until they are used: fine-tuning may replace a spec whose class is
        # not loaded.
        masks = {
            key: checked(given.pop(key), Masks, key)
            for key in MASK_OPTIONS
            if given.get(key) is not None
        }
        return Settings(**build_arguments(Settings, given, "", None), **masks)

    @property
    def model_class(self) -> type[InpaintingGAN]:
        return _model_class(self.values.get("class", InpaintingGAN.__name__))

    def create_model(self) -> InpaintingGAN:
        size, cls = self.settings.size, self.model_class
        outside = ("class", WRAPPER, *parameters_of(Settings))
        given: Values = {"discriminator": None}
        given |= {key: value for key, value in self.values.items() if key not in outside}
        _check_loss_names(given.get("losses"))
        for option in ("generator", "discriminator"):
            check_network_size(given.get(option), option, size)
        arguments = build_arguments(cls, given, "", size)
        if (wrapper := self.values.get(WRAPPER)) is not None:
            wrapper = checked(wrapper, Values, WRAPPER) | {"generator": arguments["generator"]}
            arguments["generator"] = checked(build(wrapper, WRAPPER, size), Generator, WRAPPER)
        model = cls(**arguments)
        model.require_size(size)
        model.size = size
        if isinstance(model, PaperGAN):  # It takes specs, so `load_from_checkpoint` can rebuild it.
            with suppress(NotPlain):
                model.hparams.update(describe(arguments), size=size)
        return model

    def resolved(self) -> Values:
        """Return every value, defaults included, as a recipe that needs no base."""
        own_defaults = defaults(Settings) | defaults(self.model_class)
        return _with_defaults(
            own_defaults | describe(self.values) | describe(asdict(self.settings))
        )


def is_whole_recipe(values: Mapping[str, Any]) -> bool:
    """Tell a recipe from a file of changes to be laid over one."""
    generator = values.get("generator")
    names_networks = isinstance(generator, Mapping) and "class" in generator and "losses" in values
    return "base" in values or "class" in values or names_networks


def _serialize_mask_options(options: Mapping[str, Any]) -> Values:
    for key, value in options.items():
        validate_nesting(value, f"The value of '{key}'")
    return {
        key: serialize_masks(value) if key in MASK_OPTIONS else value
        for key, value in options.items()
    }


def _read(
    recipe: PathLike, relative_to: Path, chain: tuple[Path, ...], overlay_release: str | None
) -> Values:
    if shipped := recipe_files(os.fspath(recipe)):
        file, *overlays = shipped
        own = read_yaml(file)
    else:
        file, overlays = (relative_to / recipe).resolve(), []
        if file.suffix.lower() not in (".yaml", ".yml") and not file.is_file():
            raise _unknown_recipe(str(recipe))
        own = read_config(file)
    if file in chain:
        raise UserError(f"The recipe {file} is its own base. Name another one.")
    if len(chain) > MAX_BASE_COUNT:
        raise UserError(
            f"The recipe {chain[0]} has a chain of more than {MAX_BASE_COUNT} bases. Merge some."
        )
    if "base" in own:
        base = checked(str(own.pop("base")), str, "base")
        values = _read(base, file.parent, (*chain, file), overlay_release)
    else:
        cls = _model_class(own.get("class", InpaintingGAN.__name__))
        values = getattr(cls, "protocol", {}) | getattr(cls, "paper", {})
    for changes in (own, *(_read_overlay(overlay, overlay_release) for overlay in overlays)):
        values = merge(values, changes)
    return values


def _read_overlay(file: Path, release: str | None) -> Values:
    family = file.parents[1].name
    released = get_released_overlay(release, family, file.stem) if release else None
    return released or read_yaml(file)


def _check_loss_names(losses: Any) -> None:
    """A misspelt loss arrives here as a new one that has options but no class."""
    entries = losses.items() if isinstance(losses, Mapping) else ()
    specs = {name: loss for name, loss in entries if isinstance(loss, Mapping)}
    known = [f"losses.{name}" for name, loss in specs.items() if "class" in loss]
    for name, loss in specs.items():
        if "class" not in loss:
            mistake = unknown("loss", f"losses.{name}", known)
            raise UserError(f"{mistake} To add a loss, give its class.")


def _unknown_recipe(name: str) -> UserError:
    return UserError(
        f"Unknown recipe '{name}'.{suggestion(name, list_models())} "
        "Name a YAML file, or one of the recipes that `inpaint-zoo list` shows."
    )


def _model_class(name: str) -> type[InpaintingGAN]:
    module, _, short_name = str(name).rpartition(".")
    found = getattr(sys.modules.get(module) if module else models, short_name, None)
    if not (isinstance(found, type) and issubclass(found, InpaintingGAN)):
        raise unknown("model class", name, set(models.__all__) - {"Adam", "PaperGAN"})
    return found


def _with_defaults(value: Any, is_part: bool = False) -> Any:
    if not isinstance(value, dict):
        return value
    if is_part and "class" in value:
        known = defaults(find_class(value["class"]))
        known.pop("size", None)  # It follows the recipe's.
        value = {"class": value["class"]} | known | value
    return {key: _with_defaults(item, is_part=True) for key, item in value.items()}
