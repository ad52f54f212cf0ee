"""`outpaint`: extend a photo or a folder, at any size."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from pydantic import PositiveInt

from inpaint_zoo.editing import animation, outputs
from inpaint_zoo.editing.arguments import (
    Photo,
    as_picture,
    check_float_range,
    is_folder,
    like,
    name_of,
)
from inpaint_zoo.editing.batch import Batch, Job, describe_weights
from inpaint_zoo.editing.extending import Blend, Extender, check_step_count, get_border_mask_types
from inpaint_zoo.editing.harmonizers import Harmonizer, create_harmonizer
from inpaint_zoo.editing.margins import Aspect, Extension, Margins, require_canvas_within_limit
from inpaint_zoo.editing.memory import translate_memory_errors
from inpaint_zoo.editing.scaling import Scaling
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, require_free
from inpaint_zoo.hardware import Device, Precision
from inpaint_zoo.parts import checked
from inpaint_zoo.photos import Picture
from inpaint_zoo.photos.raster import Raster
from inpaint_zoo.photos.reading import MAX_ENLARGED_ASPECT_RATIO
from inpaint_zoo.randomness import derive_seed
from inpaint_zoo.sizes import Side
from inpaint_zoo.weights import Weights, load
from inpaint_zoo.weights.catalogue import DEFAULT_WEIGHTS

log = logging.getLogger(__name__)


def outpaint(
    photo: Photo,
    border: int | None = None,
    model: Weights = DEFAULT_WEIGHTS,
    *,
    left: int | None = None,
    right: int | None = None,
    top: int | None = None,
    bottom: int | None = None,
    aspect: Aspect | None = None,
    times: int = 1,
    zoom_out: bool = False,
    blend: Blend = "exact",
    harmonize: str | Harmonizer | None = None,
    pyramid: PathLike | None = None,
    out: PathLike | None = None,
    seed: int = 0,
    working_size: int | None = None,
    format: str | None = None,
    strip_metadata: bool = False,
    device: Device = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
    progress: bool = True,
) -> Any:
    """Extend a photo by a border, on some sides, or to an aspect ratio such as `"16:9"`.

    It takes and returns what `inpaint` does, and an `Animation` for a zoom-out.

    Args:
        border: in pixels. With no extension named, a quarter of the short side.
        times: how often to add it.
        zoom_out: shrink the result back each time, and animate that. A `.gif` implies it.
        blend: `exact` keeps the original's pixels. `paper` fades over 16 px of them.
        harmonize: `patches`, `singan`, `singan-published`, or a `Harmonizer`.
        pyramid: a file that SinGAN is read from, or saved to if there is none yet.
        strip_metadata: leave out EXIF, GPS, XMP, IPTC and comments. The colour profile stays.
    """
    sides = {"left": left, "right": right, "top": top, "bottom": bottom}
    is_gif = Path(out or "").suffix.lower() == ".gif" or format == "gif"
    painter = _Outpainter(
        (model, device, precision),
        Extension(border, sides, aspect),
        checked(times, PositiveInt, "times"),
        zoom_out or is_gif,
        checked(blend, Blend, "blend"),
        create_harmonizer(harmonize, pyramid, device, progress),
        checked(working_size, Side | None, "working_size"),
        seed,
        outputs.MetadataFilter(strip_metadata),
    )
    if painter.zooms and (is_folder(photo) or (out and outputs.is_folder_name(out))):
        format = format or "gif"
    if is_folder(photo):
        if pyramid is not None:
            raise UserError("Each photo of a folder trains its own pyramid. Leave out --pyramid.")
        harmonizer_key = harmonize and describe_weights(harmonize)
        settings = (describe_weights(model), device, precision, border, sides, aspect, times)
        more_settings = (painter.zooms, blend, harmonizer_key, working_size, seed, strip_metadata)
        input_directory, output_directory = Path(cast(PathLike, photo)), outputs.output_folder(out)
        jobs = [
            Job(input_directory / name, [outputs.with_format(output_directory / name, format)])
            for name in outputs.photos_in(input_directory, output_directory)
        ]
        batch = Batch(input_directory, output_directory, jobs, (settings, more_settings), overwrite)
        _ = painter.extender  # Weights that cannot be opened are no fault of the first image.
        return batch.run(lambda job: painter.paint(job.image, job.targets[0]), [], progress)
    target = None if out is None else outputs.output_file(photo, out, format)
    require_free([target] if target else [], overwrite)
    with outputs.register_results(photo, [target] if target else []):
        result = painter.paint(photo, target)
    return like(photo, result) if isinstance(result, Picture) else result


@dataclass(frozen=True)
class _Outpainter:
    weights: tuple[Weights, Device, Precision]
    extension: Extension
    times: int
    zooms: bool
    blend: Blend
    harmonizer: Harmonizer | None
    working_size: int | None
    seed: int
    metadata_filter: outputs.MetadataFilter

    def __post_init__(self) -> None:
        if self.times > 1 and self.extension.ratio is not None:
            raise UserError("--times contradicts --aspect, which one round reaches. Give --border.")
        if self.zooms and self.times > animation.MOST_ROUNDS:
            raise UserError(
                f"A zoom-out has at most {animation.MOST_ROUNDS} rounds. Lower --times."
            )

    @cached_property
    def extender(self) -> Extender:
        inpainter = load(*self.weights)
        if get_border_mask_types(inpainter) == set():
            log.warning(
                "These weights were trained on %s masks and never saw a border, so they may extend "
                "a photo poorly. Weights that were trained on random-border masks do better.",
                ", ".join(inpainter.training_mask_weights or ()),
            )
        return Extender(inpainter, self.blend, self.working_size)

    def paint(self, photo: Photo, target: Path | None) -> Picture | animation.Animation:
        with translate_memory_errors(name_of(photo, "photo")):
            return self._outpaint_image(photo, target)

    def _outpaint_image(self, photo: Photo, target: Path | None) -> Picture | animation.Animation:
        picture, name = as_picture(photo), name_of(photo, "photo")
        check_float_range(photo)
        raster, margins = picture.raster, self.extension.margins(picture.raster.shape, name)
        if self.zooms:
            raster, margins = animation.first_frame(picture, margins)
        rounds = 1 if self.zooms else self.times
        shape = margins.scaled(rounds).around(raster.shape)
        require_canvas_within_limit(shape, name)
        check_step_count(raster.shape, margins, rounds, name)
        if target and self.zooms:
            animation.animation_format(target)
        elif target:
            outputs.check_target(target, picture, shape, name)
        if self.harmonizer:
            self.harmonizer.require_size(raster.shape, name)
        _ = self.extender  # Weights that cannot be opened should not cost a pyramid's training.
        self._check_aspect_ratio(raster.shape, name)
        scaling = None if self.zooms else Scaling.fit(raster, name, picture.metadata.nodata)
        raster = scaling.normalized if scaling else raster
        if self.harmonizer:
            self.harmonizer.study(raster, self.seed)

        def extended(photo: Raster, index: int) -> Raster:
            return self._extended(photo, margins, rounds, derive_seed(self.seed, index))

        result: Picture | animation.Animation
        if self.zooms:
            result = animation.zoom_out(raster, margins, self.times, extended)
        else:
            total, canvas = margins.scaled(rounds), extended(raster, 0)
            if scaling:
                canvas = scaling.restore_extended(canvas, total.inner(raster.shape))
            metadata = picture.metadata.extend_frame(raster.shape, shape, (total.top, total.left))
            result = self.metadata_filter.apply(Picture(canvas, metadata), name, bool(target))
            if target:
                log.info("Extending %s gave %dx%d px.", name, *result.size)
        if target:
            result.save(target)
        return result

    def _check_aspect_ratio(self, shape: tuple[int, int], name: str) -> None:
        """A model that sees a whole frame gets the short side enlarged to that frame."""
        is_framed = self.blend == "paper" or self.extender.needs_whole_frame
        is_enlarged = is_framed and min(shape) < self.extender.reach.size
        if is_enlarged and max(shape) > MAX_ENLARGED_ASPECT_RATIO * min(shape):
            raise UserError(
                f"At {shape[1]}x{shape[0]} px, {name} is too narrow to enlarge to the model's "
                "frame. Crop it, or use --blend exact with weights trained on random-border masks."
            )

    def _extended(self, photo: Raster, margins: Margins, rounds: int, seed: int) -> Raster:
        canvas = photo
        for index in range(rounds):
            canvas = self.extender(canvas, margins, derive_seed(seed, index))
        if self.harmonizer:
            self.harmonizer.apply(canvas, margins.scaled(rounds).inner(photo.shape), seed)
        return canvas
