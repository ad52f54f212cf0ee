"""Everything that a benchmark will do, settled and checked before any of it is done."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from inpaint_zoo.benchmarking.entries import Entry, Group, ModelEntry, largest_native_size
from inpaint_zoo.benchmarking.leaks import LeakDetector
from inpaint_zoo.benchmarking.lineup import Lineup, shared_terms
from inpaint_zoo.benchmarking.naming import require_distinct
from inpaint_zoo.benchmarking.outside import Results, open_results
from inpaint_zoo.benchmarking.scoring import check_scorable
from inpaint_zoo.benchmarking.train_seeds import assign_run_names, validate_train_seeds
from inpaint_zoo.data import Corpus
from inpaint_zoo.errors import UserError
from inpaint_zoo.hardware import Device
from inpaint_zoo.masks import KINDS, MaskChoice
from inpaint_zoo.metrics import default_metrics
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.run import Run
from inpaint_zoo.weights import Weights
from inpaint_zoo.weights.image_record import ImageRecord
from inpaint_zoo.weights.loading import FLOORS


class Plan:
    """`adjust` applies the user's options to a recipe.

    Attributes:
        terms: the settings that all entries share.
        train_seeds: in ascending order, and empty without recipes.
        runs: one for each recipe and training seed, by the name of its directory.
        run_keys: the recipe and the seed of each of `runs`.
        pinned: the recipes that keep their own training masks.
        given: the weights and the outside results.
    """

    def __init__(
        self,
        lineup: Lineup,
        results: Results,
        adjust: Callable[[Recipe], Recipe],
        masks: MaskChoice | None,
        train_masks: MaskChoice | None,
        metrics: Sequence[str] | None,
        device: Device,
        train_seeds: Sequence[int] | None = None,
    ) -> None:
        self.device = device
        if train_seeds is not None:
            train_seeds = validate_train_seeds(train_seeds, bool(lineup.recipes))
        recipes = [adjust(recipe) for recipe in lineup.recipes.values()]
        asked = adjust(Recipe("benchmark", {}))
        shared = shared_terms(recipes) if recipes else {}
        self.terms = terms = asked.changed(shared).settings
        self.recipe_names = list(lineup.recipes)
        self.train_seeds = list(train_seeds or [terms.seed]) if recipes else []
        self.run_keys = assign_run_names(self.recipe_names, self.train_seeds, terms.seed)
        models = [self.open(name, Group.GIVEN, weights) for name, weights in lineup.weights.items()]

        has_data = recipes or "data" in asked.values or terms.test is None
        data = terms.data if has_data else None
        self.corpus = corpus = Corpus(data, terms.test, terms.annotations, terms.silhouettes)
        asked_size = terms.size if "size" in asked.values else None
        native_size = largest_native_size(models)
        self.test = corpus.test_cases(
            masks, asked_size or shared.get("size", native_size), terms.seed
        )
        if not recipes:
            self.test.require_size(asked_size)
        self.metrics = list(dict.fromkeys(metrics or default_metrics(len(self.test.names))))
        self.metrics_were_named = bool(metrics)
        check_scorable(self.metrics, self.test)

        self.pinned = [recipe.name for recipe in recipes if recipe.settings.masks is not None]
        shared["size"] = asked_size or self.test.size or shared.get("size")
        recipe_values = {recipe.name: recipe.values for recipe in recipes}
        self.runs = {
            name: self._run(
                Recipe(name, recipe_values[key.recipe]),
                shared | {"seed": key.seed},
                train_masks or (None if self.test.kinds == ["given"] else masks),
            )
            for name, key in self.run_keys.items()
        }
        self.given: list[Entry] = [*models, *open_results(results, self.test, corpus.remarks)]
        require_distinct(self.names)
        self._leak_detector = LeakDetector(corpus)
        self._remark_on(models)

    @property
    def names(self) -> list[str]:
        return [*self.recipe_names, *(entry.name for entry in self.given), *FLOORS]

    def open(self, name: str, group: Group, weights: Weights) -> ModelEntry:
        """Load `weights`. A run that the benchmark trained is checked for leaks here."""
        entry = ModelEntry(name, group, weights, self.device, self.terms.precision)
        if group is Group.TRAINED:
            self._report_trained_leaks(entry)
        return entry

    def _run(self, recipe: Recipe, shared: dict[str, Any], masks: MaskChoice | None) -> Run:
        if recipe.settings.masks:
            masks = recipe.settings.training_masks
        if masks is None and not set(masks := self.test.kinds) <= set(KINDS):
            raise UserError(
                "The test set's masks cannot be drawn anew. Name some with --train-masks."
            )
        if recipe.settings.tuning:  # A benchmark scores the final weights.
            shared = shared | {"fine_tuning.keep_best": False}
        return Run(recipe.changed(shared).with_options(masks=masks), self.corpus, self.device)

    def _remark_on(self, models: Sequence[ModelEntry]) -> None:
        """Say what makes given weights hard to compare: a leak, or another working size."""
        for name, run in self.runs.items():
            if run.settings.init_from:
                source = Path(run.settings.init_from).absolute().name
                subject = f"{self.run_keys[name].recipe}, which starts from {source},"
                self._report_leaks(subject, run.initial_image_record)
        for model in models:
            if model.parameters or model.inpainter.native_size:
                self._report_leaks(model.name, model.image_record)
            if (side := model.inpainter.sizes.fixed) not in (None, self.test.size):
                self.corpus.remarks.add(
                    f"{model.name} works at {side} px only, so the photos are resized for it."
                )

    def _report_trained_leaks(self, entry: ModelEntry) -> None:
        """Report `entry`, unless its initial weights account for all its warnings."""
        run = next(
            self.runs[name] for name, key in self.run_keys.items() if key.recipe == entry.name
        )
        if self._leak_detector.check_record(entry.image_record) != self._leak_detector.check_record(
            run.initial_image_record
        ):
            self._report_leaks(entry.name, entry.image_record)

    def _report_leaks(self, subject: str, record: ImageRecord) -> None:
        for warning in self._leak_detector.list_warnings(subject, record):
            self.corpus.remarks.add(warning)
