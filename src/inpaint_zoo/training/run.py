"""One training run."""

import logging
import secrets
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer

from inpaint_zoo.data import Corpus, InpaintingDataModule
from inpaint_zoo.data.originals import Originals
from inpaint_zoo.data.shards.shard_set import ShardSet
from inpaint_zoo.data.sources import portable_name, test_files, without
from inpaint_zoo.fingerprints import (
    TRAINING_VERSION,
    code_digest,
    compute_content_digest,
    compute_path_digest,
    digest,
)
from inpaint_zoo.generators import UNetGenerator
from inpaint_zoo.hardware import Device, choose_device, choose_dtype, disable_tf32
from inpaint_zoo.losses import PerceptualLoss
from inpaint_zoo.masks import FolderMask
from inpaint_zoo.models import InpaintingGAN
from inpaint_zoo.parts import describe
from inpaint_zoo.randomness import derive_seed
from inpaint_zoo.training.activation_memory import check_activation_memory
from inpaint_zoo.training.callbacks import BudgetBar, SeedEachStep, StopOnBudget
from inpaint_zoo.training.cluster import Cluster
from inpaint_zoo.training.curve import SetCurve, require_set_metric
from inpaint_zoo.training.fine_tuning import adapt, start_from
from inpaint_zoo.training.finished import FinishedRun
from inpaint_zoo.training.folder import (
    CONFIG,
    StreamingCheckpointIO,
    has_saved_run,
    lock_run_directory,
    write_config,
)
from inpaint_zoo.training.history import History
from inpaint_zoo.training.image_hashing import ImageHasher
from inpaint_zoo.training.interruption import REQUEUE, Interrupted, requeue_slurm_job
from inpaint_zoo.training.quiet import quiet_lightning
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.resuming import RunRecord, format_training_version_note
from inpaint_zoo.training.saving import SaveRun, validation_scores
from inpaint_zoo.training.tracking import Tracker, tracking
from inpaint_zoo.weights.checkpoint import CHECKPOINT
from inpaint_zoo.weights.image_record import ImageRecord
from inpaint_zoo.weights.loading import safe_dtype
from inpaint_zoo.weights.mask_weights import compute_mask_weights

log = logging.getLogger(__name__)


class Run:
    """Construction checks all that can be checked, and writes nothing.

    A run that goes on from an `earlier` one no longer needs the weights that that one started from.

    Attributes:
        run_id: the `RunRecord.run_id` that it saves, unless it resumes a checkpoint.
        initial_image_record: the images that the weights in `init_from` were trained on.
    """

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        device: Device = "auto",
        cluster: Cluster | None = None,
        earlier: RunRecord | None = None,
    ) -> None:
        self.earlier, self.run_id = earlier, secrets.token_hex(16)
        self.initial_image_record = ImageRecord(is_complete=True)
        self.recipe, self.corpus, self.cluster = recipe, corpus, cluster or Cluster()
        self.settings = settings = recipe.settings
        self.device = choose_device(device)
        self.cluster.require_devices(self.device)
        self.dtype = choose_dtype(settings.precision, self.device)
        self.data = InpaintingDataModule(
            corpus,
            settings.training_masks,
            settings.size,
            settings.batch_size,
            seed=settings.seed,
            workers=settings.workers,
            augmentation=settings.augmentation,
        )
        self.data.device_batch_size(self.cluster.size)
        # The model is not kept: a benchmark checks all its runs before it trains the first.
        model = self._create_model()
        describe(model.generator)
        self.masks = self.data.training_samples.masks
        components = [*model.modules(), *self.masks.kinds.values()]
        self._model_digest = digest(code_digest(components), *self._initial_weights(model))
        self._trunk_files = [
            m.weights for m in model.modules() if isinstance(m, PerceptualLoss | UNetGenerator)
        ]
        self.budget = settings.budget
        model.prepare_losses(torch.device("cpu"))
        _ = model.metrics
        if settings.curve_metric:
            require_set_metric(settings.curve_metric)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the inputs that the recipe only names: files, weights and users' classes.

        It excludes the recipe, so that a stored one can be migrated and then compared.
        """
        images = self.data.training_samples.photos
        paths = [self.corpus.silhouette_folder, *self._trunk_files]
        paths += [kind.folder for kind in self.masks.kinds.values() if isinstance(kind, FolderMask)]
        # Shards contain their annotations, so `stored_files` already covers those.
        if images.annotations and not isinstance(images, ShardSet):
            paths.append(images.annotations.location)
        return digest(
            self._model_digest,
            self.image_name_digest,
            compute_content_digest(images.stored_files()),
            [compute_path_digest(path) for path in paths if path],
        )

    @cached_property
    def image_name_digest(self) -> str:
        return digest(self.data.training_samples.photos.files.unpack())

    def check_image_names(self, stored_digest: str) -> bool:
        """Tell whether a run with the `image_name_digest` `stored_digest` has these images.

        0.4.0 kept copies of validation images, and in a large data set also copies of test images.
        Such a run continues without them, and gets a note.
        """
        if stored_digest == self.image_name_digest:
            return True
        corpus = self.corpus
        if (all_images := corpus.splits.train.with_copies) is None:
            return False
        test_images = test_files(corpus.test) if corpus.test else corpus.splits.test.originals()
        for images in (all_images, without(all_images, Originals(test_images))):
            if stored_digest == digest(images.files.unpack()):
                copy_count = len(images) - len(corpus.splits.train)
                corpus.remarks.add(
                    f"The stored run of {self.recipe.name} was also trained on copies of test or "
                    f"validation images ({copy_count:,}). Further steps exclude them."
                )
                return True
        return False

    def fit(
        self,
        folder: Path,
        group: str | None = None,
        progress: bool = True,
        resume: bool = False,
        **facts: str,
    ) -> FinishedRun:
        """Train into `folder`. An earlier run there stays whole until this one first saves.

        Args:
            group: the run's group in wandb.
            resume: go on from the folder's checkpoint, if it has one.
            facts: for `model.json`.
        """
        leads = self.cluster.rank == 0
        try:
            with ExitStack() as stack:
                if leads:
                    stack.enter_context(lock_run_directory(folder))
                resume = resume and (folder / CHECKPOINT).exists()
                record = self._record(folder, resume)
                if self.budget.share_spent(record.progress) >= 1:
                    log.info("%s has spent its budget. Give a larger one to go on.", folder)
                else:
                    stack.enter_context(quiet_lightning())
                    if self.dtype == torch.float32:
                        stack.enter_context(disable_tf32())
                    self._start_processes(stack, folder, resume)
                    is_overwriting = not resume and has_saved_run(folder)
                    history = History(folder, record.progress.steps or None, is_overwriting)
                    tracker = (
                        stack.enter_context(tracking(history, record, group)) if leads else None
                    )
                    self._train(history, record, tracker, progress and leads, facts)
        except Interrupted as stop:
            if leads and stop.number == REQUEUE:
                requeue_slurm_job()
            raise stop.as_exit() from None
        return FinishedRun(
            folder, record.progress, record.validation, record.before, record.kept_step
        )

    def _train(
        self,
        history: History,
        record: RunRecord,
        tracker: Tracker | None,
        shows_progress: bool,
        facts: dict[str, str],
    ) -> None:
        settings, is_resumed = self.settings, record.progress.steps > 0
        model = self._create_model()
        if self.device.type == "cpu":
            batch_size = self.data.device_batch_size(self.cluster.size)
            check_activation_memory(model, batch_size, settings.size, self.dtype)
        model.budget = self.budget
        folder = history.folder
        known: dict[str, Any] = {"masks": str(self.masks), "run_id": record.run_id, **facts}
        # model.json is shared with the weights, so it contains no paths.
        known |= {key: path and Path(path).name for key, path in self._places.items()}
        known["training_version"] = record.training_version
        known["overlay_release"] = record.overlay_release
        hasher = ImageHasher(self.data.training_samples.photos, settings.batch_size, settings.seed)
        mask_weights = compute_mask_weights(self.masks)
        saver = SaveRun(history, record, settings, known, self.corpus.remarks, mask_weights, hasher)
        callbacks: list[Callback] = [SeedEachStep(settings.seed), StopOnBudget(), record]
        callbacks += [hasher, tracker] if tracker else []
        if tracker and settings.curve_metric:
            callbacks.append(
                SetCurve(settings.curve_metric, settings.curve_photos, self.data, tracker)
            )
        callbacks += [BudgetBar(self.recipe.name)] if shows_progress else []
        trainer = self._trainer([*callbacks, saver])
        try:
            if settings.tuning and not is_resumed:
                trainer.validate(model, self.data, verbose=False)
                saver.start_from(model, validation_scores(trainer))
            self._announce(record)
            checkpoint = folder / CHECKPOINT if is_resumed else None
            trainer.fit(model, self.data, ckpt_path=checkpoint, weights_only=True)
        except Interrupted:
            if tracker:
                log.warning(
                    "Saved %s at step %s. It can be resumed.", folder, f"{model.progress.steps:,}"
                )
            raise
        finally:
            hasher.close()
        if saver.signals.received not in (0, REQUEUE):  # It came as the run was ending anyway.
            raise Interrupted(saver.signals.received)
        record.progress = model.progress

    def _trainer(self, callbacks: list[Callback]) -> Trainer:
        placement = self.cluster.trainer_settings(self.device)
        placement["plugins"].append(StreamingCheckpointIO())
        return Trainer(
            accelerator=self.device.type,
            precision="32-true" if self.dtype == torch.float32 else "bf16-mixed",
            max_epochs=-1,
            val_check_interval=self.settings.validation_interval,
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            logger=False,
            callbacks=callbacks,
            benchmark=True,
            inference_mode=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            **placement,
        )

    def _record(self, folder: Path, resume: bool) -> RunRecord:
        photos = self.image_name_digest
        record = RunRecord(
            self.recipe.name,
            self.resolved_recipe,
            photos,
            self.dtype == torch.float32,
            self.cluster.job,
            dict(self.cluster.torchrun_workers),
            self.run_id,
            self.initial_image_record,
        )
        if not resume:
            return record
        # It is read again under the folder's lock: another process may have saved since.
        earlier = RunRecord.read(folder)
        has_same_images = earlier.photos is None or self.check_image_names(earlier.photos)
        earlier.require_same_run(record.recipe, has_same_images, folder)
        if earlier.training_version != TRAINING_VERSION:
            note = format_training_version_note(earlier.name, earlier.training_version)
            self.corpus.remarks.add(note)
        self.corpus.remarks.recall(folder)
        return replace(
            earlier,
            recipe=record.recipe,
            photos=photos,
            job=record.job,
            torchrun_workers=record.torchrun_workers,
            run_id=earlier.run_id or self.run_id,
        )

    def _start_processes(self, stack: ExitStack, folder: Path, resume: bool) -> None:
        if self.cluster.size > 1:
            config = Path(stack.enter_context(tempfile.TemporaryDirectory()), CONFIG)
            write_config(self.resolved_recipe, config)
            arguments = [
                "train",
                f"--config={config}",
                f"--out={folder}",
                f"--device={self.device}",
            ]
            stack.enter_context(
                self.cluster.joined([*arguments, "--resume" if resume else "--overwrite"])
            )

    def _announce(self, record: RunRecord) -> None:
        if (tuning := self.settings.tuning) and not record.progress.steps:
            log.info("Fine-tuning with %s.", _in_words(asdict(tuning)))
            log.info("Before it: %s.", _in_words(record.before))
        verb = (
            f"Resuming at step {record.progress.steps:,}:" if record.progress.steps else "Training"
        )
        where = (
            f"{self.cluster.size} processes ({self.device})"
            if self.cluster.size > 1
            else self.device
        )
        log.info(
            "%s %s for %s on %s photos at %d px, with %s masks, in %s on %s.",
            *(verb, record.name, self.budget, f"{len(self.corpus.splits.train):,}"),
            *(self.settings.size, self.masks, str(self.dtype).removeprefix("torch."), where),
        )

    @cached_property
    def resolved_recipe(self) -> dict[str, Any]:
        return self.recipe.resolved() | self._places

    @property
    def _places(self) -> dict[str, str | None]:
        sources = {"data": self.corpus.data, "test": self.corpus.test}
        return {key: None if name is None else portable_name(name) for key, name in sources.items()}

    def _initial_weights(self, model: InpaintingGAN) -> list[np.ndarray]:
        state = model.generator.state_dict() if self.settings.init_from else {}
        return [tensor.numpy() for tensor in state.values()]

    def _create_model(self) -> InpaintingGAN:
        torch.manual_seed(derive_seed(self.settings.seed, "weights"))
        model = self.recipe.create_model()
        weights, precision = self.settings.init_from, self.settings.precision
        if weights and self.earlier is None:
            saved = start_from(model, weights, self.settings.tuning)
            self.initial_image_record = saved.image_record
            self.dtype = safe_dtype(saved, precision, self.device)
        elif weights and precision == "auto" and self.earlier and self.earlier.in_float32:
            self.dtype = torch.float32
        if self.settings.tuning:
            adapt(model, self.settings.tuning)
        return model


def _in_words(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {value:{'.4g' * isinstance(value, float)}}" for key, value in values.items()
    )
