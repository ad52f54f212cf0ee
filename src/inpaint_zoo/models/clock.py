"""Counts a run's steps, images and seconds against its budget."""

import math
import time

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Timer

from inpaint_zoo.models.ranks import largest
from inpaint_zoo.schedules import Budget, Progress


class Clock:
    """Time runs from one step to the next, waiting for data included, except while paused."""

    def __init__(self) -> None:
        self.budget = Budget()
        self.progress = Progress()
        self._since: float | None = None

    def start(self, budget: Budget) -> None:
        self.budget = budget
        self.progress.share = budget.share_spent(self.progress)
        self.pause()

    def pause(self) -> None:
        self._since = None

    def begin_step(self) -> None:
        if self._since is None:
            self._since = time.perf_counter()

    def end_step(self, images: int, device: torch.device) -> None:
        now = time.perf_counter()
        self.progress.steps += 1
        self.progress.images += images
        # Schedules read the time, so every process must have the same.
        self.progress.seconds += largest([now - (self._since or now)], device)[0]
        self.progress.share = self.budget.share_spent(self.progress)
        self._since = now


def budget_of(trainer: Trainer) -> Budget:
    """Read a plain Trainer's `max_steps`, `max_epochs` and `max_time` as a budget."""
    steps = trainer.estimated_stepping_batches
    timers = [c for c in trainer.callbacks if isinstance(c, Timer)]  # type: ignore[attr-defined]
    seconds = timers[0].time_remaining() if timers else None
    return Budget(
        steps=int(steps) if 0 < steps < math.inf else None,
        minutes=(seconds + timers[0].time_elapsed()) / 60 if seconds else None,
    )
