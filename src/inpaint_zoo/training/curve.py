"""The FID curve of CM-GAN's Figure 11."""

from itertools import islice
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer
from torch.utils.data import DataLoader

from inpaint_zoo.data import InpaintingDataModule
from inpaint_zoo.errors import UserError
from inpaint_zoo.metrics import create_metric, metric_class
from inpaint_zoo.metrics.sets import SetMetric
from inpaint_zoo.training.tracking import Tracker


def require_set_metric(name: str) -> None:
    if not issubclass(metric_class(name), SetMetric):
        raise UserError(f"{name} is scored per photo. Name it in validation_metrics instead.")
    create_metric(name)  # Its network is fetched now, not at the first validation.


class SetCurve(Callback):
    """Scores the same training samples at each validation. There are too few held-out photos."""

    def __init__(
        self, name: str, photos: int, data: InpaintingDataModule, tracker: Tracker
    ) -> None:
        self.name, self.tracker = name, tracker
        self.metric = create_metric(name)
        self.metric.sync_on_compute = self.metric._to_sync = False  # One process does it all.
        samples = data.training_samples
        places: Any = list(
            enumerate(islice(samples.photos.order(np.random.default_rng(0)), photos))
        )
        self.loader = DataLoader(samples, data.evaluation_batch_size, sampler=places)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        with self.tracker.tolerating(f"The {self.name} curve"):
            self._measure(pl_module)

    def _measure(self, pl_module: Any) -> None:
        self.metric.to(pl_module.device).reset()
        for batch in self.loader:
            image, mask = (batch[key].to(pl_module.device) for key in ("image", "mask"))
            self.metric.update(pl_module(image, mask, batch["seed"]), image)
        self.tracker.report(
            pl_module.progress.steps, {f"curve/{self.name}": float(self.metric.compute())}
        )
