"""Keeping a step that is not finite from leaving any trace."""

import torch
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.schedules import Progress

MOST_SKIPPED_IN_A_ROW = 5


class Diverged(UserError):
    def __init__(self, step: int) -> None:
        super().__init__(
            f"Training diverged by step {step:,}, and those weights were not saved. Any earlier "
            "checkpoint is whole. Start from it with --init-from, or afresh, and lower "
            "generator_optimizer.learning_rate with --set."
        )


class Guard:
    """Remembers the running statistics, which the forward pass changes before anything is known."""

    def __init__(self, statistics: list[Tensor]) -> None:
        self.statistics = statistics
        self.before = torch._foreach_mul(statistics, 1) if statistics else []

    def undo(self) -> None:
        for statistic, value in zip(self.statistics, self.before, strict=True):
            statistic.data.copy_(value)


def note_skipped(progress: Progress) -> None:
    progress.skipped += 1
    progress.skipped_in_a_row += 1
    if progress.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
        raise Diverged(progress.steps + 1)
