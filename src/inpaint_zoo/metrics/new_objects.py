"""How often a model invents an object, which object-aware training is meant to prevent."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.metrics.paired import PairedMetric
from inpaint_zoo.photos import to_pixels
from inpaint_zoo.pretrained.detector import DETR, Detection, Detector
from inpaint_zoo.pretrained.hub import OTHER_METRICS
from inpaint_zoo.pretrained.revisions import get_revision

# The photo is searched more leniently than the fill, so that an object whose score merely crosses
# the threshold is not taken for a new one.
IN_FILL, IN_PHOTO = 0.7, 0.3


class NewObjects(PairedMetric):
    definition = (
        f"share of fills in which {DETR} finds an object, with over half of its box in the hole, "
        "where the photo has none of that class"
    )
    higher_is_better = False
    is_share = True

    def __init__(self) -> None:
        super().__init__()
        self.detector = Detector(DETR, OTHER_METRICS)

    @classmethod
    def get_cache_key(cls) -> tuple[object, ...]:
        return (cls.version, get_revision(DETR))

    def features(self, images: Tensor) -> list[list[Detection]]:
        return self.detector([Image.fromarray(pixels) for pixels in to_pixels(images)], IN_PHOTO)

    def compare(
        self, fills: list[list[Detection]], photos: list[list[Detection]], mask: Tensor | None
    ) -> Tensor:
        if mask is None:
            raise UserError("new-objects looks inside the hole. Pass the mask as a third argument.")
        cases = zip(fills, photos, mask[:, 0].cpu().numpy() > 0.5, strict=True)
        found = [any(is_new(each, photo, hole) for each in fill) for fill, photo, hole in cases]
        return torch.tensor(found, dtype=torch.float32, device=mask.device)


def is_new(detection: Detection, originals: list[Detection], hole: np.ndarray) -> bool:
    if detection.score < IN_FILL:
        return False
    box = _covered(detection, hole.shape)

    def holds_most_of_it(region: np.ndarray) -> bool:
        return bool(2 * np.count_nonzero(region & box) > np.count_nonzero(box))

    namesakes = (_covered(old, hole.shape) for old in originals if old.label == detection.label)
    return holds_most_of_it(hole) and not any(map(holds_most_of_it, namesakes))


def _covered(detection: Detection, shape: tuple[int, ...]) -> np.ndarray:
    left, top, right, bottom = (max(0, round(edge)) for edge in detection.box)
    region = np.zeros(shape, bool)
    region[top:bottom, left:right] = True
    return region
