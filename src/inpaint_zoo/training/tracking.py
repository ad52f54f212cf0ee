"""What a run reports as it goes, to wandb and to its own folder."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torchvision.utils import make_grid

from inpaint_zoo.photos import to_pixels, with_hole_shown
from inpaint_zoo.training.history import CURVES, TABLE, History
from inpaint_zoo.training.resuming import RunRecord
from inpaint_zoo.training.saving import validation_scores
from inpaint_zoo.training.wandb_run import Tolerance, WandbRun
from inpaint_zoo.weights.saved import DESCRIPTION, TENSORS

LOG_EVERY, MOST_PICTURES = 10, 8
DRAW_SECONDS = 600


@contextmanager
def tracking(history: History, record: RunRecord, group: str | None) -> Iterator["Tracker"]:
    """A resumed run keeps its wandb id."""
    folder = history.folder
    with WandbRun(folder, record.name, record.recipe, group, record.wandb_id) as run:
        record.wandb_id = run.id
        tracker = Tracker(run, history, record)
        try:
            yield tracker
        finally:
            tracker.draw()
            if not history.is_deferred:  # Otherwise the files are still the overwritten run's.
                run.upload_model([folder / TENSORS, folder / DESCRIPTION], record.validation)


class Tracker(Callback):
    """No failure here stops the training."""

    def __init__(self, run: WandbRun, history: History, record: RunRecord) -> None:
        self.run, self.history = run, history
        self.tolerating = Tolerance()
        self._last = (record.progress.images, record.progress.seconds)
        self._drawn_at = time.monotonic()

    def report(self, step: int, values: Mapping[str, float]) -> None:
        with self.tolerating(TABLE):
            self.history.add(step, values)
        self.run.log(step, values)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        progress = pl_module.progress
        if progress.steps % LOG_EVERY and not trainer.should_stop:
            return
        logged = trainer.callback_metrics
        values = {key: float(logged[key]) for key in logged if not key.startswith("val/")}
        (images, seconds), self._last = self._last, (progress.images, progress.seconds)
        values["images_per_second"] = (progress.images - images) / (progress.seconds - seconds)
        self.report(progress.steps, values | {"skipped_steps": progress.skipped})

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: Any,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        """Log the first batch, which is always the same: a row each of inputs, fills and photos."""
        if batch_idx == 0:
            rows = (with_hole_shown(batch["image"], batch["mask"]), outputs, batch["image"])
            shown = [row[:MOST_PICTURES] for row in rows]
            grid = to_pixels(make_grid(torch.cat(shown), nrow=len(shown[0])).nan_to_num())
            self.run.log_picture(pl_module.progress.steps, "val/pictures", grid)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.report(pl_module.progress.steps, validation_scores(trainer))
        if time.monotonic() - self._drawn_at > DRAW_SECONDS:
            self.draw()

    def draw(self) -> None:
        self._drawn_at = time.monotonic()
        if self.history.is_open:
            with self.tolerating(CURVES):
                self.history.draw()
