"""How long a run lasts, how far it has come, and numbers that change as it goes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.parts import Part


@dataclass
class Progress:
    """What a run has done. `seconds` leaves out set-up and validation; `share` is of the budget."""

    steps: int = 0
    images: int = 0
    seconds: float = 0.0
    share: float = 0.0
    skipped: int = 0
    skipped_in_a_row: int = 0


@dataclass(frozen=True)
class Budget:
    """A run's total, in generator updates or in minutes. With both, the first one spent ends it."""

    steps: int | None = None
    minutes: float | None = None

    def share_spent(self, progress: Progress) -> float:
        by_steps = progress.steps / self.steps if self.steps else 0.0
        by_time = progress.seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(1.0, max(by_steps, by_time))

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps else f"{self.minutes:g} minutes"


class Schedule(Part, ABC):
    """A number that follows `points` of (when, value), where `when` is counted in `unit`."""

    def __init__(
        self, points: list[tuple[float, float]], unit: Literal["share", "steps", "images"] = "share"
    ) -> None:
        if not points or any(a[0] >= b[0] for a, b in pairwise(points)):
            raise UserError(f"A schedule needs [when, value] points in rising order, not {points}.")
        self.times, self.values = zip(*points, strict=True)
        self.unit = unit

    def __call__(self, progress: Progress) -> float:
        return self.at(getattr(progress, self.unit))

    @abstractmethod
    def at(self, time: float) -> float: ...


class Ramp(Schedule):
    """Straight lines between the points, and level beyond them."""

    def at(self, time: float) -> float:
        return float(np.interp(time, self.times, self.values))


class Stairs(Schedule):
    """Each value holds from its point until the next."""

    def at(self, time: float) -> float:
        return float(self.values[max(0, int(np.searchsorted(self.times, time, "right")) - 1)])


def current(value: float | Schedule, progress: Progress) -> float:
    return value(progress) if isinstance(value, Schedule) else value
