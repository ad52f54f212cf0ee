"""What a test set is, wherever its holes come from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inpaint_zoo.data.originals import Signature
from inpaint_zoo.errors import UserError
from inpaint_zoo.randomness import derive_seed


class Case(NamedTuple):
    """A photo at `place` in its set, with a hole and a noise seed for each mask kind."""

    place: int
    name: str
    pixels: np.ndarray
    holes: dict[str, np.ndarray]
    seeds: dict[str, int]


class CaseSet(ABC):
    """Photos with holes.

    Attributes:
        size: the side of every photo, or None if each has its own size.
        resizing: how the photos were brought to that size, in words.
    """

    folder: Path
    names: Sequence[str]
    kinds: list[str]
    size: int | None
    seed: int
    resizing: str

    @abstractmethod
    def read(self, place: int) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        """Return a photo's pixels and holes, or None if it has to be left out."""

    @abstractmethod
    def source(self, place: int) -> Path:
        """Return the file that a photo is read from."""

    def original(self, place: int) -> Path | Signature:
        return self.source(place)

    def case(self, place: int) -> Case | None:
        if (found := self.read(place)) is None:
            return None
        name = self.names[place]
        seeds = {kind: derive_seed(self.seed, "noise", kind, name) for kind in self.kinds}
        return Case(place, name, *found, seeds)

    def cases(self) -> Iterator[Case]:
        return filter(None, map(self.case, range(len(self.names))))

    def require_size(self, size: int | None) -> None:
        if size not in (None, self.size):
            raise UserError(
                f"The photos of {self.folder} keep the size they have. Leave out --size."
            )

    def require_distinct_names(self) -> None:
        """Names become file names, also on systems that ignore letter case."""
        first: dict[str, int] = {}
        for place, name in enumerate(self.names):
            if (other := first.setdefault(name.casefold(), place)) != place:
                raise UserError(
                    f"{self.source(other)} and {self.source(place)} would both be called "
                    f"'{name}'. Rename one."
                )
