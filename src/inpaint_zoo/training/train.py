"""`train`: from a recipe to a run folder."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from inpaint_zoo.data import Corpus
from inpaint_zoo.data.remarks import NOTES
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import (
    MARKER,
    PathLike,
    WriteError,
    check_directory_contents,
    check_output_folder,
    check_unlocked,
)
from inpaint_zoo.hardware import Device, choose_device
from inpaint_zoo.parts import checked
from inpaint_zoo.training.cluster import Cluster
from inpaint_zoo.training.fine_tuning import recipe_of
from inpaint_zoo.training.finished import FinishedRun
from inpaint_zoo.training.folder import get_output_record, has_saved_run
from inpaint_zoo.training.merging import Overrides
from inpaint_zoo.training.plugins import read_config
from inpaint_zoo.training.recipe import Recipe, is_whole_recipe
from inpaint_zoo.training.resuming import (
    MAY_CHANGE,
    RunRecord,
    format_stored_recipe_note,
    list_recipe_changes,
    select_overlay_release,
)
from inpaint_zoo.training.run import Run
from inpaint_zoo.weights.checkpoint import CHECKPOINT


def train(
    model: PathLike | None = None,
    *,
    out: PathLike,
    config: PathLike | None = None,
    overrides: Overrides = (),
    device: Device = "auto",
    devices: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> FinishedRun:
    """Train a recipe into the run folder `out`.

    Args:
        model: a shipped recipe's name, or a YAML file. By default, that of the run to resume or of
            the weights in `init_from`.
        config: a YAML file of changes to `model`, or a recipe in its place.
        overrides: further changes, such as `{"generator.width": 32}`.
        devices: how many processes share each batch. torchrun and SLURM decide it themselves.
        resume: go on from the checkpoint in `out`.
        settings: any of `Settings`: `data`, `masks`, `steps` or `minutes`, `size`, `seed`, ...
    """
    folder, cluster = Path(out), Cluster.detect(checked(devices, PositiveInt | None, "devices"))
    if resume and overwrite:
        raise UserError("--resume and --overwrite contradict each other. Give only one.")
    if cluster.rank > 0:
        logging.getLogger("inpaint_zoo").setLevel(logging.ERROR)
    with cluster.connect(choose_device(device)) as cluster:
        earlier = _check_run_directory(folder, cluster, resume, overwrite)
        if resume and not earlier and not (model or config or settings.get("init_from")):
            raise UserError(
                f"There is no checkpoint in {folder} to resume, because the run ended before its "
                "first save. Repeat the command that started it."
            )
        recipe, corpus = _resolve_recipe(model, config, overrides, settings, earlier)
        run = Run(recipe, corpus, device, cluster, earlier)
        try:
            return run.fit(folder, progress=progress, resume=earlier is not None)
        except WriteError as error:
            is_resumable = (folder / CHECKPOINT).exists() and (
                RunRecord.read(folder).run_id == run.run_id
            )
            raise UserError(_format_write_error(error, is_resumable, overwrite)) from error


def _check_run_directory(
    run_directory: Path, cluster: Cluster, resume: bool, overwrite: bool
) -> RunRecord | None:
    """Refuse a directory whose files could be lost. Return the record to resume from, if any."""
    has_checkpoint = (run_directory / CHECKPOINT).exists()
    if has_checkpoint and not resume and (cluster.job or cluster.torchrun_workers):
        with suppress(UserError):  # --overwrite also replaces a damaged checkpoint.
            record = RunRecord.read(run_directory)
            resume = cluster.is_restart_of(record.job, record.torchrun_workers)
    if cluster.rank == 0:
        check_unlocked(run_directory)
    if has_checkpoint and not (resume or overwrite):
        raise UserError(
            f"The output folder {run_directory} already exists. Go on with --resume, start again "
            "with --overwrite, or choose another --out."
        )
    is_unsaved_run = _is_unsaved_run(run_directory)
    if run_directory.is_dir():
        check_directory_contents(run_directory, overwrite or resume or is_unsaved_run)
    else:
        check_output_folder(run_directory, overwrite)
    return RunRecord.read(run_directory) if resume and not is_unsaved_run else None


def _is_unsaved_run(directory: Path) -> bool:
    """Tell whether a run started in `directory` and ended before its first save."""
    if not (directory / MARKER).exists() or has_saved_run(directory):
        return False
    # 0.4.0 kept no record of its files, and a run can end before it writes that record.
    has_only_logs = {path.name for path in directory.glob("[!.]*")} <= {"wandb", NOTES}
    return has_only_logs or bool(get_output_record(directory).list_files())


def _format_write_error(error: WriteError, is_resumable: bool, overwrite: bool) -> str:
    """The error's own advice is to repeat the command, which would refuse or discard a new run."""
    if not is_resumable:
        return str(error)
    return (
        f"Cannot write {error.filename}: {error.strerror}. The last checkpoint is intact. Free "
        f"disk space, then run the command with --resume{' in place of --overwrite' * overwrite}."
    )


def _resolve_recipe(
    model: PathLike | None,
    config: PathLike | None,
    overrides: Overrides,
    settings: dict[str, Any],
    earlier: RunRecord | None,
) -> tuple[Recipe, Corpus]:
    # It is applied once per candidate release, which would exhaust an iterator.
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)

    def load_recipe(overlay_release: str | None) -> Recipe:
        recipe = _recipe(model, config, earlier, settings.get("init_from"), overlay_release)
        return recipe.changed(overrides).with_options(**settings)

    release = None
    if earlier:
        release = select_overlay_release(load_recipe, earlier.recipe, earlier.overlay_release)
    recipe = load_recipe(release)
    if earlier and not (recipe.settings.steps or recipe.settings.minutes):
        recipe = recipe.with_options(**{key: earlier.recipe[key] for key in ("steps", "minutes")})
    chosen = recipe.settings
    corpus = Corpus(chosen.data, chosen.test, chosen.annotations, chosen.silhouettes)
    if (
        earlier
        and release
        and not list_recipe_changes(earlier.recipe, recipe.resolved(), MAY_CHANGE)
    ):
        corpus.remarks.add(format_stored_recipe_note(earlier.name, release))
    return recipe, corpus


def _recipe(
    model: PathLike | None,
    config: PathLike | None,
    earlier: RunRecord | None,
    init_from: PathLike | None,
    overlay_release: str | None,
) -> Recipe:
    changes = {} if config is None else read_config(config)
    if config is not None and is_whole_recipe(changes):
        if model is not None:
            raise UserError(
                f"{config} is a recipe of its own. Leave out either --model or --config."
            )
        return Recipe.load(config, overlay_release)
    if model is not None:
        return Recipe.load(model, overlay_release).changed(changes)
    if earlier is not None:
        return Recipe(earlier.name, earlier.recipe).changed(changes)
    if init_from is not None:
        return recipe_of(init_from).changed(changes)
    raise UserError("Name a recipe with --model. `inpaint-zoo list` shows them.")
