"""The object that `benchmark` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self

from inpaint_zoo.benchmarking.entries import Entry, Group, ModelEntry, get_first_seed_entries
from inpaint_zoo.benchmarking.outside import OutsideEntry
from inpaint_zoo.benchmarking.plan import Plan
from inpaint_zoo.benchmarking.protocol import describe_protocol, sample_size_notes
from inpaint_zoo.benchmarking.report.verdicts import format_interval_scope, format_verdict
from inpaint_zoo.benchmarking.scores import Score, Scoreboard
from inpaint_zoo.benchmarking.scoring import Measurements
from inpaint_zoo.benchmarking.wrappers import TrainableWrapper, format_wrapper_notes
from inpaint_zoo.data.remarks import choose_notes_name
from inpaint_zoo.data.sources import data_folder
from inpaint_zoo.metrics import METRICS
from inpaint_zoo.pages import render
from inpaint_zoo.path_redaction import redact_paths
from inpaint_zoo.text_tables import aligned
from inpaint_zoo.weights import Weights

MOST_NOTES = 20


class Row(NamedTuple):
    name: str
    group: Group
    history: str
    parameters: int


@dataclass(repr=False)
class BenchmarkResult(Scoreboard):
    """It prints as a table, also in a notebook. `scores` has the rows of `scores.csv`."""

    folder: Path
    rows: list[Row]
    protocol: dict[str, str]
    notes: list[str]
    plan: Plan
    # What `load` opens each model from. For a recipe, the run of its lowest training seed.
    weights: dict[str, Weights]
    wrappers: dict[str, TrainableWrapper]

    @classmethod
    def of(cls, folder: Path, plan: Plan, entries: Sequence[Entry], found: Measurements) -> Self:
        redact = create_path_redactor(plan)
        histories = {e.name: redact(_format_history(e.name, entries)) for e in entries}
        entries = get_first_seed_entries(entries)
        rows = [
            Row(e.name, e.group, histories[e.name], getattr(e, "parameters", 0)) for e in entries
        ]
        wrappers = {entry.name: entry.wrapper for entry in entries if entry.wrapper}
        notes = [
            *format_wrapper_notes(wrappers),
            *sample_size_notes(plan, len(found.names)),
            *map(redact, plan.corpus.remarks),
        ]
        board = ([row.name for row in rows], plan.test.kinds, plan.metrics, found)
        weights = {entry.name: entry.weights for entry in entries if isinstance(entry, ModelEntry)}
        terms = describe_protocol(plan, entries, len(found.names))
        protocol = {term: redact(text) for term, text in terms.items()}
        return cls(*board, folder, rows, protocol, notes, plan, weights, wrappers)

    @cached_property
    def scores(self) -> list[Score]:
        return [self.score(*cell) for cell in product(self.models, self.kinds, self.metrics)]

    @property
    def seed_count(self) -> int:
        return len(self.plan.train_seeds)

    @property
    def interval_scope(self) -> str:
        return format_interval_scope(self.seed_count)

    @property
    def wrapper_notes(self) -> list[str]:
        return format_wrapper_notes(self.wrappers)

    @property
    def shown_notes(self) -> list[str]:
        more = len(self.notes) - MOST_NOTES
        if more <= 0:
            return self.notes
        return [*self.notes[:MOST_NOTES], f"{choose_notes_name(self.folder)} has {more:,} more."]

    def against_floor(self, model: str, masks: str, metric: str) -> float:
        """Return a score's relative difference from the better floor's."""
        floor = self.best(masks, metric, [r.name for r in self.rows if r.group is Group.FLOOR])
        return self.score(model, masks, metric).value / floor.value - 1 if floor.value else 0.0

    def verdict(self, masks: str, metric: str) -> str:
        groups = (Group.GIVEN,) if self.seed_count > 1 else (Group.GIVEN, Group.TRAINED)
        fixed_weights = [row.name for row in self.rows if row.group in groups]
        return format_verdict(self, masks, metric, fixed_weights)

    @property
    def primary_verdicts(self) -> list[str]:
        """The verdict on the lead metric, for each mask type."""
        metric = self.lead_metric
        return [f"{masks}, {metric}: {self.verdict(masks, metric)}" for masks in self.kinds]

    def caption(self, masks: str) -> str:
        found = self.measurements
        return (
            f"{masks} masks: {len(found.names):,} photos, {fmean(found.hole_shares[masks]):.0%} "
            f"hidden on average, test set {found.fingerprints[masks][:12]}"
        )

    def html(self, template: str, **values: Any) -> str:
        assert __package__
        return render(__package__, template, result=self, groups=Group, known=METRICS, **values)

    def _repr_html_(self) -> str:
        return self.html("notebook.html")

    def __repr__(self) -> str:
        table = [["masks", "model", *self.metrics]]
        for kind, model in product(self.kinds, self.models):
            scores = (self.score(model, kind, metric) for metric in self.metrics)
            marked = (
                s.text(s.value) + "*" * (self.winner(kind, s.metric) == model) for s in scores
            )
            table.append([kind, model, *marked])
        photos = len(self.measurements.names)
        seeds = f" and {self.seed_count} training seeds" if self.seed_count > 1 else ""
        legend = f"* better than every other entry, at 95% over {photos:,} photos{seeds}"
        return "\n".join([aligned(table), legend, *self.primary_verdicts, *self.wrapper_notes])


def create_path_redactor(plan: Plan) -> Callable[[str], str]:
    """Return a function that makes absolute paths relative to the parents of the plan's inputs."""
    roots = [data_folder(data) for data in (plan.corpus.data, plan.corpus.test) if data]
    roots += [entry.folder for entry in plan.given if isinstance(entry, OutsideEntry)]
    return partial(redact_paths, roots=roots)


def _format_history(name: str, entries: Sequence[Entry]) -> str:
    """With several seeds, give a line for each: a time budget gives them different step counts."""
    runs = [entry for entry in entries if entry.name == name]
    if len(runs) == 1:
        return runs[0].history
    return "\n".join(f"Seed {run.train_seed}: {run.history}" for run in runs)
