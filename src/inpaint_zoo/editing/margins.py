"""How far a photo is to grow on each side."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple, Self

from inpaint_zoo.editing.windows import Box
from inpaint_zoo.errors import UserError
from inpaint_zoo.parts import checked
from inpaint_zoo.photos.reading import MOST_PIXELS

Shape = tuple[int, int]
Aspect = str | float | tuple[float, float]
# The paper adds 32 px to each side of 128.
PAPER_SHARE = 1 / 4


class Margins(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    def around(self, shape: Shape) -> Shape:
        return shape[0] + self.top + self.bottom, shape[1] + self.left + self.right

    def inner(self, shape: Shape) -> Box:
        """Return where a photo of this shape lies in its canvas."""
        return slice(self.top, self.top + shape[0]), slice(self.left, self.left + shape[1])

    def scaled(self, factor: float) -> Self:
        return type(self)(*(math.ceil(side * factor) for side in self))

    @property
    def padding(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.top, self.bottom), (self.left, self.right)


class Extension:
    """A border, some sides or an aspect ratio. With none of them, the paper's border."""

    def __init__(self, border: int | None, sides: dict[str, Any], aspect: Aspect | None) -> None:
        named = {name: side for name, side in sides.items() if side is not None}
        ways = ["border"] * (border is not None) + [*named][:1] + ["aspect"] * (aspect is not None)
        if len(ways) > 1:
            raise UserError(f"--{ways[0]} and --{ways[1]} contradict each other. Give only one.")
        given = named if border is None else {"border": border}
        given = {name: checked(side, int, name) for name, side in given.items()}
        if given and (min(given.values()) < 0 or max(given.values()) == 0):
            name = min(given, key=given.__getitem__)
            raise UserError(f"--{name} cannot be {given[name]}. Give at least 1 px to add.")
        fixed = (given.get("border", given.get(side, 0)) for side in Margins._fields)
        self.fixed = Margins(*fixed) if given else None
        self.ratio = None if aspect is None else _ratio(aspect)
        if self.ratio is not None and max(self.ratio, 1 / self.ratio) > MOST_PIXELS:
            raise UserError(
                f"--aspect {aspect} needs a canvas past the limit of {MOST_PIXELS:,} pixels. "
                "Give a ratio closer to 1:1."
            )

    def margins(self, shape: Shape, name: str) -> Margins:
        height, width = shape
        if self.ratio is None:
            return self.fixed or Margins(*[math.ceil(PAPER_SHARE * min(shape))] * 4)
        rows = max(0, round(width / self.ratio) - height)
        columns = max(0, round(height * self.ratio) - width)
        if not (rows if width > height * self.ratio else columns):
            raise UserError(
                f"At {width}x{height} px, {name} already has that aspect ratio. "
                "Give another one, or --border."
            )
        return Margins(rows // 2, rows - rows // 2, columns // 2, columns - columns // 2)


def require_canvas_within_limit(shape: Shape, name: str) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise UserError(
            f"Extending {name} would give {shape[1]:,}x{shape[0]:,} px, past the limit of "
            f"{MOST_PIXELS:,} pixels. Extend it by less, or shrink it first."
        )


def _ratio(aspect: Aspect) -> Fraction:
    parts = aspect if isinstance(aspect, tuple | list) else re.split("[:/x]", str(aspect))
    try:
        width, height = (Fraction(float(part)) for part in (parts if parts[1:] else [*parts, 1]))
        if width > 0 and height > 0:
            return width / height
    except (ValueError, OverflowError):
        pass
    raise UserError(f"Cannot read --aspect {aspect}. Write the width and the height, as in 16:9.")
