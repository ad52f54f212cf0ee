"""The values of a recipe that concern the run, not the model."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from inpaint_zoo.data.workers import WorkerCount
from inpaint_zoo.errors import UserError
from inpaint_zoo.masks import MaskChoice
from inpaint_zoo.schedules import Budget
from inpaint_zoo.sizes import Side
from inpaint_zoo.training.mask_specs import Masks, build_masks


@dataclass(frozen=True)
class FineTuning:
    """What `init_from` adds to a recipe.

    Attributes:
        rate: multiplies the generator's learning rate.
        warm_up: the share of the budget in which a new discriminator learns alone.
        augment: use adaptive discriminator augmentation.
        keep_best: save the weights that validate best in `best_by`, and not the last.
        validate_every: the most steps between two chances to do so.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    rate: NonNegativeFloat = 0.2
    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0.1
    augment: bool = True
    frozen_norms: bool = True
    keep_best: bool = True
    best_by: str = "lpips-vgg"
    validate_every: PositiveInt = 100


@dataclass(frozen=True)
class Settings:
    """`masks` holds even in a benchmark. `default_masks` serves a run that is given none."""

    size: Side = 256
    batch_size: PositiveInt = 8
    data: str = "samples"
    test: str | None = None
    masks: Masks | None = None
    default_masks: Masks = "wide"
    augmentation: str = "flip"
    annotations: str | None = None
    silhouettes: str | None = None
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    validate_every: PositiveInt = 1000
    save_every_steps: PositiveInt | None = None
    save_every_minutes: PositiveFloat = 10.0
    curve_metric: str | None = None
    curve_photos: Annotated[int, Field(ge=2, le=1_000_000)] = 2048
    init_from: str | None = None
    fine_tuning: FineTuning | None = FineTuning()
    seed: int = 0
    precision: str | int = "auto"
    workers: WorkerCount | None = None

    @property
    def training_masks(self) -> MaskChoice:
        if self.masks is None:
            return build_masks(self.default_masks, "default_masks")
        return build_masks(self.masks, "masks")

    @property
    def tuning(self) -> FineTuning | None:
        return self.fine_tuning if self.init_from else None

    @property
    def validation_interval(self) -> int:
        """A fine-tuning can only keep the best weights among those that it validates."""
        tuning = self.tuning
        return (
            min(self.validate_every, tuning.validate_every)
            if tuning and tuning.keep_best
            else self.validate_every
        )

    @property
    def budget(self) -> Budget:
        if (self.steps is None) == (self.minutes is None):
            raise UserError("Training needs one budget. Give either --steps N or --minutes M.")
        return Budget(self.steps, self.minutes)
