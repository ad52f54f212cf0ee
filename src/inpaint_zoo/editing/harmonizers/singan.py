"""Section II.4 of the outpainting paper: inject the canvas into a SinGAN of the original."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import TQDMProgressBar
from torch import Tensor, nn

from inpaint_zoo.editing.harmonizers.base import Harmonizer, scaled_box
from inpaint_zoo.editing.windows import Box
from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.hardware import Device, choose_device
from inpaint_zoo.layers.pyramid import pyramid_fill
from inpaint_zoo.models.singan import SCHEDULES, Pyramid, SinGAN, SinGANSchedule
from inpaint_zoo.models.singan.module import photo_digest
from inpaint_zoo.models.singan.pyramid import HALO, padded, resize
from inpaint_zoo.photos.raster import Raster, to_rgb
from inpaint_zoo.randomness import derive_seed
from inpaint_zoo.training.cluster import Cluster
from inpaint_zoo.training.quiet import quiet_lightning

TILE, CELL = 256, 8


class SinGANHarmonizer(Harmonizer):
    """It keeps its pyramid, and trains again only for another photo.

    Args:
        schedule: `fast`, `published`, or a `SinGANSchedule`.
        file: where a pyramid is read from, or saved to if there is none yet.
    """

    least_side = 32

    def __init__(
        self,
        schedule: str | SinGANSchedule = "fast",
        file: PathLike | None = None,
        device: Device = "auto",
        progress: bool = True,
    ) -> None:
        if isinstance(schedule, str) and schedule not in SCHEDULES:
            raise unknown("schedule", schedule, SCHEDULES)
        self.schedule = SCHEDULES[schedule] if isinstance(schedule, str) else schedule
        self.file = None if file is None else Path(file)
        self.device, self.progress = choose_device(device), progress
        self.pyramid = Pyramid.load(self.file) if self.file and self.file.exists() else None
        if (
            self.pyramid is not None
            and self.pyramid.schedule.from_photo != self.schedule.from_photo
        ):
            raise UserError(f"{file} was trained on another schedule. Name a new file.")

    def study(self, photo: Raster, seed: int) -> None:
        image = _as_tensor(to_rgb(photo.shares(photo.colour)))
        if self.pyramid is not None and self.pyramid.photo_digest == photo_digest(image):
            return
        if self.pyramid is not None and self.file:
            raise UserError(f"{self.file} was trained on another photo. Name a new file.")
        if self.file:  # A place that cannot be written should not cost the training.
            self.file.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.file.parent).close()
        with fork_random_state(derive_seed(seed, "singan"), self.device), quiet_lightning():
            model = SinGAN(image, self.schedule)
            Trainer(
                accelerator=self.device.type,
                **Cluster().trainer_settings(self.device),
                max_epochs=1,
                logger=False,
                callbacks=[TQDMProgressBar(refresh_rate=50)] if self.progress else [],
                enable_progress_bar=self.progress,
                enable_checkpointing=False,
                enable_model_summary=False,
            ).fit(model)
        self.pyramid = model.pyramid
        if self.file:
            self.pyramid.save(self.file)

    @torch.no_grad()
    def repaint(self, canvas: np.ndarray, known: Box, seed: int) -> np.ndarray:
        assert self.pyramid is not None
        self.pyramid.to(self.device)
        stream = torch.Generator().manual_seed(seed)
        whole = 2 * _as_tensor(canvas) - 1
        first, *finer = self._stages(canvas.shape[:2], canvas[known].shape[:2])
        image = given = resize(whole, first[1])
        for generator, shape in finer:
            box = scaled_box(known, canvas.shape, shape)
            coarser, given = given, resize(whole, shape)
            image = resize(image, shape)
            if self.pyramid.schedule.follows_canvas:
                band = resize(coarser, shape).neg_().add_(given)
                added = self._refined(generator, image + band, box, stream).sub_(image)
                image.add_(_no_stronger(added, band, box))
            else:
                image = self._refined(generator, image, box, stream)
            # The photo itself is the best context for the next level.
            image[(..., *box)] = given[(..., *box)]
        return image[0].permute(1, 2, 0).add_(1).div_(2).numpy()

    def _stages(
        self, canvas: tuple[int, ...], photo: tuple[int, ...]
    ) -> Iterator[tuple[nn.Module, tuple[int, ...]]]:
        """Yield the level of injection, those above it, and the finest again up to full size."""
        assert self.pyramid is not None
        levels, sides = list(self.pyramid.levels), [min(shape) for shape in self.pyramid.shapes]
        wanted = self.pyramid.schedule.injection_side
        start = min(range(len(sides) - 1), key=lambda level: abs(sides[level] - wanted))
        remaining = min(photo) / sides[-1]
        repeats = (
            math.ceil(math.log(remaining, sides[-1] / sides[-2]) - 0.25) if remaining > 1 else 0
        )
        scales = [side / min(photo) for side in sides]
        scales += [scales[-1] * remaining ** (step / repeats) for step in range(1, repeats + 1)]
        scales[-1] = 1
        for index in range(start, len(scales)):
            shape = tuple(round(side * scales[index]) for side in canvas)
            yield levels[min(index, len(levels) - 1)], shape

    def _refined(
        self, generator: nn.Module, image: Tensor, known: Box, stream: torch.Generator
    ) -> Tensor:
        """Run one level in tiles. They share one noise map, so they meet without seams."""
        previous = padded(image)
        noise = torch.randn(previous.shape, generator=stream)
        for top in range(0, image.shape[2], TILE):
            for left in range(0, image.shape[3], TILE):
                corner = zip((top, left), known, strict=True)
                if all(span.start <= start <= span.stop - TILE for start, span in corner):
                    continue
                read = (..., slice(top, top + TILE + 2 * HALO), slice(left, left + TILE + 2 * HALO))
                tile = generator(previous[read].to(self.device), noise[read].to(self.device))
                image[..., top : top + TILE, left : left + TILE] = tile
        return image


@contextmanager
def fork_random_state(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and of `device` alone, and restore both afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if device.type == "cpu":
            yield
            return
        backend = torch.get_device_module(device)
        state = backend.get_rng_state(device)
        backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        try:
            yield
        finally:
            backend.set_rng_state(state, device)


def _no_stronger(added: Tensor, band: Tensor, known: Box) -> Tensor:
    """Weaken what a level has added wherever the photo nearby has less detail at that scale.

    A briefly trained level can run away on colours that the photo does not have.
    """
    ours, theirs = (
        F.avg_pool2d(x.abs().mean(1, True), CELL, ceil_mode=True) for x in (added, band)
    )
    hole = torch.ones_like(theirs)
    hole[(..., *scaled_box(known, added.shape[2:], theirs.shape[2:]))] = 0
    gain = (pyramid_fill(theirs * (1 - hole), hole) / (ours + 1e-4)).clamp_max(1)
    return added.mul_(F.interpolate(gain, added.shape[2:], mode="bilinear"))


def _as_tensor(rgb: np.ndarray) -> Tensor:
    return torch.from_numpy(rgb).permute(2, 0, 1)[None]
