"""`benchmark`: train recipes on equal terms, and score them beside weights, results and floors."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from inpaint_zoo.benchmarking import continuation
from inpaint_zoo.benchmarking.entries import Entry, Group
from inpaint_zoo.benchmarking.lineup import line_up
from inpaint_zoo.benchmarking.naming import Models
from inpaint_zoo.benchmarking.outside import Results
from inpaint_zoo.benchmarking.plan import Plan
from inpaint_zoo.benchmarking.report import BenchmarkResult, write_report
from inpaint_zoo.benchmarking.report.writing import REPORT_FILES, open_report_record
from inpaint_zoo.benchmarking.scoring import Scorer
from inpaint_zoo.benchmarking.store import Store
from inpaint_zoo.files import PathLike, check_output_folder, lock_output_directory
from inpaint_zoo.hardware import Device, choose_device
from inpaint_zoo.masks import MaskChoice
from inpaint_zoo.training.merging import Overrides
from inpaint_zoo.training.plugins import read_config
from inpaint_zoo.training.recipe import Recipe, is_whole_recipe
from inpaint_zoo.weights.loading import FLOORS

log = logging.getLogger(__name__)

DEFAULT_MODELS = ("cmgan-small", "lama-small", "context-encoder-small")


def benchmark(
    models: Models | None = None,
    *,
    results: Results = (),
    out: PathLike | None = None,
    masks: MaskChoice | None = None,
    train_masks: MaskChoice | None = None,
    train_seeds: Sequence[int] | None = None,
    metrics: Sequence[str] | None = None,
    config: PathLike | None = None,
    overrides: Overrides = (),
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> BenchmarkResult:
    """Compare models, and write the report.

    Everything is checked, and every download made, before the first step is trained. In the
    folder of an earlier benchmark, only what is missing or out of date is done.

    Args:
        models: recipes, groups of recipes and weights. By default, with a budget, the recipe in
            `config` or else the three small ones. The floors always take part.
        results: other tools' outputs on a frozen set, as `{name: folder}`.
        out: by default a new folder under `runs/`.
        masks: the kinds to test on. By default a frozen set's own, and else `wide` and `border`.
        train_masks: by default `masks`, mixed equally. A recipe that pins its masks keeps them.
        train_seeds: each recipe is trained once per seed, and its scores are averaged. By default
            `[seed]`. The test masks and noise depend on `seed` alone.
        metrics: by default PSNR, SSIM, MSE and LPIPS-VGG, and the papers' on large test sets.
        config: a YAML file of changes to every recipe, or a recipe whose classes are needed.
        overrides: further changes to every recipe.
        overwrite: train and score everything again.
        settings: any of `Settings`: `data`, `test`, `steps` or `minutes`, `size`, `seed`, ...
    """
    folder = Path(out or f"runs/benchmark-{datetime.now():%Y%m%d-%H%M%S-%f}")
    is_continued = continuation.is_benchmark_folder(folder)
    check_output_folder(folder, overwrite or is_continued)
    changes = {} if config is None else read_config(config)

    def adjust(recipe: Recipe) -> Recipe:
        recipe = recipe if is_whole_recipe(changes) else recipe.changed(changes)
        return recipe.changed(overrides).with_options(**settings)

    if models is None:
        asked = adjust(Recipe("benchmark", {})).settings
        recipes = [config] if config and is_whole_recipe(changes) else DEFAULT_MODELS
        models = recipes if asked.steps or asked.minutes else ()
    lineup = line_up(models)
    metrics = [metrics] if isinstance(metrics, str) else metrics
    state_record = continuation.open_state_record(folder)
    with ExitStack() as stack:
        # An earlier benchmark is read under the lock. A new directory is created after the checks.
        if is_continued:
            stack.enter_context(lock_output_directory(folder))
        notes = [] if overwrite else continuation.restore_stored_recipes(folder, lineup, adjust)
        plan = Plan(lineup, results, adjust, masks, train_masks, metrics, device, train_seeds)
        continuation.check_weights_are_safe(folder, lineup, plan)
        continuation.recover_run_directories(folder, plan)
        if not overwrite:
            continuation.check_nothing_is_lost(folder, plan)
            continuation.add_continuation_notes(folder, plan, notes)
        open_report_record(folder).check_replaceable(REPORT_FILES, overwrite)
        scorer = Scorer(plan.metrics, choose_device(device))

        if not is_continued:
            stack.enter_context(state_record.lock_directory(overwrite))
        state_record.register(continuation.STATE_FILES)
        if overwrite:
            continuation.start_afresh(folder, plan)
        with closing(Store(folder)) as store:
            trained = [_trained(plan, name, folder, progress) for name in plan.runs]
            floors = [plan.open(name, Group.FLOOR, name) for name in FLOORS]
            entries = [*trained, *plan.given, *floors]
            found = scorer.measure(entries, plan.test, store, progress)
        result = BenchmarkResult.of(folder, plan, entries, found)
        write_report(result, entries, plan.test, overwrite)
        continuation.record_contents(folder, plan, found)
    return result


def _trained(plan: Plan, name: str, folder: Path, progress: bool) -> Entry:
    run, place = plan.runs[name], continuation.run_folder(folder, name)
    earlier = continuation.earlier_training(folder, name)
    if earlier and earlier["share"] >= 1:
        log.info("%s is already trained.", name)
    else:
        group = folder.absolute().name
        run.fit(place, group, progress, resume=bool(earlier), fingerprint=run.fingerprint)
    key = plan.run_keys[name]
    entry = plan.open(key.recipe, Group.TRAINED, place)
    entry.train_seed = key.seed
    return entry
