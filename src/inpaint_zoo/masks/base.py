"""What every mask generator promises, and mixtures of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import cv2
import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.parts import Part

Size = tuple[int, int]

# The published generators give their lengths for 512 px. Drawing at that size and resizing makes
# a kind cover the same share of any frame.
CANVAS = 512
MAX_DRAWS = 1000


class MaskGenerator(Part, ABC):
    # Annotations are read only for a generator that says it looks at them.
    uses_instances: bool = False

    def __call__(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a boolean `(height, width)` hole that is never empty.

        Args:
            size: (height, width).
            rng: the source of all random numbers.
            instances: the photo's objects, as `(N, H, W)` booleans or as an `(H, W)` map of
                labels in which 0 is the background.
        """
        if instances is not None and instances.shape[-2:] != tuple(size):
            raise UserError(f"The instances have the shape {instances.shape}, not the size {size}.")
        if instances is not None and instances.ndim == 2:
            instances = instances == np.unique(instances[instances != 0])[:, None, None]
        for _ in range(MAX_DRAWS):
            hole = self.draw(size, rng, instances)
            if hole.any():
                return hole
        raise UserError(
            f"{type(self).__name__} draws only empty masks at {size}. Use a larger size."
        )

    @abstractmethod
    def draw(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None
    ) -> np.ndarray:
        """Return one boolean candidate. If it is empty, another is drawn."""


class Mixture(MaskGenerator):
    """Picks one of the named generators for each mask, in proportion to its weight."""

    def __init__(self, kinds: Mapping[str, MaskGenerator], weights: Mapping[str, float]) -> None:
        odds = np.array([weights[name] for name in kinds], float)
        if not (np.isfinite(odds).all() and (odds >= 0).all() and odds.sum() > 0):
            raise UserError(f"Mask weights must be positive numbers, not {dict(weights)}.")
        self.shares = {name: w / odds.sum() for name, w in zip(kinds, odds, strict=True) if w > 0}
        self.kinds = {name: kinds[name] for name in self.shares}
        self.uses_instances = any(kind.uses_instances for kind in self.kinds.values())

    def draw(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None
    ) -> np.ndarray:
        chosen = rng.choice(len(self.kinds), p=list(self.shares.values()))
        return list(self.kinds.values())[chosen](size, rng, instances)

    def __str__(self) -> str:
        if len(self.shares) == 1:
            return next(iter(self.shares))
        return ", ".join(f"{share:.0%} {name}" for name, share in self.shares.items())


def blank_canvas() -> np.ndarray:
    return np.zeros((CANVAS, CANVAS), np.uint8)


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """Resize a 0/1 or boolean mask, keeping its edges smooth and its share unchanged."""
    if mask.shape == tuple(size):
        return mask.astype(bool)
    shades = mask.astype(np.uint8) * np.uint8(255)
    shrinking = size[0] <= mask.shape[0] and size[1] <= mask.shape[1]
    method = cv2.INTER_NEAREST_EXACT if shrinking else cv2.INTER_LINEAR
    return cv2.resize(shades, size[::-1], interpolation=method) > 127
