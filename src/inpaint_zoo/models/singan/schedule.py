"""How large a pyramid is, and how long each level trains."""

import math
from dataclasses import dataclass

Shape = tuple[int, int]


@dataclass(frozen=True)
class SinGANSchedule:
    """The defaults are the published ones.

    Attributes:
        longest_side: of the finest level.
        shortest_side: of the coarsest.
        ratio: between the sides of neighbouring levels, before it is adjusted to fit.
        iterations: for each level. Each has `updates` of the critic and of the generator.
        width: of the coarsest networks. It doubles every four levels, up to `most_width`.
        patch_weight: of a direct distance between the patches of a fill and of the photo, which
            teaches texture long before a critic can.
        noise: the strength of a level's noise, as a share of its reconstruction error.
        crop: train on crops of this side, and not on the whole level.
        from_photo: start from blurred copies of the coarsest photo, and train no level for it.
        injection_side: a canvas enters at the level whose short side is nearest to this.
        follows_canvas: the canvas's own finer detail also enters, each band at its level, and a
            level adds no more contrast than the photo has nearby.
    """

    longest_side: int = 250
    shortest_side: int = 25
    ratio: float = 0.75
    iterations: int = 2000
    updates: int = 3
    learning_rate: float = 5e-4
    width: int = 32
    most_width: int = 128
    batch_norm: bool = True
    reconstruction_weight: float = 10.0
    penalty_weight: float = 0.1
    patch_weight: float = 0.0
    noise: float = 0.1
    crop: int | None = None
    from_photo: bool = False
    injection_side: int = 40
    follows_canvas: bool = False

    def shapes(self, photo: Shape) -> list[Shape]:
        """Return each level's shape, coarsest first."""
        shrink = min(1, max(self.longest_side / max(photo), 1.25 * self.shortest_side / min(photo)))
        span = min(self.shortest_side / (shrink * min(photo)), self.ratio)
        steps = math.ceil(math.log(span, self.ratio)) + (not self.from_photo)
        scales = (shrink * span ** (1 - level / steps) for level in range(steps + 1))
        return [(round(photo[0] * scale), round(photo[1] * scale)) for scale in scales]

    def width_at(self, level: int) -> int:
        return min(self.width << (level // 4), self.most_width)


SCHEDULES = {
    "published": SinGANSchedule(),
    # As in ConSinGAN's harmonization: few levels, one update, and no level that draws from noise.
    "fast": SinGANSchedule(
        longest_side=256,
        shortest_side=48,
        ratio=0.55,
        iterations=700,
        learning_rate=1e-3,
        updates=1,
        width=24,
        most_width=24,
        patch_weight=30.0,
        batch_norm=False,
        noise=1.0,
        crop=40,
        from_photo=True,
        follows_canvas=True,
    ),
}
