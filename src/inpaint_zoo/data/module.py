"""The DataModule that all models share."""

import os
from functools import cached_property
from typing import Any

from pydantic import PositiveInt
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from inpaint_zoo.data.augmentation import Augmentation, Augmenter
from inpaint_zoo.data.corpus import Corpus
from inpaint_zoo.data.evaluation import EvaluationSamples, KeptSamples
from inpaint_zoo.data.sources import SAMPLES
from inpaint_zoo.data.stream import StreamOrder, TrainingSamples
from inpaint_zoo.data.workers import WorkerCount, get_worker_context, outlive_signals
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.masks import MaskChoice, create_mixture
from inpaint_zoo.memory import require_memory
from inpaint_zoo.parts import checked

Loader = DataLoader[dict[str, Any]]
MOST_EVALUATED_PIXELS = 4 * 512**2
# RGB and a mask in float32, once in the samples and once in the collated batch.
BATCH_BYTES_PER_PIXEL = 2 * 4 * 4


class InpaintingDataModule(LightningDataModule):
    """Square photos with holes. A batch has an `image`, a `mask` and a noise `seed` for each.

    Args:
        data: a folder of photos or of shards, a COCO folder, `samples`, `places365`, or a `Corpus`.
        masks: a kind, several to mix equally, or kinds with weights. Validation scores each.
        size: the short side is resized to this, and a square is cropped.
        batch_size: the total over all devices.
        seed: decides the order, crops, masks and noise, but never which photos are held out.
        workers: by default none when training on a CPU, whose cores are busy, and else up to 8.
        augmentation: `none`, `flip`, `lama`, or any albumentations transform.
        sources: `test`, `annotations` and `silhouettes`, as `Corpus` takes them.
    """

    def __init__(
        self,
        data: PathLike | Corpus = SAMPLES,
        masks: MaskChoice = "wide",
        size: int = 128,
        batch_size: int = 8,
        *,
        seed: int = 0,
        workers: int | None = None,
        augmentation: Augmentation = "flip",
        **sources: PathLike | None,
    ) -> None:
        super().__init__()
        if isinstance(data, Corpus) and any(sources.values()):
            raise UserError(f"A Corpus has its own {', '.join(sources)}. Give them to it instead.")
        self.corpus = data if isinstance(data, Corpus) else Corpus(data, **sources)
        self.masks, self.seed = masks, seed
        self.size: int = checked(size, PositiveInt, "size")
        self.batch_size: int = checked(batch_size, PositiveInt, "batch_size")
        self.workers: int | None = checked(workers, WorkerCount | None, "workers")
        self.augment = Augmenter(augmentation, self.size)
        self._uses_instances = create_mixture(masks).uses_instances

    @cached_property
    def training_samples(self) -> TrainingSamples:
        photos = self.corpus.training_photos(self._uses_instances)
        masks = self.corpus.masks(self.masks)
        return TrainingSamples(photos, masks, self.augment, self.size, self.seed)

    def device_batch_size(self, world_size: int | None = None) -> int:
        world_size = world_size or (self.trainer.world_size if self.trainer else 1)
        if self.batch_size % world_size:
            raise UserError(
                f"A batch of {self.batch_size} cannot be shared equally by {world_size} devices. "
                f"--batch-size is the total: make it a multiple of {world_size}."
            )
        device_batch_size = self.batch_size // world_size
        require_memory(
            device_batch_size * self.size**2 * BATCH_BYTES_PER_PIXEL,
            f"A batch of {device_batch_size:,} images of {self.size} px",
            "Lower --batch-size or --size.",
        )
        return device_batch_size

    @property
    def evaluation_batch_size(self) -> int:
        """A batch that trains only in parts, or on several devices, must not be scored whole."""
        return min(self.batch_size, max(1, MOST_EVALUATED_PIXELS // self.size**2))

    def train_dataloader(self) -> Loader:
        samples, trainer = self.training_samples, self.trainer
        device_type = trainer.strategy.root_device.type if trainer else "cpu"
        cores = (os.cpu_count() or 1) // (trainer.num_devices if trainer else 1)
        workers = self.workers
        if workers is None:
            workers = 0 if device_type == "cpu" else max(0, min(8, cores - 1))
        place = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        return DataLoader(
            samples,
            self.device_batch_size(),
            sampler=StreamOrder(
                samples.photos, self.batch_size, self.seed, self._batches_done, *place
            ),
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=outlive_signals,
            multiprocessing_context=get_worker_context() if workers else None,
            pin_memory=device_type == "cuda",
        )

    def val_dataloader(self) -> Loader:
        # There are at most 64 photos, so they can be kept.
        photos = self.corpus.splits.validation
        cases = self.corpus.evaluation_set(photos, self.masks, self.size, self.seed)
        return DataLoader(KeptSamples(EvaluationSamples(cases)), self.evaluation_batch_size)

    def test_dataloader(self) -> Loader:
        cases = self.corpus.test_cases(self.masks, self.size, self.seed)
        return DataLoader(EvaluationSamples(cases), self.evaluation_batch_size)

    def on_before_batch_transfer(self, batch: dict[str, Any], dataloader_idx: int) -> Any:
        for line in "\n".join(batch.pop("remarks", [])).splitlines():
            self.corpus.remarks.add(line)
        return batch

    def _batches_done(self) -> int | None:
        return None if self.trainer is None else self.trainer.global_step
