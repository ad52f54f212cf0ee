"""What the page does with a photo: open it, and have several models edit it."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from inpaint_zoo.editing.inpaint import inpaint
from inpaint_zoo.editing.outpaint import outpaint
from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.hardware import Device, Precision
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.photos import Picture, read_picture
from inpaint_zoo.weights import Weights, load

# Lossless first: a JPEG would change the pixels outside the hole as well.
FORMATS = ("png", "tiff", "jpg", "webp")

Edit = Callable[[Inpainter, Path], Picture]


@dataclass(frozen=True)
class Upload:
    name: str
    picture: Picture

    @classmethod
    def read(cls, file: Path) -> "Upload":
        try:
            return cls(file.name, read_picture(file))
        except UserError as error:
            raise UserError(str(error).replace(str(file), file.name)) from error

    def strip_metadata(self) -> "Upload":
        metadata = self.picture.metadata.strip_descriptions()
        return replace(self, picture=replace(self.picture, metadata=metadata))

    def filling(self, strokes: Sequence[Image.Image], seed: int) -> Edit:
        """`strokes` are clear layers, brushed over a smaller copy of the photo."""
        hole = np.zeros(self.picture.raster.shape, bool)
        for layer in strokes:
            opacity = layer.getchannel("A")
            enlarged = opacity.resize(self.picture.size, Image.Resampling.BILINEAR)
            hole |= np.asarray(enlarged) > np.asarray(opacity).max() // 2
        if not hole.any():
            raise UserError("Nothing is brushed. Paint over the part that should go.")
        if hole.all():
            raise UserError("The whole photo is brushed. Erase the part that should stay.")
        # The page shows the strokes, so the hole is not grown beyond them.
        return lambda model, out: inpaint(self.picture, hole, model, out=out, dilate=0, seed=seed)

    def extending(self, sides: Sequence[str], share: float, harmonize: bool, seed: int) -> Edit:
        """`share` is the border's width, as a part of the photo's short side."""
        if not sides:
            raise UserError("No side is chosen. Tick at least one.")
        pixels = max(1, round(share * min(self.picture.size)))
        options: dict[str, Any] = dict.fromkeys(sides, pixels)
        options |= {"harmonize": "patches" if harmonize else None, "seed": seed}
        return lambda model, out: outpaint(self.picture, model=model, out=out, **options)


@dataclass(frozen=True)
class Result:
    model: str
    file: Path
    preview: Image.Image


class Easel:
    """Opens each model when it is first used, and writes the results under `folder`."""

    def __init__(
        self, models: Mapping[str, Weights], folder: Path, device: Device, precision: Precision
    ) -> None:
        self.models, self.folder = dict(models), folder
        self.device, self.precision = device, precision

    def inpainter(self, name: str) -> Inpainter:
        self.models[name] = opened = load(self.models[name], self.device, self.precision)
        return opened

    def compare(
        self, upload: Upload, edit: Edit, names: Sequence[str], format: str
    ) -> Iterator[Result | UserError]:
        """Yield each model's result. One that fails yields the reason, and stops no other."""
        if not names:
            raise UserError("No model is chosen. Tick at least one.")
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        for name in names:
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            label = "-".join(Path(name).parts[-2:]).lstrip("/")
            file = folder / f"{Path(upload.name).stem[:80]}-{label[-80:]}.{format}"
            try:
                yield Result(name, file, edit(self.inpainter(name), file).preview())
            except (UserError, OSError, MemoryError, torch.OutOfMemoryError) as error:
                yield UserError(f"{name}: {error}".replace(str(file), file.name))
