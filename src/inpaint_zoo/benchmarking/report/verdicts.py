"""The outcome of a comparison as text: the winner, its margin and the scope of the claim."""

import math
from collections.abc import Collection

from inpaint_zoo.benchmarking.scores import Score, Scoreboard
from inpaint_zoo.metrics import METRICS


def format_verdict(
    board: Scoreboard, masks: str, metric: str, fixed_weights: Collection[str]
) -> str:
    """Name the winner or the tied entries, with the margin over the closest of them.

    Args:
        fixed_weights: the entries that are the result of a single training run.
    """
    best, *tied = board.leaders(masks, metric)
    others = [model for model in board.models if model != best]
    runner_up = board.best(masks, metric, tied or others).model
    margin = _format_margin(board.difference(runner_up, masks, metric))
    if tied:
        outcome = (
            f"no winner: {best} is within noise of {', '.join(tied)}; "
            f"its margin over {runner_up} is {margin}"
        )
    else:
        outcome = f"{best} wins, by {margin} over {runner_up}"

    seed_count = max(map(len, board.measurements.seed_values.values()), default=0)
    if seed_count <= 1:
        scope = ". This holds for these weights, not for the recipes" if fixed_weights else ""
        return f"{outcome}{scope}."
    fixed = [model for model in (best, *(tied or [runner_up])) if model in fixed_weights]
    scope = f", but for {', '.join(fixed)} only these weights" if fixed else ""
    return f"{outcome}. This covers {seed_count} training seeds{scope}."


def format_interval_scope(seed_count: int) -> str:
    """Say which sources of variance the intervals include."""
    if seed_count > 1:
        return (
            f"A recipe's score is the mean over {seed_count} training seeds. Brackets are 95% "
            "intervals over the test photos and, for a recipe, over training seeds."
        )
    return (
        "Brackets are 95% intervals. They cover the choice of test photos, not of training seeds."
    )


def _format_margin(difference: Score) -> str:
    """Format `other - best` as the best entry's advantage, which is non-negative."""
    sign = -1 if METRICS[difference.metric].higher_is_better else 1
    low, high = sorted((sign * difference.low, sign * difference.high))
    # Significant digits: a margin can be far below the precision of the scores themselves.
    interval = "" if math.isnan(low) else f" [{_format_number(low)}, {_format_number(high)}]"
    return _format_number(abs(difference.value)) + interval


def _format_number(value: float) -> str:
    """Format with at least two significant digits, and without an exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value):g}"
    return f"{value:.{max(2, 1 - math.floor(math.log10(abs(value))))}f}"
