"""One training step of a paper's recipe, under Lightning, taking turns with a plain loop."""

import warnings

import torch
from pytorch_lightning import Callback, Trainer

import inpaint_zoo as iz
from benchmarks.inference import random_batch
from benchmarks.plain_loops import LOOPS
from benchmarks.timing import Stopwatch
from inpaint_zoo.training.quiet import quiet_lightning


def measure(name, size, batch_size, precision, rounds, device):
    """Return a stopwatch with the turns of `peer` and `zoo`. The perceptual trunk is random."""
    changes = {"losses.perceptual?": {"pretrained": False}}
    model = iz.create_model(
        name, changes | ({"losses.r1": None} if "gan" in name else {}), size=size
    )
    step, watch = LOOPS[name](model.to(device), device), Stopwatch()
    image, mask = random_batch(batch_size, size, device)

    class Turns(Callback):
        def on_train_batch_start(self, *_):
            with watch("peer"):
                step(image, mask)
            self.turn = watch("zoo")
            self.turn.__enter__()

        def on_train_batch_end(self, *_):
            self.turn.__exit__(None, None, None)

    with quiet_lightning():
        warnings.filterwarnings("ignore", ".*have no `val_dataloader`")
        Trainer(
            accelerator=device.type,
            devices=1,
            precision="32-true" if precision == "32" else "bf16-mixed",
            max_epochs=1,
            limit_val_batches=0,
            callbacks=[Turns()],
            benchmark=True,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(
            model,
            torch.utils.data.DataLoader([{"image": image, "mask": mask}] * (rounds + 1), None),
        )
    return watch
