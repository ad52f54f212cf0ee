"""A photo with all that its file said about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, WriteError, write_bytes
from inpaint_zoo.photos.encoding import encode, format_of, require_fit
from inpaint_zoo.photos.metadata import Metadata
from inpaint_zoo.photos.raster import Raster

PREVIEW_SIDE = 768


@dataclass(frozen=True, repr=False)
class Picture:
    """`np.asarray` gives its pixels at their own depth, and a notebook shows it."""

    raster: Raster
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def of_image(cls, image: Image.Image) -> Self:
        return cls(Raster.of_image(ImageOps.exif_transpose(image)), Metadata.of(image))

    @property
    def size(self) -> tuple[int, int]:
        """(width, height), as in Pillow."""
        return self.raster.shape[::-1]

    def save(self, path: PathLike) -> None:
        """Write the format that the name's extension stands for, all at once or not at all."""
        file = Path(path)
        require_fit(file, self.raster, self.metadata, self.raster.shape)
        try:
            content = encode(self.raster, self.metadata, format_of(file))
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise UserError(f"Cannot encode {file}: {cause}. Choose another format.") from error
        try:
            write_bytes(file, content)
        except WriteError as error:
            raise UserError(str(error)) from error

    def to_image(self) -> Image.Image:
        image = self.raster.to_image()
        image.info.update(self.metadata.options(self.raster.shape).items())
        return image

    def preview(self, side: int = PREVIEW_SIDE) -> Image.Image:
        """Return 8-bit RGB or RGBA that is at most `side` px long."""
        image = self.raster.stretch_for_display().with_bits(8).to_image()
        if (scale := side / max(image.size)) < 1:
            width, height = (max(1, round(length * scale)) for length in image.size)
            image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
        return image.convert("RGB" if self.raster.alpha is None else "RGBA")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.raster.to_array(), dtype, copy=copy)

    def __repr__(self) -> str:
        return "<Picture of {}x{} px, {} bits>".format(*self.size, self.raster.bits)

    def _repr_png_(self) -> bytes:
        return encode(Raster.of_image(self.preview()), Metadata(), "PNG")
