"""When a run saves, and which weights it keeps."""

import copy
import logging
import math
import time
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from pytorch_lightning import Callback, Trainer

from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.generators import Generator
from inpaint_zoo.metrics import metric_class
from inpaint_zoo.models import InpaintingGAN, ranks
from inpaint_zoo.models.guard import Diverged
from inpaint_zoo.training.folder import CONFIG, stage_run_files, write_config
from inpaint_zoo.training.history import History
from inpaint_zoo.training.image_hashing import ImageHasher
from inpaint_zoo.training.interruption import Interrupted, Signals
from inpaint_zoo.training.resuming import RunRecord, Scores
from inpaint_zoo.training.settings import Settings
from inpaint_zoo.weights.checkpoint import CHECKPOINT
from inpaint_zoo.weights.image_record import IMAGE_RECORD, write_image_record
from inpaint_zoo.weights.saved import Saved, write_saved

log = logging.getLogger(__name__)


def validation_scores(trainer: Trainer) -> Scores:
    logged = trainer.callback_metrics
    return {key: float(logged[key]) for key in logged if key.startswith("val/")}


class SaveRun(Callback):
    """Saves after each validation, by steps, by time, at the end, and before a signal ends the run.

    Args:
        facts: for `model.json`.
        mask_weights: for `model.json`.
        image_hasher: it must precede this callback. Only rank 0 uses it.
    """

    def __init__(
        self,
        history: History,
        record: RunRecord,
        settings: Settings,
        facts: dict[str, Any],
        remarks: Remarks,
        mask_weights: dict[str, float],
        image_hasher: ImageHasher,
    ) -> None:
        self.remarks, self.mask_weights = remarks, mask_weights
        self.history, self.image_hasher = history, image_hasher
        self.folder, self.record, self.settings = history.folder, record, settings
        self.facts, tuning = facts, settings.tuning
        # The metric by which the best weights are kept. Without one, the last are.
        self.best_by = tuning.best_by if tuning and tuning.keep_best else None
        self.signals = Signals()
        self.saved_step, self.saved_at = record.progress.steps, time.monotonic()
        self.stop_for = 0
        self.batch: Any = None
        # The weights that a fine-tuning starts from, which are written only at the first save.
        self.unwritten: Saved | None = None

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.signals.listen()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        """Lightning then puts back the handlers from before its own."""
        self.signals.restore()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self.signals.restore()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.batch, progress, settings = batch, pl_module.progress, self.settings
        waited = time.monotonic() - self.saved_at
        received, waited = ranks.largest([self.signals.received, waited], pl_module.device)
        self.stop_for = int(received)
        is_due = trainer.should_stop or progress.steps % settings.validation_interval == 0
        # A validation that is due saves when it is over. Resuming would not make up for it.
        # Lightning skips the validation if none of its images is readable.
        if is_due and any(trainer.num_val_batches):
            return
        is_due |= waited > 60 * settings.save_every_minutes
        is_due |= bool(settings.save_every_steps and not progress.steps % settings.save_every_steps)
        if is_due or self.stop_for:
            pl_module.clock.pause()
            self._save(trainer, pl_module, None)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.progress.steps > self.saved_step:
            self._save(trainer, pl_module, validation_scores(trainer))

    def start_from(self, model: InpaintingGAN, scores: Scores) -> None:
        self.record.before = scores
        if self.best_by and scores:
            self.record.validation, self.record.kept_step = scores, 0
            self.unwritten = self._saved(model, copy.deepcopy(model.generator).cpu())

    def _keep_weights(self, model: InpaintingGAN, scores: Scores | None, directory: Path) -> None:
        """Write the generator for use, unless a better one is there."""
        record = self.record
        keeps_best = bool(self.best_by and record.validation)
        if not keeps_best or (scores and self._cost(scores) < self._cost(record.validation)):
            record.validation = scores or record.validation
            record.kept_step = model.progress.steps if keeps_best else None
            self.unwritten = self._saved(model, model.final_generator)
        if self.unwritten is not None:
            write_saved(self.unwritten, directory)
            self.unwritten = None

    def _saved(self, model: InpaintingGAN, generator: Generator) -> Saved:
        return Saved(
            generator,
            model.size,
            {"recipe": self.record.name, **asdict(model.progress), **self.facts},
            training_mask_weights=self.mask_weights,
        )

    def _save(self, trainer: Trainer, model: InpaintingGAN, scores: Scores | None) -> None:
        steps, is_last = model.progress.steps, trainer.should_stop or self.stop_for
        image, mask = self.batch["image"][:1].nan_to_num(), self.batch["mask"][:1]
        is_sound = model.progress.skipped_in_a_row < 2 and model.gives_finite_output(image, mask)
        if ranks.largest([not is_sound], model.device)[0]:
            if is_last:
                raise Diverged(steps)
            log.warning("Step %s is not saved, as the networks give NaN.", f"{steps:,}")
            return
        if model.progress.skipped_in_a_row and not is_last:
            return
        if trainer.is_global_zero:
            self._write_files(trainer, model, scores)
        else:  # It writes nothing, but is a collective operation.
            trainer.save_checkpoint(self.folder / CHECKPOINT, weights_only=False)
        self.saved_step, self.saved_at = steps, time.monotonic()
        if self.stop_for and not trainer.should_stop:
            raise Interrupted(self.stop_for)

    def _write_files(self, trainer: Trainer, model: InpaintingGAN, scores: Scores | None) -> None:
        record = self.record
        assert record.run_id
        if trainer.should_stop:
            self.image_hasher.hash_unsampled_images(lambda: bool(self.signals.received))
        record.image_record = record.image_record.add_digests(self.image_hasher.collect_digests())
        with stage_run_files(self.folder) as directory:
            self._keep_weights(model, scores, directory)
            write_config(record.recipe, directory / CONFIG)
            write_image_record(record.image_record, record.run_id, directory / IMAGE_RECORD)
            self.history.write_deferred_rows(directory)
            trainer.save_checkpoint(directory / CHECKPOINT, weights_only=False)
            self.remarks.write(self.folder)
        self.history.activate()

    def _cost(self, scores: Scores) -> float:
        assert self.best_by
        mean = fmean(value for key, value in scores.items() if key.endswith(f"/{self.best_by}"))
        sign = -1 if metric_class(self.best_by).higher_is_better else 1
        return sign * mean if math.isfinite(mean) else math.inf
