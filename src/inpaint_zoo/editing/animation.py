"""The zoom-out of recursive outpainting, at a fixed size."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from inpaint_zoo.editing.margins import Margins, Shape
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, write_bytes
from inpaint_zoo.pages import data_uri
from inpaint_zoo.photos import Picture
from inpaint_zoo.photos.encoding import by_pillow
from inpaint_zoo.photos.raster import Raster

LONGEST_SIDE = 512
MOST_ROUNDS = 100
FRAMES_PER_ROUND = 8
FRAME_MILLISECONDS = 80
_FORMATS = {".gif": "GIF", ".webp": "WEBP"}


@dataclass(frozen=True, repr=False)
class Animation:
    """Every eighth frame, from the first on, is the result of a whole round."""

    frames: list[Image.Image]

    @property
    def rounds(self) -> list[Image.Image]:
        return self.frames[::FRAMES_PER_ROUND]

    def save(self, path: PathLike) -> None:
        write_bytes(Path(path), self._encoded(animation_format(Path(path))))

    def _encoded(self, format: str) -> bytes:
        first, *others = self.frames
        timing = {"duration": FRAME_MILLISECONDS, "loop": 0}
        return by_pillow(first, format, save_all=True, append_images=others, **timing)

    def _repr_html_(self) -> str:
        return f'<img alt="A zoom-out" src="{data_uri(self._encoded("WEBP"), "image/webp")}">'


def animation_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"Cannot write an animation to {path}. End its name in .gif or .webp.")
    return _FORMATS[path.suffix.lower()]


def first_frame(picture: Picture, margins: Margins) -> tuple[Raster, Margins]:
    """Return the photo at the animation's size, and the margins that keep its proportions."""
    image = picture.preview(LONGEST_SIDE).convert("RGB")
    shape = (image.height, image.width)
    asked = margins.scaled(image.width / picture.size[0])
    growth = min(sum(pair) / side for pair, side in zip(asked.padding, shape, strict=True))
    if not growth:
        raise UserError("A zoom-out must grow in both directions. Give --border.")
    sides = []
    for (before, after), side in zip(asked.padding, shape, strict=True):
        total = max(1, round(growth * side))
        first = round(total * before / (before + after))
        sides += [first, total - first]
    return Raster.of_image(image), Margins(*sides)


def zoom_out(
    photo: Raster, margins: Margins, rounds: int, extend: Callable[[Raster, int], Raster]
) -> Animation:
    """Figure 10: extend, shrink back to the first size, and repeat."""
    frames = [photo.to_image()]
    for index in range(rounds):
        canvas = extend(Raster.of_image(frames[-1]), index).to_image()
        for frame in range(1, FRAMES_PER_ROUND + 1):
            box = _visible(photo.shape, margins, frame / FRAMES_PER_ROUND)
            frames.append(canvas.resize(frames[0].size, Image.Resampling.LANCZOS, box))
    return Animation(frames)


def _visible(shape: Shape, margins: Margins, time: float) -> tuple[float, float, float, float]:
    """The view grows geometrically, which is seen as a steady speed."""
    height, width = margins.around(shape)
    zoom = width / shape[1]
    top, bottom, left, right = np.multiply(margins, max(0, zoom - zoom**time) / (zoom - 1))
    return left, top, width - right, height - bottom
