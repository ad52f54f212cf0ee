"""What every loss reads and promises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.inpainter import composite
from inpaint_zoo.judgement import Disguise, Judge, Judgement
from inpaint_zoo.parts import Part
from inpaint_zoo.randomness import Noise
from inpaint_zoo.schedules import Schedule

Output = Literal["raw", "composite"]
Weight = float | Schedule


@dataclass
class Step:
    """One training step. Each derived value is computed once, when a loss first asks for it.

    Attributes:
        real: the photos.
        raw: the generator's output for the whole frame.
        mask: 1 in the hole.
        noise: the source of a loss's random numbers.
        discriminator: the model's, if it has one.
        judged: which output the discriminator sees.
        disguise: how images and the mask are changed before it sees them.
    """

    real: Tensor
    raw: Tensor
    mask: Tensor
    noise: Noise
    discriminator: Judge | None = None
    judged: Output = "composite"
    disguise: Disguise = field(default_factory=Disguise)

    @cached_property
    def composite(self) -> Tensor:
        return composite(self.raw, self.real, self.mask > 0.5)

    @cached_property
    def seen_real(self) -> Tensor:
        return self.disguise.images(self.real)

    @cached_property
    def seen_mask(self) -> Tensor:
        return self.disguise.mask(self.mask)

    @cached_property
    def on_real(self) -> Judgement:
        return self._judge(self.seen_real)

    @cached_property
    def on_fake(self) -> Judgement:
        return self._judge(self.disguise.images(self.output(self.judged)))

    def output(self, which: Output) -> Tensor:
        return self.raw if which == "raw" else self.composite

    def _judge(self, images: Tensor) -> Judgement:
        if self.discriminator is None:
            raise UserError("A loss reads the discriminator, but the model has none. Give it one.")
        return self.discriminator(images, self.seen_mask)


class Term(Part, nn.Module, ABC):
    """A weighted part of an objective. While its weight is 0, it is not computed."""

    needs_discriminator: ClassVar[bool] = False

    def __init__(self, weight: Weight = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def prepare(self, device: torch.device) -> None:
        """Fetch any pretrained network. This is called when training starts."""


class Loss(Term):
    """A term of the generator's objective."""

    @abstractmethod
    def forward(self, step: Step) -> Tensor:
        """Return the unweighted scalar."""


class Regularizer(Term):
    """A term of the discriminator's objective.

    With an `interval` above 1 it is lazy: it gets an update of its own every `interval` steps,
    with its weight multiplied by that number.
    """

    needs_discriminator = True

    def __init__(self, weight: Weight = 1.0, interval: PositiveInt = 1) -> None:
        super().__init__(weight)
        self.interval = interval

    @abstractmethod
    def forward(self, step: Step, discriminator: Judge) -> Tensor:
        """Return the unweighted scalar."""
