"""`sheet`: pictures side by side, under their names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.encoding import by_pillow
from inpaint_zoo.photos.picture import Picture
from inpaint_zoo.photos.raster import Raster

GAP, TITLE_HEIGHT, FONT_SIZE = 4, 20, 12


class Sheet(Picture):
    """A notebook shows it at full size, and stores it as a JPEG, which keeps the file small."""

    def _repr_png_(self) -> None:  # type: ignore[override]
        return None

    def _repr_jpeg_(self) -> bytes:
        return by_pillow(self.to_image(), "JPEG", quality=88)


def sheet(columns: Mapping[str, Any], height: int = 128) -> Sheet:
    """Lay out one column for each name, with every picture scaled to `height` px.

    A column is a picture or a list of them. A picture is a `Picture`, a PIL image, an `(H, W)` or
    `(H, W, C)` array, or a `(C, H, W)` tensor in [0, 1]. A batch counts as a list.
    """
    tiles = {
        name: [_tile(each, height) for each in _listed(some)] for name, some in columns.items()
    }
    if not tiles or not all(tiles.values()):
        raise UserError("A sheet needs a picture in every column. Give {name: pictures}.")
    font = ImageFont.load_default(FONT_SIZE)
    widths = [
        GAP + max(int(font.getlength(str(name))), *(tile.width for tile in some))
        for name, some in tiles.items()
    ]
    rows = max(map(len, tiles.values()))
    page = Image.new("RGB", (GAP + sum(widths), TITLE_HEIGHT + rows * (height + GAP)), "white")
    left = GAP
    for (name, some), width in zip(tiles.items(), widths, strict=True):
        ImageDraw.Draw(page).text((left, GAP // 2), str(name), "black", font)
        for row, tile in enumerate(some):
            page.paste(tile, (left, TITLE_HEIGHT + row * (height + GAP)), tile)
        left += width
    return Sheet(Raster.of_image(page))


def _listed(column: Any) -> list[Any]:
    is_many = isinstance(column, list | tuple) or getattr(column, "ndim", 0) == 4
    return list(column) if is_many else [column]


def _tile(picture: Any, height: int) -> Image.Image:
    if isinstance(picture, Tensor):
        picture = picture.float() if picture.is_floating_point() else picture
        picture = (picture.movedim(0, -1) if picture.ndim == 3 else picture).numpy(force=True)
    if isinstance(picture, Image.Image):
        picture = Picture.of_image(picture)
    raster = (
        picture.raster if isinstance(picture, Picture) else Raster.of_array(np.asarray(picture))
    )
    image = raster.with_bits(8).to_image().convert("RGBA")
    size = (max(1, round(image.width * height / image.height)), height)
    return image.resize(size, Image.Resampling.LANCZOS)
