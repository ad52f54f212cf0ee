"""What `train` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inpaint_zoo.schedules import Progress
from inpaint_zoo.text_tables import aligned
from inpaint_zoo.training.history import CURVES
from inpaint_zoo.training.resuming import Scores


@dataclass(frozen=True, eq=False)
class FinishedRun:
    """It can be passed wherever a run folder is expected.

    Attributes:
        validation: the scores of the saved weights.
        before: those of the weights that a fine-tuning started from.
        kept_step: the step of the saved weights, if they were chosen as the best.
    """

    folder: Path
    progress: Progress
    validation: Scores
    before: Scores = field(default_factory=dict)
    kept_step: int | None = None

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        done = self.progress
        lines = [f"Saved {self.folder} after {done.steps:,} steps in {done.seconds:.0f} s."]
        if done.skipped:
            lines.append(f"{done.skipped:,} of them were not finite, and were skipped.")
        if self.kept_step is not None:
            lines.append(f"It keeps the weights of step {self.kept_step:,}, which validated best.")
        if not self.before:
            return "\n".join(lines + [f"  {key}: {v:.4g}" for key, v in self.validation.items()])
        rows = [[key, f"{self.before[key]:.4g}", f"{v:.4g}"] for key, v in self.validation.items()]
        return "\n".join([*lines, aligned([["held out", "before", "after"], *rows])])

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        curves = self.folder / CURVES
        return {"text/plain": str(self)} | (
            {"image/png": curves.read_bytes()} if curves.exists() else {}
        )
