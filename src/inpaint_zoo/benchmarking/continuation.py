"""Going on in an earlier benchmark's folder, without losing anything that it holds."""

import json
import logging
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from inpaint_zoo.benchmarking.lineup import Lineup, shared_terms
from inpaint_zoo.benchmarking.plan import Plan
from inpaint_zoo.benchmarking.scoring import Measurements
from inpaint_zoo.benchmarking.store import STORE
from inpaint_zoo.benchmarking.train_seeds import format_seeds
from inpaint_zoo.data.sources import portable_name
from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.files import check_output_folder, translate_write_errors, write_bytes, write_text
from inpaint_zoo.fingerprints import TRAINING_VERSION, digest
from inpaint_zoo.migrations import BENCHMARK_FORMAT, Stored, migrate_benchmark, migrate_weights
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.parts import Spec
from inpaint_zoo.training.folder import CONFIG, lock_run_directory, read_stored_config
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.resuming import (
    RunRecord,
    format_stored_recipe_note,
    format_training_version_note,
    list_recipe_changes,
    select_overlay_release,
)
from inpaint_zoo.training.run import Run
from inpaint_zoo.weights.checkpoint import CHECKPOINT
from inpaint_zoo.weights.saved import DESCRIPTION

log = logging.getLogger(__name__)

CONTENTS = "benchmark.json"
STATE_FILES = (STORE, CONTENTS)
_REMEDY = (
    "Choose another --out, where these runs can be --models, or start afresh with --overwrite."
)
# Recipe keys that hold paths. A run's fingerprint covers the contents at those paths.
_PATH_KEYS = ("data", "test", "init_from", "annotations", "silhouettes")


def open_state_record(output_directory: Path) -> OutputRecord:
    return OutputRecord(output_directory, "benchmark", lambda: STATE_FILES)


def is_benchmark_folder(folder: Path) -> bool:
    return bool(open_state_record(folder).list_files())


def run_folder(folder: Path, name: str) -> Path:
    return folder / "runs" / name


def earlier_training(folder: Path, name: str) -> Spec | None:
    """Return the record of the run that the folder holds under this name, if any."""
    file = run_folder(folder, name) / DESCRIPTION
    return (_read(file, migrate_weights)["training"] or {}) if file.exists() else None


def restore_stored_recipes(
    output_directory: Path, lineup: Lineup, adjust: Callable[[Recipe], Recipe]
) -> list[str]:
    """Give each stored run in `lineup` the overlay that it started with. Return a note for each.

    A recipe without a stored run keeps today's overlay. `adjust` applies the user's options.
    """

    def load_recipe(name: str, release: str | None) -> Recipe:
        return Recipe(name, Recipe.load(lineup.recipe_sources[name], release).values)

    def load_adjusted_recipe(name: str, release: str | None) -> Recipe:
        return adjust(load_recipe(name, release))

    releases = {}
    for name in lineup.recipes:
        training = earlier_training(output_directory, name) or {}
        if stored_release := training.get("overlay_release"):
            stored_recipe = _read_stored_recipe(run_folder(output_directory, name))
            load_candidate = partial(load_adjusted_recipe, name)
            if release := select_overlay_release(load_candidate, stored_recipe, stored_release):
                releases[name] = release
    if not releases:
        return []
    # All runs share one sample stream, so the recipes added since must not change its settings.
    release = next(iter(releases.values()))
    terms = shared_terms(load_adjusted_recipe(name, release) for name in lineup.recipes)
    stream_settings = {key: terms[key] for key in ("size", "batch_size", "augmentation")}
    for name in lineup.recipes:
        lineup.recipes[name] = load_recipe(name, releases.get(name)).changed(stream_settings)
    return [format_stored_recipe_note(name, release) for name, release in releases.items()]


def add_continuation_notes(output_directory: Path, plan: Plan, notes: Iterable[str]) -> None:
    """Log and report `notes`, and each run that started under another `TRAINING_VERSION`."""
    for note in notes:
        plan.corpus.remarks.add(note)
    for name in plan.runs:
        training = earlier_training(output_directory, name)
        if training and (version := training["training_version"]) != TRAINING_VERSION:
            plan.corpus.remarks.add(format_training_version_note(name, version))


def check_nothing_is_lost(folder: Path, plan: Plan) -> None:
    """Refuse to replace a run, or a report that holds something which the new one would not."""
    for name, run in plan.runs.items():
        earlier = earlier_training(folder, name)
        if earlier is None:
            continue
        if changes := _list_run_changes(run_folder(folder, name), earlier, run):
            raise UserError(
                f"The output folder {folder} already exists, and its {name} was trained with "
                f"other settings, photos or code: {listing(changes, 5)}. {_REMEDY}"
            )
    if not (folder / CONTENTS).exists():
        return
    old, new = _read_contents(folder), _contents(plan)
    # Up to 0.4.0, the test set and entries with equal names were identified by absolute paths.
    test_names = (new["test photos"], portable_name(plan.corpus.test or plan.terms.data))
    if old.get("test photos", test_names[0]) in test_names or _matches_test_digests(old, plan):
        del new["test photos"]
    old["entries"] = [_find_current_name(name, plan.names) for name in old.get("entries", ())]
    for key, value in new.items():
        before = old.get(key, value)
        if isinstance(value, list) and (dropped := [item for item in before if item not in value]):
            raise UserError(
                f"The output folder {folder} already exists, and its report would lose the {key} "
                f"{', '.join(dropped)}. Name those too, to add to it, or choose another --out."
            )
        if not isinstance(value, list) and before != value:
            raise UserError(
                f"The output folder {folder} already exists, with a report on other terms "
                f"({key}: {before}). {_REMEDY}"
            )
    _check_train_seeds(folder, old, plan)


def start_afresh(folder: Path, plan: Plan) -> None:
    """Forget what is to be replaced, so that this benchmark too can be stopped and continued."""
    for name in plan.runs:
        with translate_write_errors(description := run_folder(folder, name) / DESCRIPTION):
            description.unlink(missing_ok=True)
    # These are emptied and not deleted, so that they keep their modes.
    if (folder / CONTENTS).exists():
        write_text(folder / CONTENTS, json.dumps({"format": BENCHMARK_FORMAT}))
    write_bytes(folder / STORE, b"")


def recover_run_directories(output_directory: Path, plan: Plan) -> None:
    """Clean up after interrupted saves. Refuse a locked or foreign directory under `runs/`."""
    for name in plan.runs:
        run_directory = run_folder(output_directory, name)
        check_output_folder(run_directory, overwrite=True)
        if run_directory.exists():
            with lock_run_directory(run_directory):
                pass  # Taking the lock completes or rolls back the save.


def check_weights_are_safe(folder: Path, lineup: Lineup, plan: Plan) -> None:
    files = {n: w for n, w in lineup.weights.items() if isinstance(w, str | os.PathLike)}
    for name, file in files.items():
        for run_name in plan.runs:
            if Path(file).resolve().is_relative_to(run_folder(folder, run_name).resolve()):
                raise UserError(f"Training {run_name} would replace {name}. Choose another --out.")


def record_contents(folder: Path, plan: Plan, measurements: Measurements) -> None:
    contents = {"format": BENCHMARK_FORMAT} | _contents(plan)
    contents["train seeds"] = dict.fromkeys(plan.recipe_names, plan.train_seeds)
    contents["test digests"] = measurements.fingerprints
    write_text(folder / CONTENTS, json.dumps(contents, indent=2) + "\n")


def _find_current_name(stored_name: str, names: Iterable[str]) -> str:
    """Map an entry's absolute path to the name that it ends with. Keep any other `stored_name`."""
    if not os.path.isabs(stored_name):
        return stored_name
    path = Path(stored_name).as_posix()
    return next((name for name in names if "/" in name and path.endswith(f"/{name}")), stored_name)


def _check_train_seeds(output_directory: Path, stored_contents: Stored, plan: Plan) -> None:
    """Refuse a plan that omits a training seed of the stored report."""
    # Up to 0.4.0, a recipe's only seed is recorded in its run directory.
    stored_seeds = stored_contents.get("train seeds") or {
        name: [_read_stored_recipe(run_folder(output_directory, name))["seed"]]
        for name in plan.recipe_names
        if name in stored_contents.get("entries", ()) and earlier_training(output_directory, name)
    }
    for name, seeds in stored_seeds.items():
        is_recipe = name in plan.recipe_names
        if not is_recipe and len(seeds) == 1:  # Its only run can take part as weights.
            continue
        if dropped := [seed for seed in seeds if not is_recipe or seed not in plan.train_seeds]:
            all_seeds = " ".join(map(str, sorted({*seeds, *plan.train_seeds})))
            raise UserError(
                f"The output folder {output_directory} already exists, and its report would lose "
                f"the training seeds {format_seeds(dropped)} of {name}. Pass that recipe with "
                f"--train-seeds {all_seeds}, or choose another --out."
            )


def _list_run_changes(run_directory: Path, training: Spec, run: Run) -> list[str]:
    """Describe how `run` differs from the stored one, whose record in model.json is `training`."""
    if "fingerprint" not in training:
        return ["a benchmark did not train it"]
    ignored_keys, changes = ["workers"], []
    if training["fingerprint"] is not None:
        ignored_keys += _PATH_KEYS
        if training["fingerprint"] != run.fingerprint:
            changes.append("its training files, initial weights or user-defined classes differ")
    else:
        # A migrated run has no fingerprint. Its checkpoint identifies the images by their names.
        # Without that digest too, the paths must be equal.
        log.info("%s has no content digest, so its images are compared by name.", run_directory)
        has_checkpoint = (run_directory / CHECKPOINT).exists()
        if has_checkpoint and (name_digest := RunRecord.read(run_directory).photos):
            ignored_keys += ["data", "test"]
            if not run.check_image_names(name_digest):
                changes.append("its training images have other names")
    stored_recipe = _read_stored_recipe(run_directory)
    return list_recipe_changes(stored_recipe, run.resolved_recipe, ignored_keys) + changes


def _read_stored_recipe(run_directory: Path) -> Spec:
    """Prefer config.yaml: after a failed save, the checkpoint can be older than the weights."""
    if not (run_directory / CONFIG).exists() and (run_directory / CHECKPOINT).exists():
        return RunRecord.read(run_directory).recipe
    return read_stored_config(run_directory)


def _matches_test_digests(stored_contents: Stored, plan: Plan) -> bool:
    """Tell whether the test set has the pixels and masks of the stored report, at any path."""
    measurements = Measurements()
    for case in plan.test.cases():
        measurements.add(case)
    stored_digests, digests = stored_contents["test digests"], measurements.fingerprints
    mask_types = stored_digests.keys() & digests.keys()
    # A migrated digest is a prefix of the full one.
    matches = [digests[mask_type].startswith(stored_digests[mask_type]) for mask_type in mask_types]
    return bool(matches) and all(matches)


def _contents(plan: Plan) -> dict[str, Any]:
    test_path = portable_name(plan.corpus.test or plan.terms.data)
    return {
        "test photos": f"{Path(test_path).name}, path digest {digest(test_path)[:12]}",
        "size": plan.test.size,
        "seed": plan.test.seed,
        "precision": str(plan.terms.precision),
        "entries": plan.names,
        "masks": plan.test.kinds,
        "metrics": plan.metrics,
    }


def _read_contents(output_directory: Path) -> Stored:
    def read_scores() -> str:
        file = output_directory / "scores.md"
        return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""

    return _read(output_directory / CONTENTS, partial(migrate_benchmark, read_scores=read_scores))


def _read(file: Path, migrate: Callable[[Stored, Path], Stored]) -> Stored:
    try:
        return migrate(json.loads(file.read_bytes()), file)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged. {_REMEDY}") from error
