"""The annotations that `annotate` writes: one JSON file for each photo."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from inpaint_zoo.data.annotations.base import (
    Annotations,
    BadAnnotation,
    MissingAnnotation,
    Size,
    parsing,
    read_json,
)
from inpaint_zoo.data.annotations.rle import decode_instances, encode_segmentation
from inpaint_zoo.files import write_text
from inpaint_zoo.migrations import ANNOTATION_FORMAT, migrate_annotation
from inpaint_zoo.pretrained.segmenters import Instance

FOLDER = Path("annotations", "model-labelled")
# Photos' files end in ".jpg.json" and the like, so this name cannot be one of them.
ABOUT = "about.json"


class ModelLabelled(Annotations):
    """A tree that mirrors `photos`. Masks are upright, and may be smaller than their photo."""

    def __init__(self, folder: Path, photos: Path) -> None:
        self.location, self.photos = folder, photos
        with parsing(folder / ABOUT, "a description of model-labelled annotations"):
            about = migrate_annotation(read_json(folder / ABOUT), folder)
            self.model = about["model"]
        self.description = f"model-labelled by {self.model}"

    @classmethod
    def create(cls, folder: Path, photos: Path, model: str) -> "ModelLabelled":
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / ABOUT, json.dumps(_header(model), indent=2))
        return cls(folder, photos)

    def instances(self, photo: Path, size: Size) -> np.ndarray:
        with parsing(self._file(photo), "model-labelled instances"):
            codes = [instance["segmentation"] for instance in self._record(photo)["instances"]]
            return decode_instances(codes, size)

    def is_current(self, photo: Path) -> bool:
        try:
            with parsing(self._file(photo), "model-labelled instances"):
                return self._record(photo)["model"] == self.model
        except (MissingAnnotation, BadAnnotation):
            return False

    def write(self, photo: Path, instances: Sequence[Instance]) -> None:
        record = _header(self.model) | {
            "photo_crc32": zlib.crc32(photo.read_bytes()),
            "instances": [
                {
                    "label": label,
                    "score": round(score, 4),
                    "segmentation": encode_segmentation(mask),
                }
                for label, score, mask in instances
            ],
        }
        self._file(photo).parent.mkdir(parents=True, exist_ok=True)
        write_text(self._file(photo), json.dumps(record))

    def _file(self, photo: Path) -> Path:
        return self.location / f"{photo.relative_to(self.photos)}.json"

    def _record(self, photo: Path) -> Any:
        file = self._file(photo)
        if not file.exists():
            raise MissingAnnotation(f"{photo} has no annotation yet: run `annotate` again.")
        record = migrate_annotation(read_json(file), file)
        if record["photo_crc32"] != zlib.crc32(photo.read_bytes()):
            raise MissingAnnotation(
                f"{photo} changed after it was annotated: run `annotate` again."
            )
        return record


def _header(model: str) -> dict[str, Any]:
    return {"format": ANNOTATION_FORMAT, "labels": "model-labelled", "model": model}
