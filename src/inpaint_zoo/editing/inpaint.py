"""`inpaint`: fill the holes of a photo or a folder, at any size."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from inpaint_zoo.editing import outputs
from inpaint_zoo.editing.arguments import (
    Photo,
    as_picture,
    check_float_range,
    is_folder,
    is_path,
    like,
    name_of,
)
from inpaint_zoo.editing.batch import Batch, Job, Outcome, describe_weights
from inpaint_zoo.editing.filling import coverage, default_dilation, fill_raster
from inpaint_zoo.editing.memory import translate_memory_errors
from inpaint_zoo.editing.pairing import mask_for, pair_folder
from inpaint_zoo.editing.scaling import Scaling
from inpaint_zoo.editing.transparency import with_outlines_hidden
from inpaint_zoo.editing.windows import Reach, bounds, depth
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, require_free
from inpaint_zoo.hardware import Device, Precision
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.parts import checked
from inpaint_zoo.photos import AmbiguousMask, Picture, hole_of, require_hole_and_photo
from inpaint_zoo.photos.mask_layers import has_same_alpha
from inpaint_zoo.photos.raster import Raster
from inpaint_zoo.sizes import Side
from inpaint_zoo.weights import Weights, load
from inpaint_zoo.weights.catalogue import DEFAULT_WEIGHTS

log = logging.getLogger(__name__)

AlternativeCount = Annotated[int, Field(gt=0, le=1000)]


def inpaint(
    photo: Photo,
    mask: Photo,
    model: Weights = DEFAULT_WEIGHTS,
    *,
    out: PathLike | None = None,
    dilate: int | None = None,
    invert_mask: bool = False,
    alternatives: int = 1,
    seed: int = 0,
    working_size: int | None = None,
    format: str | None = None,
    strip_metadata: bool = False,
    device: Device = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
    progress: bool = True,
) -> Any:
    """Fill the hole that `mask` marks.

    Returns an array for an array, a PIL image for a PIL image, a `Picture` for a file, a list of
    those for several `alternatives`, and an `Outcome` for a folder.

    Args:
        photo: a file, a folder, a PIL image, or an `(H, W)` or `(H, W, C)` array.
        mask: the same, and white is the hole. A folder's masks are paired by name.
        out: the file or the folder to write.
        dilate: grow the hole by this many pixels. By default, 0.4% of the photo's side.
        alternatives: how many fills to draw, at most 1,000, with the seeds from `seed` up.
        working_size: a hole that is thicker than this is filled at a smaller scale. By default,
            the size that the model was trained at.
        format: the extension to write, in place of each photo's own.
        strip_metadata: leave out EXIF, GPS, XMP, IPTC and comments. The colour profile stays.
    """
    painter = _Painter(
        (model, device, precision),
        checked(dilate, NonNegativeInt | None, "dilate"),
        invert_mask,
        range(seed, seed + checked(alternatives, AlternativeCount, "alternatives")),
        checked(working_size, Side | None, "working_size"),
        outputs.MetadataFilter(strip_metadata),
    )
    given: tuple[Any, Any] = (photo, mask)
    if is_folder(photo):
        folder = outputs.output_folder(out)
        return _inpaint_folder(*given, folder, painter, format, overwrite, progress)
    if is_folder(mask) and is_path(photo):
        mask = mask_for(*map(Path, given))
    targets = []
    if out is not None:
        targets = outputs.numbered(outputs.output_file(photo, out, format), alternatives)
        require_free(targets, overwrite, [Path(str(mask))] if is_path(mask) else [])
    with outputs.register_results(photo, targets):
        results = [like(photo, result) for result in painter.paint(photo, mask, targets)]
    return results if alternatives > 1 else results[0]


@dataclass(frozen=True)
class _Painter:
    weights: tuple[Weights, Device, Precision]
    dilate: int | None
    invert_mask: bool
    seeds: range
    working_size: int | None
    metadata_filter: outputs.MetadataFilter

    @cached_property
    def inpainter(self) -> Inpainter:
        return load(*self.weights)

    def paint(self, photo: Photo, mask: Photo, targets: list[Path]) -> list[Picture]:
        with translate_memory_errors(name_of(photo, "photo")):
            return self._inpaint_image(photo, mask, targets)

    def _inpaint_image(self, photo: Photo, mask: Photo, targets: list[Path]) -> list[Picture]:
        picture, mask_picture = as_picture(photo), as_picture(mask, "mask")
        raster, name = picture.raster, name_of(photo, "photo")
        hole = self._hole(mask_picture, name_of(mask, "mask"), raster, name)
        is_own_mask = has_same_alpha(mask_picture.raster, raster)
        del mask_picture
        check_float_range(photo, hole)
        for target in targets:
            outputs.check_target(target, picture, raster.shape, name, hole)
        dilation = self._choose_dilation(hole, name)
        raster, hole = with_outlines_hidden(raster, hole, dilation, is_own_mask)
        opacity = coverage(hole, dilation)
        _log_hole_fraction(hole, opacity, name)
        picture = self.metadata_filter.apply(picture, name, is_saved=bool(targets))

        scaling = Scaling.fit(raster, name, picture.metadata.nodata, hole, dilation)
        source = scaling.normalized if scaling else raster
        reach = Reach.of(self.inpainter, self.working_size)
        results: list[Picture] = []
        for seed in self.seeds:
            filled = fill_raster(source, opacity, self.inpainter, reach, seed)
            filled = scaling.restore_filled(filled, opacity > 0) if scaling else filled
            results.append(replace(picture, raster=filled))
        if len(results) > 1 and np.array_equal(
            results[0].raster.colour, results[1].raster.colour, equal_nan=True
        ):
            log.warning("This model draws no noise, so its alternatives are all the same.")
        for result, target in zip(results, targets, strict=False):
            result.save(target)
        return results

    def _hole(self, mask: Picture, mask_name: str, image: Raster, image_name: str) -> np.ndarray:
        name, shape = "The" + mask_name.removeprefix("the"), image.shape
        try:
            hole = hole_of(mask, name, image=image) ^ self.invert_mask
        except AmbiguousMask:
            if not self.invert_mask:
                raise
            hole = hole_of(mask, name, polarity="black")
        if hole.shape != shape:
            cause = " One of them is sideways." if hole.shape == shape[::-1] else ""
            raise UserError(
                f"{name} is {hole.shape[1]}x{hole.shape[0]} px, but {image_name} is "
                f"displayed at {shape[1]}x{shape[0]} px.{cause} Draw the mask on the photo as it "
                "is displayed."
            )
        return require_hole_and_photo(hole, name)

    def _choose_dilation(self, mask: np.ndarray, name: str) -> int:
        if self.dilate is None:
            return default_dilation(mask.shape)
        box = bounds(mask, self.dilate)
        if mask[box].shape == mask.shape and self.dilate >= (limit := float(depth(~mask).max())):
            raise UserError(
                f"--dilate {self.dilate} grows the hole over all of {name}. "
                f"Use at most {math.ceil(limit) - 1}."
            )
        return self.dilate


def _log_hole_fraction(mask: np.ndarray, opacity: np.ndarray, name: str) -> None:
    percent, dilated_percent = (100 * int(np.count_nonzero(x)) / x.size for x in (mask, opacity))
    dilated = f", and {dilated_percent:.3g}% after dilation" * (dilated_percent > percent)
    hint = " If that is the part to keep, invert the mask." * (percent >= 50)
    log.info("The hole is %.3g%% of %s%s.%s", percent, name, dilated, hint)


def _inpaint_folder(
    photos: PathLike,
    masks: PathLike,
    out: Path,
    painter: _Painter,
    format: str | None,
    overwrite: bool,
    progress: bool,
) -> Outcome:
    if not is_path(masks) or not Path(masks).exists():
        raise UserError(f"There is no mask at {masks}. Name a file, or a folder of masks.")
    pairs, failures = pair_folder(Path(photos), Path(masks), out)
    count = len(painter.seeds)
    jobs = [
        Job(photo, outputs.numbered(outputs.with_format(out / name, format), count), mask)
        for photo, mask, name in pairs
    ]

    def process_job(job: Job) -> None:
        assert job.mask is not None
        painter.paint(job.image, job.mask, job.targets)

    settings = (describe_weights(painter.weights[0]), painter)
    batch = Batch(Path(photos), out, jobs, settings, overwrite)
    _ = painter.inpainter  # Weights that cannot be opened are no fault of the first photo.
    return batch.run(process_job, failures, progress)
