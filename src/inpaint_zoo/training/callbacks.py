"""What a run does besides learning: seed each step, stop on budget and show progress."""

import random
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from tqdm.auto import tqdm

from inpaint_zoo.randomness import derive_seed


class SeedEachStep(Callback):
    """The zoo's parts draw from `Noise`. This makes a run exact for parts that do not."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        seed = derive_seed(self.seed, "step", pl_module.progress.steps, trainer.global_rank)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if pl_module.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        elif pl_module.device.type == "mps":
            torch.mps.manual_seed(seed)


class StopOnBudget(Callback):
    """Lightning validates once more after this stop, which it does not after `max_steps`."""

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if pl_module.progress.share >= 1:
            trainer.should_stop = True


class BudgetBar(Callback):
    """One bar for the whole budget, be it in steps or in minutes."""

    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        layout = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
        self.bar = tqdm(
            desc=self.label,
            total=1.0,
            initial=pl_module.budget.share_spent(pl_module.progress),
            bar_format=layout,
            mininterval=1,
            smoothing=0,
        )

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        progress = pl_module.progress
        speed = progress.images / progress.seconds
        self.bar.set_postfix_str(f"step {progress.steps:,}, {speed:.1f} images/s", refresh=False)
        self.bar.n = progress.share
        self.bar.update(0)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
