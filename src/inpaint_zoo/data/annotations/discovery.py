"""Finding the annotations that belong to a folder of photos."""

import re
from pathlib import Path

from inpaint_zoo.data.annotations import model_labelled
from inpaint_zoo.data.annotations.base import Annotations
from inpaint_zoo.data.annotations.coco import open_coco
from inpaint_zoo.data.annotations.model_labelled import ModelLabelled
from inpaint_zoo.data.annotations.places2 import Places2Panoptic
from inpaint_zoo.errors import UserError

# Such as panoptic_val2017.json, instances.json and _annotations.coco.json, in order of preference.
_COCO_KINDS = ("panoptic", "instances", "annotations")
_COCO_FILE = re.compile(rf"_?({'|'.join(_COCO_KINDS)})(?:_(\w+))?(?:\.coco)?\.json")
_SPLIT = re.compile("train|val|test")


def find_annotations(photos: Path, location: Path | None = None) -> Annotations | None:
    """Open the COCO file at `location`, or else look in and beside the folder of photos."""
    if location is not None:
        if not location.is_file():
            raise UserError(f"There is no annotation file {location}. Name a COCO JSON file.")
        return open_coco(location, photos)
    # A split lies one level below its data set, or two as in images/val2017.
    nearby = [photos, *photos.parents[: 2 if photos.parent.name == "images" else 1]]
    if file := _coco_file(photos, nearby):
        return open_coco(file, photos)
    released = photos.with_name(re.sub("_(standard|challenge)$", "", photos.name) + "_panoptic")
    if released.is_dir():
        return Places2Panoptic(released, photos)
    for base in (photos, *photos.parents):
        folder = base / model_labelled.FOLDER
        if (folder / model_labelled.ABOUT).exists() and (
            folder / photos.relative_to(base)
        ).is_dir():
            return ModelLabelled(folder, base)
    return None


def _coco_file(photos: Path, nearby: list[Path]) -> Path | None:
    """Return the best COCO file that is not for another split or a neighbouring folder."""
    own_split = _SPLIT.match(photos.name.lower())
    candidates = []
    for base in nearby:
        is_same_data_set = base == photos or photos.name == "images" or own_split
        for file in (*base.glob("annotations/*.json"), *base.glob("*.json")):
            if not (match := _COCO_FILE.fullmatch(file.name)):
                continue
            kind, suffix = match.groups("")
            split = _SPLIT.match(suffix)
            is_other_split = split and own_split and split[0] != own_split[0]
            if suffix == photos.name or (is_same_data_set and not is_other_split):
                candidates.append((suffix != photos.name, _COCO_KINDS.index(kind), file))
    return min(candidates)[2] if candidates else None
