"""Format versions, and pure functions from stored dictionaries to current ones.

Every reader calls its `migrate_*` function straight after parsing, and then sees only the current
format. Format 1 is what releases up to 0.4.0 wrote. A function raises `UserError` for a newer
format, and `KeyError` or `TypeError` for malformed data, which the reader reports.
"""

import copy
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from inpaint_zoo.errors import UserError

Stored = dict[str, Any]

WEIGHTS_FORMAT = 2
CHECKPOINT_FORMAT = 2
BENCHMARK_FORMAT = 2
FROZEN_SET_FORMAT = 1
ANNOTATION_FORMAT = 1
STUDY_FORMAT = 1
SINGAN_FORMAT = 1
SHARD_FORMAT = 1
OUTPUT_RECORD_FORMAT = 1
IMAGE_RECORD_FORMAT = 1

# The keys of the model's record and of the run's record in a Lightning checkpoint.
CHECKPOINT_KEY = "inpaint_zoo"
RUN_KEY = "inpaint_zoo_run"

_FORMAT_1_RUN = {"training_version": 1, "overlay_release": "0.4.0"}
_FORMAT_1_MASK_TYPES = {"object-aware", "free-form", "wide", "medium", "thin", "rectangles"}
_FORMAT_1_MASK_TYPES |= {"border", "random-border"}


def migrate_weights(description: Stored, source: Path) -> Stored:
    """Migrate a `model.json`."""
    if _check_format(description, WEIGHTS_FORMAT, source) == 1:
        description = {"imported": None} | description
        training = description["training"]
        if training and "recipe" in training:  # `save` accepts any other record from its caller.
            training = training | _FORMAT_1_RUN
            if "fingerprint" in training:
                # It hashed modification times and the package's source, so it cannot be recomputed.
                training["fingerprint"] = None
            description["training"] = training
    if description.get("training_mask_weights") is None:
        masks = (description["training"] or description["imported"] or {}).get("masks")
        mask_weights = _parse_mask_description(masks) if isinstance(masks, str) else None
        description = description | {"training_mask_weights": mask_weights}
    return description | {"format": WEIGHTS_FORMAT}


def migrate_checkpoint(checkpoint: Stored, source: Path | str) -> Stored:
    record = checkpoint[CHECKPOINT_KEY]
    if _check_format(record, CHECKPOINT_FORMAT, source) == 1:
        record = {"discriminator_warm_up": 0.0} | record
        if run := checkpoint.get(RUN_KEY):
            run = run | _FORMAT_1_RUN | {"recipe": migrate_recipe(run["recipe"])}
            checkpoint = checkpoint | {RUN_KEY: run}
    if "training_mask_weights" not in record:
        recipe = checkpoint.get(RUN_KEY, {}).get("recipe", {})
        record = record | {"training_mask_weights": _get_recipe_mask_weights(recipe)}
    return checkpoint | {CHECKPOINT_KEY: record | {"format": CHECKPOINT_FORMAT}}


def migrate_run_record(checkpoint: Stored, name: str, read_recipe: Callable[[], Stored]) -> Stored:
    """Return the run record of a migrated checkpoint. 0.1.0 stored only `config.yaml`."""
    return checkpoint.get(RUN_KEY) or {"name": name, "recipe": read_recipe()} | _FORMAT_1_RUN


def migrate_recipe(values: Stored) -> Stored:
    """Migrate a `config.yaml`. It has no format version, so this function must be idempotent."""
    # A run stores every value, so a stored recipe without `fine_tuning` was trained without it.
    is_resolved = {"default_masks", "validate_every", "seed", "workers"} <= values.keys()
    return {"fine_tuning": None} | values if is_resolved and values.get("init_from") else values


def migrate_benchmark(contents: Stored, source: Path, read_scores: Callable[[], str]) -> Stored:
    """Migrate a `benchmark.json`. `read_scores` returns the text of the `scores.md` beside it."""
    if _check_format({"format": 1} | contents, BENCHMARK_FORMAT, source) == 1:
        # Format 1 has the test set's digests only in the captions of the report.
        captions = re.findall(r"^### (.+) masks: .* test set (\w+)$", read_scores(), re.MULTILINE)
        digests = {re.sub(r"\\(.)", r"\1", mask_type): value for mask_type, value in captions}
        contents = contents | {"test digests": digests}
    return contents | {"format": BENCHMARK_FORMAT}


def migrate_frozen_set(manifest: Stored, source: Path) -> Stored:
    _check_format(manifest, FROZEN_SET_FORMAT, source)
    return manifest


def migrate_annotation(record: Stored, source: Path) -> Stored:
    """Migrate the `about.json` of model-labelled annotations, or the record of one image."""
    _check_format(record, ANNOTATION_FORMAT, source)
    return record


def migrate_study_file(content: Stored, source: Path) -> Stored:
    """Migrate a key or a ballot. A page that was already sent keeps returning its own format."""
    _check_format(content, STUDY_FORMAT, source)
    return content


def migrate_singan_pyramid(metadata: Stored, source: Path) -> Stored:
    _check_format(metadata, SINGAN_FORMAT, source)
    return metadata


def migrate_shard_sample(metadata: Stored, source: Path) -> Stored:
    """Migrate a sample's `zoo.json`, which is empty in a shard that another tool wrote."""
    metadata = {"format": 1} | metadata
    _check_format(metadata, SHARD_FORMAT, source)
    return metadata


def migrate_shard_index(index: Stored, source: Path) -> Stored:
    _check_format(index, SHARD_FORMAT, source)
    return index


def migrate_output_record(record: Stored | None, source: Path) -> Stored:
    """Migrate the record of written files. None is the empty marker of releases up to 0.4.0."""
    record = {"format": 1} | ({"has_legacy_files": True} if record is None else record)
    _check_format(record, OUTPUT_RECORD_FORMAT, source)
    return record


def migrate_image_record(record: Stored, source: Path) -> Stored:
    _check_format(record, IMAGE_RECORD_FORMAT, source)
    return record


def _check_format(stored: Mapping[str, Any], current_format: int, source: Path | str) -> int:
    """Return the format of `stored`, which must not exceed `current_format`."""
    stored_format = stored["format"]
    if stored_format > current_format:
        raise UserError(
            f"{source} has format {stored_format}, from a newer inpaint-zoo. Upgrade to open it."
        )
    return stored_format


def _parse_mask_description(description: str) -> dict[str, float]:
    """Parse the display string of a mixture: `wide`, or `75% wide, 25% border`."""
    prefix, *fields = re.split(r"(?:^|, )(\d+)% ", description)
    if prefix or len(fields) < 4:
        return {description: 1.0}
    # A listed mask type has a positive weight, so `0%` was rounded from the interval (0, 0.5).
    percentages = (int(percentage) or 0.25 for percentage in fields[::2])
    return _normalize_weights(dict(zip(fields[1::2], percentages, strict=True)))


def _get_recipe_mask_weights(recipe: Stored) -> dict[str, float] | None:
    """Return the weights of a stored recipe's masks, with the keys of `compute_mask_weights`."""
    if not (masks := recipe.get("masks") or recipe.get("default_masks")):
        return None
    if not isinstance(masks, Mapping):
        masks = dict.fromkeys([masks] if isinstance(masks, str) else masks, 1.0)
    weights = {}
    for mask_type, weight in masks.items():
        label = PureWindowsPath(mask_type).name  # It accepts both path separators.
        is_ambiguous = label != mask_type and label in _FORMAT_1_MASK_TYPES
        weights[f"./{label}" if is_ambiguous else label] = weight
    return _normalize_weights(weights)


def _normalize_weights(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight > 0}


def get_released_overlay(release: str, family: str, overlay: str) -> Stored | None:
    """Return `configs/FAMILY/overlays/OVERLAY.yaml` as `release` shipped it, if it is recorded."""
    return copy.deepcopy(_RELEASED_OVERLAYS.get((release, family, overlay)))


def _make_ramp(*points: list[float]) -> Stored:
    return {"class": "Ramp", "points": list(points)}


_SCHEDULE_0_4_0 = _make_ramp([0, 0.1], [0.04, 1], [0.5, 1], [1, 0.02])
_PERCEPTUAL_0_4_0 = {
    "weight": 1,
    "trunk": "resnet18.a1_in1k",
    "stages": [0, 1, 2, 3],
    "output": "composite",
    "distance": "cosine",
    "jitter": 8,
}
# With these, the command that started a stored run still resolves to that run's recipe.
_RELEASED_OVERLAYS: dict[tuple[str, str, str], Stored] = {
    ("0.4.0", "cmgan", "small"): {
        "size": 128,
        "batch_size": 4,
        "validate_every": 500,
        "generator": {
            "channel_base": 1024,
            "max_channels": 32,
            "latent_size": 64,
            "mapping_layers": 2,
        },
        "generator_wrapper": {
            "class": "WarmStart",
            "gain": 0.025,
            "follow_contrast": True,
            "cloning_rate": 0.4,
            "steered": True,
        },
        "discriminator?": {"channel_base": 512, "max_channels": 32},
        "losses": {
            "l1": {"class": "L1Loss", "weight": 0.5, "known": 0},
            "adversarial?": {"weight": _make_ramp([0.7, 0], [1, 0.01])},
            "perceptual?": _PERCEPTUAL_0_4_0,
        },
        "generator_optimizer": {
            "learning_rate": 0.025,
            "betas": [0.9, 0.99],
            "clip": 0.02,
            "schedule": _SCHEDULE_0_4_0,
        },
        "discriminator_optimizer": {"learning_rate": 0.005},
    },
    ("0.4.0", "context-encoder", "small"): {
        "size": 128,
        "batch_size": 4,
        "validate_every": 1000,
        "generator": {"width": 16, "bottleneck": 256, "doubling": "SmoothDoubling"},
        "generator_wrapper": {
            "class": "WarmStart",
            "gain": 0.03,
            "cloning_rate": 8,
            "steered": True,
        },
        "discriminator?": {"width": 8},
        "losses": {"adversarial?": {"weight": _make_ramp([0, 0], [0.2, 0.02])}},
        "generator_optimizer": {
            "learning_rate": 0.002,
            "betas": [0.9, 0.99],
            "schedule": _SCHEDULE_0_4_0,
        },
        "discriminator_optimizer": {"learning_rate": 0.001, "betas": [0, 0.99]},
    },
    ("0.4.0", "lama", "small"): {
        "size": 128,
        "batch_size": 4,
        "validate_every": 500,
        "augmentation": "flip",
        "generator": {"width": 8, "blocks": 3, "outer_kernel": 3, "doubling": "SmoothDoubling"},
        "generator_wrapper": {
            "class": "WarmStart",
            "gain": 0.3,
            "follow_contrast": True,
            "cloning_rate": 2,
            "steered": True,
        },
        "discriminator?": {"width": 8},
        "judged": "composite",
        "losses": {
            "l1?": {"weight": 0.5, "hole": 1, "known": 0},
            "adversarial?": {"weight": _make_ramp([0.7, 0], [1, 0.005])},
            "feature_matching?": {"weight": _make_ramp([0.7, 0], [1, 0.005])},
            "perceptual?": _PERCEPTUAL_0_4_0,
            "r1?": {"interval": 16},
        },
        "generator_optimizer": {
            "learning_rate": 0.005,
            "betas": [0.9, 0.99],
            "schedule": _SCHEDULE_0_4_0,
        },
        "discriminator_optimizer": {"learning_rate": 0.001, "betas": [0, 0.99]},
    },
}
