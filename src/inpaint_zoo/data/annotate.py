"""Giving an unlabelled folder its instances."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image
from tqdm.auto import tqdm

from inpaint_zoo.data.annotations.model_labelled import ABOUT, FOLDER, ModelLabelled
from inpaint_zoo.data.sources import data_folder
from inpaint_zoo.data.splits import list_data_directory
from inpaint_zoo.data.survey import require_mostly_readable
from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.hardware import Device, Precision, choose_device, choose_dtype
from inpaint_zoo.photos import UnreadablePhoto, read_photo
from inpaint_zoo.pretrained.segmenters import SEGMENTERS

log = logging.getLogger(__name__)

# Masks are found and stored with this longer side at most. Training crops are smaller still.
WORKING_SIDE = 1024


@dataclass
class AnnotationSummary:
    folder: Path
    model: str
    labelled: int = 0
    already_done: int = 0
    instances: int = 0
    seconds: float = 0.0
    unreadable: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        pace = f", {self.seconds / self.labelled:.1f} s per photo" if self.labelled else ""
        return (
            f"{self.labelled:,} photos model-labelled by {self.model} ({self.instances:,} instances"
            f"{pace}), {self.already_done:,} already done, {len(self.unreadable):,} unreadable. "
            f"Training finds the annotations in {self.folder}."
        )


def annotate(
    folder: PathLike,
    method: str = "panoptic",
    model: str | None = None,
    *,
    device: Device = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
    progress: bool = True,
) -> AnnotationSummary:
    """Label the objects of every photo below `folder`. A second call does only what is left.

    Args:
        method: `panoptic` (Mask2Former), or `boxes` (DETR's boxes, refined by GrabCut).
        model: a Hugging Face name or a folder, in place of the method's default.
        overwrite: label every photo again, also where another model did it before.
    """
    if method not in SEGMENTERS:
        raise unknown("method", method, SEGMENTERS)
    root = data_folder(folder)
    contents = list_data_directory(root)
    photos = [root / file for file in contents.require_images()]
    for warning in contents.warnings:
        log.warning(warning)
    chosen = choose_device(device)
    segmenter = SEGMENTERS[method](model)
    summary = AnnotationSummary(root / FOLDER, segmenter.name)
    if (summary.folder / ABOUT).exists() and not overwrite:
        earlier = ModelLabelled(summary.folder, root)
        if earlier.model != segmenter.name:
            raise UserError(
                f"{root} is already labelled by {earlier.model}. Go on with that method and "
                f"model, or pass --overwrite to replace its labels with those of {segmenter.name}."
            )
        left = [photo for photo in photos if not earlier.is_current(photo)]
        summary.already_done, photos = len(photos) - len(left), left
    if not photos:
        return summary

    segmenter.load(chosen, choose_dtype(precision, chosen))
    labels = ModelLabelled.create(summary.folder, root, segmenter.name)
    started = time.perf_counter()
    for photo in tqdm(photos, "Annotating", unit="photo", disable=not progress):
        try:
            image = Image.fromarray(read_photo(photo))
        except UnreadablePhoto as error:
            log.warning(error.remark)
            summary.unreadable.append(str(photo))
            require_mostly_readable(root, len(summary.unreadable), len(contents.names), error)
            continue
        image.thumbnail((WORKING_SIDE, WORKING_SIDE))
        instances = segmenter(image)
        labels.write(photo, instances)
        summary.labelled += 1
        summary.instances += len(instances)
    summary.seconds = time.perf_counter() - started
    return summary
