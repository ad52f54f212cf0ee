"""Whether the holes of a set of masks are white or black."""

import os
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike

Polarity = Literal["white", "black"]

MAX_MEAN_FRACTION = 0.5
# A directory has mixed polarity if over a tenth of its masks have a hole fraction above this.
INVERTED_FRACTION = 0.85


class AmbiguousMask(UserError):
    """A mask, or a set of masks, in which more than one region could be the hole."""


def split_polarity(mask_type: PathLike) -> tuple[Polarity | None, str]:
    """Split `black:NAME` or `white:NAME`. Without such a prefix, the polarity is None."""
    text = os.fspath(mask_type)
    for polarity in get_args(Polarity):
        if (name := text.removeprefix(f"{polarity}:")) and name != text:
            return polarity, os.path.expanduser(name)
    return None, text


def check_polarity(mask_fractions: Sequence[float], directory: PathLike, mask_type: str) -> None:
    """Refuse masks of unstated polarity whose hole fractions suggest that the holes are black."""
    fractions = np.asarray(mask_fractions)
    inverted_count = np.count_nonzero(fractions > INVERTED_FRACTION)
    if not fractions.size:
        return
    if fractions.mean() > MAX_MEAN_FRACTION:
        raise AmbiguousMask(
            f"The masks in {directory} would hide {fractions.mean():.0%} of each image if white "
            f"is the hole, so their holes may be black. State the polarity: black:{mask_type} or "
            f"white:{mask_type}."
        )
    if inverted_count > len(fractions) / 10:
        raise AmbiguousMask(
            f"Of {len(fractions)} masks in {directory}, {inverted_count} would hide over "
            f"{INVERTED_FRACTION:.0%} of the image, so their holes may be black while the others "
            f"are white. Invert those files, or state the polarity: white:{mask_type}."
        )
