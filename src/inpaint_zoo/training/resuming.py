"""What a checkpoint says about its run, and whether a recipe may go on from it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from pytorch_lightning import Callback, Trainer

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.fingerprints import TRAINING_VERSION
from inpaint_zoo.migrations import CHECKPOINT_KEY, RUN_KEY, migrate_run_record
from inpaint_zoo.schedules import Progress
from inpaint_zoo.training.folder import read_stored_config
from inpaint_zoo.training.merging import Values
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.weights.checkpoint import CHECKPOINT, read_checkpoint
from inpaint_zoo.weights.image_record import ImageRecord

# These say how long and on what a run goes, or where its files lie, and not what it learns.
MAY_CHANGE = {"steps", "minutes", "workers", "precision", "accumulate", "checkpoint_activations"}
MAY_CHANGE |= {"save_every_steps", "save_every_minutes", "curve_metric", "curve_photos"}
MAY_CHANGE |= {"data", "test", "init_from", "annotations", "silhouettes"}

Scores = dict[str, float]


@dataclass
class RunRecord(Callback):
    """A run's own part of its checkpoint.

    Attributes:
        photos: a digest of the training photos' names, which may move to another folder.
        job: the id of the SLURM job that saved the checkpoint.
        torchrun_workers: the `Cluster.torchrun_workers` that saved it.
        run_id: unique to the run, and kept when it resumes. It links model.json to its record.
        image_record: the images that the weights were trained on, also before this run.
        before: the validation scores of the weights that a fine-tuning started from.
        validation: those of the weights in `model.safetensors`.
        kept_step: the step of those weights, if they are the best and not simply the last.
        training_version: the `TRAINING_VERSION` under which the run started.
        overlay_release: the earlier release that started the run, whose overlays its command
            refers to. Only migrations set it.
    """

    name: str
    recipe: Values
    photos: str | None = None
    in_float32: bool = False
    job: str | None = None
    torchrun_workers: dict[str, int] = field(default_factory=dict)
    run_id: str | None = None
    image_record: ImageRecord = field(default_factory=ImageRecord)
    wandb_id: str | None = None
    before: Scores = field(default_factory=dict)
    validation: Scores = field(default_factory=dict)
    kept_step: int | None = None
    training_version: int = TRAINING_VERSION
    overlay_release: str | None = None
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / CHECKPOINT).is_file():
            raise UserError(f"There is no checkpoint in {folder} to resume. Leave out --resume.")
        stored = read_checkpoint(folder / CHECKPOINT)
        run = migrate_run_record(stored, folder.name, lambda: read_stored_config(folder))
        run = run | {"image_record": ImageRecord.from_checkpoint(run.get("image_record"))}
        return cls(**run, progress=Progress(**stored[CHECKPOINT_KEY]["progress"]))

    def on_save_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: Values) -> None:
        names = (each.name for each in fields(self) if each.name != "progress")
        checkpoint[RUN_KEY] = {name: getattr(self, name) for name in names}
        checkpoint[RUN_KEY]["image_record"] = self.image_record.to_checkpoint()

    def require_same_run(self, recipe: Values, has_same_images: bool, folder: Path) -> None:
        changes = list_recipe_changes(self.recipe, recipe, MAY_CHANGE)
        if not has_same_images:
            changes.append("the training photos are not the same")
        if changes:
            raise UserError(
                f"The recipe has changed since {folder} was saved: {listing(changes, 5)}. Resume "
                "with --out and --resume alone, or start a new run from it with --init-from."
            )


def list_recipe_changes(
    stored_recipe: Values, resolved_recipe: Values, ignored_keys: Collection[str] = ()
) -> list[str]:
    """Describe each difference. Options added since `stored_recipe` was written take defaults."""
    old_values = _flatten_recipe(Recipe("stored", stored_recipe).resolved())
    new_values = _flatten_recipe(resolved_recipe)
    is_fine_tuning = bool(new_values["init_from"])
    changes = [
        f"{key} was {old_values.get(key)} and is now {new_values.get(key)}"
        for key in old_values | new_values
        if key not in ignored_keys
        and (is_fine_tuning or not key.startswith("fine_tuning"))
        and old_values.get(key) != new_values.get(key)
    ]
    if bool(old_values["init_from"]) != is_fine_tuning:
        changes.append("only one of the two has --init-from")
    return changes


def select_overlay_release(
    load_recipe: Callable[[str | None], Recipe], stored_recipe: Values, release: str | None
) -> str | None:
    """Return `release` if its overlays are closer to `stored_recipe` than today's, else None.

    `load_recipe` returns the recipe that the user's command gives with a release's overlays.
    Differences that remain come from the user's options, and the caller must refuse them.
    """
    if release is None:
        return None
    current_count, released_count = (
        len(list_recipe_changes(stored_recipe, load_recipe(candidate).resolved()))
        for candidate in (None, release)
    )
    return release if released_count < current_count else None


def format_stored_recipe_note(name: str, release: str) -> str:
    return (
        f"The built-in recipe of {name} has changed since inpaint-zoo {release} stored this run. "
        "The run keeps its stored recipe, which is in its config.yaml."
    )


def format_training_version_note(name: str, training_version: int) -> str:
    return (
        f"{name} was started with training version {training_version}, and the current one is "
        f"{TRAINING_VERSION}. A new run with the same recipe and seed gives other weights."
    )


def _flatten_recipe(recipe: Values) -> Values:
    masks = {key: _remove_default_polarity(recipe[key]) for key in ("masks", "default_masks")}
    return dict(_flattened(recipe | masks))


def _remove_default_polarity(masks: Any) -> Any:
    """`white:DIR` and `DIR` are the same masks."""
    if isinstance(masks, Mapping):
        return {_remove_default_polarity(key): value for key, value in masks.items()}
    if isinstance(masks, list):
        return [_remove_default_polarity(item) for item in masks]
    return masks.removeprefix("white:") if isinstance(masks, str) else masks


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
