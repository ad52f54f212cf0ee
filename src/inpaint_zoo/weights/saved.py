"""`model.safetensors` and `model.json`: a generator for use, and how to build it."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, translate_write_errors, write_atomically, write_text
from inpaint_zoo.generators import Generator
from inpaint_zoo.migrations import WEIGHTS_FORMAT, migrate_weights
from inpaint_zoo.parts import Spec, build, describe
from inpaint_zoo.weights.image_record import IMAGE_RECORD, ImageRecord, read_image_record

TENSORS, DESCRIPTION = "model.safetensors", "model.json"
_METADATA_KEYS = ("size", "training", "imported", "training_mask_weights")


class Saved(NamedTuple):
    """A generator and the size that it was trained at, with a record of its training or import."""

    generator: Generator
    size: int | None = None
    training: Spec | None = None
    imported: Spec | None = None
    training_mask_weights: dict[str, float] | None = None
    image_record: ImageRecord = ImageRecord()

    @classmethod
    def from_model(cls, model: Any) -> "Saved":
        """Take an `InpaintingGAN` or a bare generator. The generator is not copied."""
        return cls(
            getattr(model, "final_generator", model),
            getattr(model, "size", None),
            training_mask_weights=getattr(model, "training_mask_weights", None),
        )


def save(model: Any, folder: PathLike, training: Spec | None = None) -> None:
    """Write a model's final generator, or a bare generator, to `folder`.

    It replaces only the files of an earlier `save`, never those of a run or of another program.
    """
    _check_replaceable(Path(folder))
    write_saved(Saved.from_model(model)._replace(training=training), Path(folder))


def _check_replaceable(directory: Path) -> None:
    files = [directory / name for name in (DESCRIPTION, TENSORS)]
    if not (existing_files := [file for file in files if os.path.lexists(file)]):
        return
    try:
        description = migrate_weights(json.loads(files[0].read_bytes()), directory)
        is_run = "training_version" in (description["training"] or {})
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(
            f"{existing_files[0]} already exists, and `save` did not write it. "
            "Save to another directory."
        ) from None
    if is_run:
        raise UserError(
            f"{directory} contains a trained run, whose weights `save` does not replace. "
            "Save to another directory."
        )


def write_saved(saved: Saved, folder: Path) -> None:
    """Write `TENSORS` and `DESCRIPTION`. Neither is replaced until both are complete."""
    saved.generator.require_unfolded()
    description = {"format": WEIGHTS_FORMAT, "generator": describe(saved.generator)}
    description |= {key: getattr(saved, key) for key in _METADATA_KEYS}
    state = saved.generator.state_dict()
    with translate_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with write_atomically(folder / TENSORS) as tensor_file:
        _write_tensors({key: value.cpu().contiguous() for key, value in state.items()}, tensor_file)
        # It is renamed first, since `save` refuses to replace tensors that have no description.
        write_text(folder / DESCRIPTION, json.dumps(description, indent=2) + "\n")


def _write_tensors(tensors: dict[str, Tensor], file: Path) -> None:
    try:
        save_file(tensors, file)
    except SafetensorError as error:
        if not (match := re.search(r"os error (\d+)", str(error))):
            raise
        raise OSError(int(match[1]), os.strerror(int(match[1])), str(file)) from error


def read_saved(folder: Path) -> Saved:
    try:
        description = migrate_weights(json.loads((folder / DESCRIPTION).read_bytes()), folder)
        (folder / TENSORS).open("rb").close()  # safetensors reports every error as a missing file.
        generator = rebuild(description["generator"], load_file(folder / TENSORS), folder)
        metadata = {key: description[key] for key in _METADATA_KEYS}
        run_id = (description["training"] or {}).get("run_id")
        image_record = read_image_record(run_id, folder / IMAGE_RECORD)
        return Saved(generator, **metadata, image_record=image_record)
    except PermissionError as error:
        raise UserError(
            f"Cannot read {error.filename}: {error.strerror}. Make it readable with chmod."
        ) from error
    except (OSError, SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(
            f"Cannot open the weights in {folder} ({type(error).__name__}: {error}). "
            f"It needs whole copies of {TENSORS} and {DESCRIPTION}."
        ) from error


def rebuild(spec: Spec, tensors: dict[str, Tensor], source: Path) -> Generator:
    with torch.random.fork_rng(devices=[]):
        generator = build(spec, "generator")
    if not isinstance(generator, Generator):
        raise UserError(f"{source} does not describe a generator. Name a run folder.")
    load_strictly(generator, tensors, source)
    return generator


def load_strictly(
    network: torch.nn.Module,
    tensors: dict[str, Tensor],
    source: Path,
    remedy: str = "Use the recipe and the size that they were trained with.",
) -> None:
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise UserError(
            f"The weights in {source} do not fit this {type(network).__name__} ({detail}). "
            + remedy
        ) from error
