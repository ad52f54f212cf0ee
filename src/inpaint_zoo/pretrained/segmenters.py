"""Two ways to find the objects in a photo, with their outlines."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from PIL import Image

from inpaint_zoo.errors import UserError
from inpaint_zoo.pretrained.detector import DETR, Detector
from inpaint_zoo.pretrained.grabcut import cut_out
from inpaint_zoo.pretrained.vision_model import VisionModel

# Mask2Former's authors evaluate at a short side of 800 px and a long side of at most 1,333 px.
# Smaller images keep their resolution, down to the size that the Swin backbone was trained at.
MIN_SHORT_SIDE, MAX_SHORT_SIDE, MAX_LONG_SIDE = 384, 800, 1333


class Instance(NamedTuple):
    label: str
    score: float
    mask: np.ndarray


class Segmenter(ABC):
    """Nothing is fetched before `load`."""

    default_model: ClassVar[str]

    def __init__(self, model: str | None = None) -> None:
        self.model = model or self.default_model

    @property
    def name(self) -> str:
        return self.model

    @abstractmethod
    def load(self, device: torch.device, dtype: torch.dtype) -> None: ...

    @abstractmethod
    def __call__(self, photo: Image.Image) -> list[Instance]:
        """Return the photo's objects, with boolean masks of its size."""


class PanopticSegmenter(Segmenter):
    """The "things" of a panoptic segmentation, as in CM-GAN's section 3.2."""

    default_model = "facebook/mask2former-swin-base-coco-panoptic"

    def load(self, device: torch.device, dtype: torch.dtype) -> None:
        task, alternative = "AutoModelForUniversalSegmentation", "Or use --method boxes."
        self.network = VisionModel(self.model, task, alternative, dtype).to(device)
        # COCO's 133 panoptic classes list the 80 things first. A config does not mark them.
        classes = len(self.network.labels)
        self.stuff = set(range(80, classes))
        if classes not in (80, 133):
            raise UserError(
                f"{self.model} has {classes} classes, so its objects cannot be told from its "
                f"backgrounds. Name a model trained on COCO, like {self.default_model}."
            )

    def __call__(self, photo: Image.Image) -> list[Instance]:
        # A checkpoint's own processor settings may resize every image to a small square.
        short_side = min(max(min(photo.size), MIN_SHORT_SIDE), MAX_SHORT_SIDE)
        size = {"shortest_edge": short_side, "longest_edge": MAX_LONG_SIDE}
        outputs = self.network.run([photo], size=size)
        (result,) = self.network.processor.post_process_panoptic_segmentation(
            outputs, target_sizes=[photo.size[::-1]], label_ids_to_fuse=self.stuff
        )
        ids, names = result["segmentation"].cpu().numpy(), self.network.labels
        return [
            Instance(names[segment["label_id"]], segment["score"], ids == segment["id"])
            for segment in result["segments_info"]
            if segment["label_id"] not in self.stuff
        ]


class BoxSegmenter(Segmenter):
    """A detector's boxes, each cut down to its object by GrabCut."""

    default_model = DETR
    threshold = 0.7

    @property
    def name(self) -> str:
        return f"{self.model} with GrabCut"

    def load(self, device: torch.device, dtype: torch.dtype) -> None:
        alternative = "Or name a detector's folder with --model."
        self.detector = Detector(self.model, alternative, dtype).to(device)

    def __call__(self, photo: Image.Image) -> list[Instance]:
        (detections,) = self.detector([photo], self.threshold)
        pixels = np.asarray(photo)
        instances = (
            Instance(label, score, cut_out(pixels, box)) for label, score, box in detections
        )
        return [instance for instance in instances if instance.mask.any()]


SEGMENTERS: dict[str, type[Segmenter]] = {"panoptic": PanopticSegmenter, "boxes": BoxSegmenter}
