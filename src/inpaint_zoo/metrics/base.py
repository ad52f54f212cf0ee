"""What every metric promises."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

import torch
from torch import Tensor
from torchmetrics import Metric

from inpaint_zoo.hardware import disable_tf32


class InpaintingMetric(Metric):
    """Scores fills against their photos. Images are read as 8-bit, and scored in float32.

    Attributes:
        definition: one line for the report.
        version: incremented when the same images get another score, so that cached scores miss.
        is_share: the score is a share of photos, so it lies in [0, 1].
        min_side: the smallest photo that the metric can read.
    """

    full_state_update = False
    is_differentiable = False
    definition: ClassVar[str]
    version: ClassVar[int] = 1
    is_share: ClassVar[bool] = False
    min_side: ClassVar[int] = 1

    @classmethod
    def get_cache_key(cls) -> tuple[object, ...]:
        """Return what determines a score besides the images and the metric's name."""
        return (cls.version,)

    @abstractmethod
    def update(self, fills: Tensor, photos: Tensor, mask: Tensor | None = None) -> None: ...

    def train(self, mode: bool = True) -> Self:
        """Stay in eval mode, whatever a parent does: the networks have dropout and batch norm."""
        return super().train(False)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Disable gradients, autocast and TensorFloat-32."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False), disable_tf32():
        yield
