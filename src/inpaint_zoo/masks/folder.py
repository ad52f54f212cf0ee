"""The user's own masks."""

from pathlib import Path

import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.masks.base import MaskGenerator, Size, resize_mask
from inpaint_zoo.photos import (
    check_polarity,
    find_photos,
    read_mask,
    require_hole_and_photo,
    split_polarity,
)

MOST_CHECKED = 500


class FolderMask(MaskGenerator):
    """A random file from a directory, stretched to the frame.

    White is the hole. `folder` may state the polarity, as `black:DIR` or `white:DIR`, and must if
    the masks are mostly white.
    """

    def __init__(self, folder: Path) -> None:
        self.polarity, directory = split_polarity(folder)
        self.folder = Path(directory)
        self.names = find_photos(self.folder, include_outputs=True)
        self._is_checked = False
        if not self.names:
            raise UserError(
                f"The mask folder {directory} holds no images. Add some, with white holes."
            )

    def draw(
        self, size: Size, rng: np.random.Generator, instances: np.ndarray | None
    ) -> np.ndarray:
        self.check_files()
        return resize_mask(self.read(int(rng.integers(len(self.names)))), size)

    def check_files(self) -> None:
        """Find a bad file or a wrong polarity before training, once, in a sample of the files."""
        if self._is_checked:
            return
        indices = range(0, len(self.names), 1 + len(self.names) // MOST_CHECKED)
        mask_fractions = [float(self.read(index).mean()) for index in indices]
        if self.polarity is None:
            check_polarity(mask_fractions, self.folder, str(self.folder))
        self._is_checked = True

    def read(self, index: int) -> np.ndarray:
        path = self.folder / self.names[index]
        mask = read_mask(path, polarity=self.polarity)
        return require_hole_and_photo(mask, f"The mask {path}", self.polarity)
