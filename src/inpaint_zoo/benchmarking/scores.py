"""Mean scores, and what can be said of their differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inpaint_zoo.benchmarking.scoring import Measurements
from inpaint_zoo.intervals import compute_crossed_interval
from inpaint_zoo.metrics import METRICS, PairedMetric

BINS = 10


class Score(NamedTuple):
    """A mean over `n` test photos and any training seeds, with its 95% interval.

    One photo gives no interval.
    """

    model: str
    masks: str
    metric: str
    value: float
    low: float
    high: float
    n: int

    def text(self, number: float) -> str:
        two, five = ("psnr", "fid", "fd-dinov2"), ("mse", "kid")
        return f"{number:.{2 if self.metric in two else 5 if self.metric in five else 4}f}"

    @property
    def interval(self) -> str:
        return "" if math.isnan(self.low) else f"[{self.text(self.low)}, {self.text(self.high)}]"

    def __str__(self) -> str:
        return f"{self.text(self.value)} {self.interval}".strip()


@dataclass
class Scoreboard:
    models: list[str]
    kinds: list[str]
    metrics: list[str]
    measurements: Measurements

    def score(self, model: str, masks: str, metric: str, among: np.ndarray | None = None) -> Score:
        values = self.measurements.get_matrix(model, masks, metric)
        values = values if among is None else values[:, among]
        return _summarize_values(model, masks, metric, values, METRICS[metric].is_share)

    def compute_seed_scores(self, model: str, masks: str, metric: str) -> dict[int | None, Score]:
        """Return the score of each training seed. An entry that is not a recipe has seed None."""
        seed_values = self.measurements.seed_values.get((model, masks, metric))
        if seed_values is None:
            return {None: self.score(model, masks, metric)}
        return {
            seed: _summarize_values(model, masks, metric, values[None], METRICS[metric].is_share)
            for seed, values in seed_values.items()
        }

    def compute_seed_sd(self, model: str, masks: str, metric: str) -> float | None:
        """Return the sample standard deviation over training seeds, or None with fewer than 2."""
        seed_means = self.measurements.get_matrix(model, masks, metric).mean(1)
        return float(seed_means.std(ddof=1)) if len(seed_means) > 1 else None

    def best(self, masks: str, metric: str, models: Sequence[str] | None = None) -> Score:
        choose = max if METRICS[metric].higher_is_better else min
        scores = (self.score(model, masks, metric) for model in models or self.models)
        return choose(scores, key=lambda score: score.value)

    def difference(self, model: str, masks: str, metric: str) -> Score:
        """Return the model's score less the best one's, paired by photo and by training seed.

        Runs with the same seed share their sample stream, so they are not independent.
        """
        values, best_values = (
            self.measurements.get_matrix(name, masks, metric)
            for name in (model, self.best(masks, metric).model)
        )
        return _summarize_values(model, masks, metric, values - best_values, is_proportion=False)

    def leaders(self, masks: str, metric: str) -> list[str]:
        """Return the best entry, and then those that cannot be told from it."""
        best = self.best(masks, metric).model
        gaps = (self.difference(model, masks, metric) for model in self.models if model != best)
        return [best, *(gap.model for gap in gaps if not (gap.low > 0 or gap.high < 0))]

    def winner(self, masks: str, metric: str) -> str | None:
        best, *level_with_it = self.leaders(masks, metric)
        return None if level_with_it else best

    def by_hole_share(
        self, model: str, masks: str, metric: str
    ) -> dict[tuple[float, float], Score]:
        """Return a per-photo metric's score in each occupied tenth [low, high) of hole share."""
        shares = np.array(self.measurements.hole_shares[masks])
        bins = np.minimum(np.floor(shares * BINS + 1e-9), BINS - 1)
        return {
            (index / BINS, (index + 1) / BINS): self.score(model, masks, metric, bins == index)
            for index in np.unique(bins).tolist()
        }

    @property
    def per_photo_metrics(self) -> list[str]:
        return [name for name in self.metrics if issubclass(METRICS[name], PairedMetric)]

    @property
    def lead_metric(self) -> str:
        """The one that the plots and the gallery go by."""
        preferred = ("lpips-vgg", "lpips-alex", *self.per_photo_metrics, *self.metrics)
        return next(name for name in preferred if name in self.metrics)


def _summarize_values(
    model: str, masks: str, metric: str, values: np.ndarray, is_proportion: bool
) -> Score:
    low, high = compute_crossed_interval(values, is_proportion)
    return Score(model, masks, metric, float(values.mean()), low, high, values.shape[1])
