"""The names of models, metrics and mask types as a paper prints them. All are plain text."""

import re
from collections import Counter
from collections.abc import Sequence

from inpaint_zoo.masks import KINDS

# The ablations have the row labels of the CM-GAN paper's Table 2.
_MODEL_NAMES = {
    "cmgan": "CM-GAN",
    "cmgan-baseline": "Baseline",
    "cmgan-masked-r1": "Baseline + mR1",
    "cmgan-s": "Baseline + s",
    "cmgan-g-g": "CM (g-g)",
    "cmgan-g-stylemap": "CM (g-StyleMap)",
    "cmgan-g-spade": "CM (g-SPADE)",
    "cmgan-g-s-plain": "CM (g-s) plain",
    "cmgan-g-s": "CM (g-s)",
    "cmgan-perceptual": "CM + perc.",
    "cmgan-ot": "CM-GAN + OT",
    "cmgan-wide": "CM-GAN, wide masks",
    "cmgan-free-form": "CM-GAN, free-form masks",
    "comodgan": "CoModGAN",
    "comodgan-no-ot": "CoModGAN w/o OT",
    "comodgan-ot": "CoModGAN + OT",
    "lama": "LaMa",
    "big-lama": "Big LaMa",
    "lama-no-ot": "Big LaMa w/o OT",
    "lama-ot": "Big LaMa + OT",
    "context-encoder": "Context Encoder",
    "context-encoder-rec": "Context Encoder, rec. only",
    "context-encoder-global-local": "Context Encoder, global + local",
    "lite": "Lite",
    "cloning": "Cloning",
    "telea": "Telea",
    "pyramid": "Pyramid fill",
}
_DATASET_NAMES = {"coco": "COCO", "places": "Places"}
_METRIC_NAMES = {
    "lpips-vgg": "LPIPS (VGG)",
    "lpips-alex": "LPIPS (Alex)",
    "fd-dinov2": "FD-DINOv2",
    "kd-dinov2": "KD-DINOv2",
    "u-ids-cv": "U-IDS (CV)",
    "p-ids-cv": "P-IDS (CV)",
    "new-objects": "New objects",
}
_MODEL_PATTERN = re.compile(
    rf"(?P<model>{'|'.join(_MODEL_NAMES)})(?:-(?P<overlay>small|tiny))?"
    rf"(?:\.(?P<dataset>{'|'.join(_DATASET_NAMES)}))?(?:-seed(?P<seed>-?\d+))?"
)


def format_model_names(names: Sequence[str]) -> dict[str, str]:
    """Map each name to its display name. Names that would become ambiguous stay unchanged."""
    display_names = {name: _format_model_name(name) for name in names}
    counts = Counter(display_names.values())
    return {name: text if counts[text] == 1 else name for name, text in display_names.items()}


def format_metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.upper())


def format_mask_type(mask_type: str) -> str:
    return mask_type.capitalize() if mask_type in KINDS else mask_type


def _format_model_name(name: str) -> str:
    """For example, `lama-small.coco` becomes `LaMa (small, COCO)`. An unknown name is kept."""
    if not (match := _MODEL_PATTERN.fullmatch(name)):
        return name
    seed = match["seed"] and f"seed {match['seed']}"
    details = ", ".join(
        filter(None, (match["overlay"], _DATASET_NAMES.get(match["dataset"]), seed))
    )
    return _MODEL_NAMES[match["model"]] + (f" ({details})" if details else "")
