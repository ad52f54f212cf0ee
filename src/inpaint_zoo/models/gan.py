"""The LightningModule that every model of the zoo is."""

import copy
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from inpaint_zoo.discriminators import AdaptiveAugmentation, Discriminator
from inpaint_zoo.errors import UserError
from inpaint_zoo.generators import Generator
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.losses.base import Loss, Output, Regularizer, Term
from inpaint_zoo.masks import MaskGenerator
from inpaint_zoo.metrics import PairedMetric, create_metric, metric_class
from inpaint_zoo.migrations import CHECKPOINT_FORMAT, CHECKPOINT_KEY, migrate_checkpoint
from inpaint_zoo.models.average import update_average
from inpaint_zoo.models.clock import Clock, budget_of
from inpaint_zoo.models.guard import note_skipped
from inpaint_zoo.models.optimizers import Adam
from inpaint_zoo.models.ranks import largest, world_size
from inpaint_zoo.models.update import Update
from inpaint_zoo.parts import NotPlain, describe
from inpaint_zoo.pretrained.backbone_user import BackboneUser
from inpaint_zoo.randomness import Seeds
from inpaint_zoo.schedules import Budget, Progress
from inpaint_zoo.weights.mask_weights import compute_mask_weights

log = logging.getLogger(__name__)

Batch = Mapping[str, Any]


class InpaintingGAN(LightningModule):
    """Trains any generator with any discriminator, or none, and any losses.

    A batch is a mapping with `image` and `mask`, and optionally a `seed` and a `kind` per photo.

    Args:
        generator: the network that fills the hole.
        discriminator: it is trained while an adversarial loss has a weight above 0.
        losses: losses and regularisers, in a list or under the names to log them by.
        judged: whether the discriminator sees the raw output or the composite.
        average_half_life: in images, for a running average of the generator. None keeps none.
        validation_metrics: the names of the metrics to log for each mask kind.
        accumulate: a batch goes through the networks in this many parts, for one update.
        checkpoint_activations: save memory by running the generator's blocks twice.
        discriminator_augmentation: changes what the discriminator sees, against overfitting.
        discriminator_warm_up: the share of the budget in which only the discriminator learns.
        frozen_norms: the generator's batch norms keep their running statistics, and use them.
    """

    def __init__(
        self,
        generator: Generator,
        discriminator: Discriminator | None,
        losses: Mapping[str, Term] | Sequence[Term],
        *,
        generator_optimizer: Adam = Adam(),
        discriminator_optimizer: Adam = Adam(),
        judged: Output = "composite",
        average_half_life: PositiveFloat | None = None,
        validation_metrics: Sequence[str] = ("psnr", "ssim"),
        accumulate: PositiveInt = 1,
        checkpoint_activations: bool = False,
        discriminator_augmentation: AdaptiveAugmentation | None = None,
        discriminator_warm_up: NonNegativeFloat = 0.0,
        frozen_norms: bool = False,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.discriminator = generator, discriminator
        self.losses = nn.ModuleDict(_named(losses))
        self.generator_optimizer = generator_optimizer
        self.discriminator_optimizer = discriminator_optimizer
        self.judged = judged
        self.average_half_life = average_half_life
        self.average: Generator | None = None
        self.validation_metrics = validation_metrics
        self.accumulate, self.checkpoint_activations = accumulate, checkpoint_activations
        self.discriminator_augmentation = discriminator_augmentation
        self.discriminator_warm_up, self.frozen_norms = discriminator_warm_up, frozen_norms
        # Without a budget of its own, the model takes the Trainer's limits.
        self.budget: Budget | None = None
        self.clock = Clock()
        self.size: int | None = None
        self.training_mask_weights: dict[str, float] | None = None
        self.check_parts()
        self.to(memory_format=torch.channels_last)

    @property
    def progress(self) -> Progress:
        return self.clock.progress

    @property
    def final_generator(self) -> Generator:
        """The generator to use and to save: the average, once there is one."""
        return self.generator if self.average is None else self.average

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Not submodules, so that their networks stay out of checkpoints."""
        return {name: create_metric(name) for name in self.validation_metrics}

    def forward(self, image: Tensor, mask: Tensor, seeds: Seeds | None = None) -> Tensor:
        """Fill the hole, with an `Inpainter`'s guarantees."""
        return self._fill(self.final_generator, image, mask, seeds)

    def gives_finite_output(self, image: Tensor, mask: Tensor) -> bool:
        """Tell whether the networks are fit to be saved. Finite weights can still give NaN."""
        if not all(tensor.isfinite().all() for tensor in self.state_dict().values()):
            return False
        return all(
            self._fill(generator, image, mask, [0] * len(image)).isfinite().all()
            for generator in {self.generator, self.final_generator}
        )

    def require_size(self, side: int) -> None:
        """Refuse a training size that one of the networks cannot take."""
        for network in (self.generator, self.discriminator):
            if network is not None:
                network.sizes.require(side, network)

    def terms(self, kind: type[Any]) -> dict[str, Any]:
        return {name: term for name, term in self.losses.items() if isinstance(term, kind)}

    def prepare_losses(self, device: torch.device) -> None:
        for term in self.terms(Term).values():
            term.prepare(device)
        for module in self.modules():
            if isinstance(module, BackboneUser):
                module.load_backbone(device)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = [self.generator_optimizer.create(self.generator)]
        if self.discriminator is not None:
            intervals = [term.interval for term in self.terms(Regularizer).values()]
            main_share = 1 / (1 + sum(1 / interval for interval in intervals if interval > 1))
            optimizers.append(self.discriminator_optimizer.create(self.discriminator, main_share))
        return optimizers

    def on_fit_start(self) -> None:
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise UserError(f"Train in 32-true or bf16-mixed, not in {self.trainer.precision}.")
        self.prepare_losses(self.device)
        self._create_average()

    def on_train_start(self) -> None:
        if sum(largest([self.progress.steps, -self.progress.steps], self.device)):
            raise UserError("The processes start at different steps. Give all one shared folder.")
        self.clock.start(self.budget or budget_of(self.trainer))
        # The dataset of an `InpaintingDataModule` exposes its generator. Other masks are unknown.
        masks = getattr(getattr(self.trainer.train_dataloader, "dataset", None), "masks", None)
        self.training_mask_weights = (
            compute_mask_weights(masks) if isinstance(masks, MaskGenerator) else None
        )
        for module in self.generator.modules() if self.frozen_norms else ():
            if isinstance(module, _BatchNorm):
                module.eval()

    def training_step(self, batch: Batch) -> None:
        self.clock.begin_step()
        for side in batch["image"].shape[2:]:
            self.require_size(side)
        self.size = min(batch["image"].shape[2:])
        update = Update(self, batch)
        if is_finite := update.run():
            self.progress.skipped_in_a_row = 0
        else:
            self.report_skipped("The update")
            note_skipped(self.progress)
        images = len(batch["image"]) * world_size()
        self.clock.end_step(images, self.device)
        if self.progress.share >= self.discriminator_warm_up:  # Not again, if the budget grows.
            self.discriminator_warm_up = 0.0
        if not is_finite:
            return
        if self.average is not None and self.average_half_life:
            half_life, seen = self.average_half_life, self.progress.images
            update_average(self.average, self.generator, half_life, images, seen)
        logged = update.logged
        if self.discriminator_augmentation is not None and update.games:
            self.discriminator_augmentation.adapt(logged["logits/real_sign"], images)
            logged["augmentation_probability"] = self.discriminator_augmentation.probability
        self.log("loss/generator", logged.pop("loss/generator"), prog_bar=True, batch_size=images)
        self.log_dict(logged, batch_size=images)

    def report_skipped(self, what: str) -> None:
        if self.trainer.is_global_zero:
            step = f"{self.progress.steps + 1:,}"
            log.warning("%s of step %s is not finite, and was skipped.", what, step)

    def on_validation_start(self) -> None:
        self.clock.pause()

    def validation_step(self, batch: Batch) -> Tensor:
        return self._score(batch, "val")

    def test_step(self, batch: Batch) -> Tensor:
        return self._score(batch, "test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = {"format": CHECKPOINT_FORMAT, "progress": asdict(self.progress), "size": self.size}
        record["discriminator_warm_up"] = self.discriminator_warm_up
        record["training_mask_weights"] = self.training_mask_weights
        with suppress(NotPlain):
            record["generator"] = describe(self.generator)
        checkpoint[CHECKPOINT_KEY] = record

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # In place, because Lightning restores the tensors and optimisers from this dictionary.
        checkpoint.update(migrate_checkpoint(checkpoint, "The checkpoint"))
        record = checkpoint[CHECKPOINT_KEY]
        self.clock.progress, self.size = Progress(**record["progress"]), record["size"]
        self.discriminator_warm_up = record["discriminator_warm_up"]
        self.training_mask_weights = record["training_mask_weights"]
        if any(key.startswith("average.") for key in checkpoint["state_dict"]):
            self._create_average()

    def _score(self, batch: Batch, stage: str) -> Tensor:
        image = batch["image"]
        fills = self(image, batch["mask"], batch.get("seed"))
        kinds = batch.get("kind", ["all"] * len(image))
        for name, metric in self.metrics.items():
            values = metric.to(self.device).score(fills, metric.embed(image), batch["mask"])
            for kind, value in zip(kinds, values, strict=True):
                self.log(f"{stage}/{kind}/{name}", value, batch_size=1, sync_dist=True)
        return fills

    def _fill(
        self, generator: Generator, image: Tensor, mask: Tensor, seeds: Seeds | None
    ) -> Tensor:
        modes = {module: module.training for module in generator.modules()}
        inpainter = Inpainter(generator.eval(), generator.sizes, device=self.device)
        try:
            return inpainter(image, mask, seeds)
        finally:
            for module, training in modes.items():
                module.training = training

    def _create_average(self) -> None:
        if self.average_half_life and self.average is None:
            self.average = copy.deepcopy(self.generator).eval().requires_grad_(False)

    def check_parts(self) -> None:
        for name in self.validation_metrics:
            if not issubclass(metric_class(name), PairedMetric):
                raise UserError(f"Validation takes per-photo metrics. Leave {name} to `benchmark`.")
        if not self.terms(Loss):
            raise UserError("The model has no loss for its generator. Give it at least one.")
        needy = [name for name, term in self.terms(Term).items() if term.needs_discriminator]
        if needy and self.discriminator is None:
            raise UserError(
                f"The model has no discriminator, but these losses need one: {', '.join(needy)}. "
                "Give it one, or remove them (in a recipe, set them to null)."
            )


def _named(losses: Mapping[str, Term] | Sequence[Term]) -> dict[str, Term]:
    if isinstance(losses, Mapping):
        return dict(losses)
    names = [type(term).__name__ for term in losses]
    return {
        name if names.count(name) == 1 else f"{name}_{index}": term
        for index, (name, term) in enumerate(zip(names, losses, strict=True))
    }
