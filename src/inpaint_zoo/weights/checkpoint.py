"""Reading networks out of a Lightning checkpoint, without running code from it."""

import pickle
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.migrations import CHECKPOINT_KEY, RUN_KEY, migrate_checkpoint
from inpaint_zoo.weights.image_record import ImageRecord
from inpaint_zoo.weights.saved import Saved, rebuild

CHECKPOINT = "last.ckpt"


def is_own_checkpoint(path: Path) -> bool:
    """Look for the zoo's record in the file's pickle, without loading it."""
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(path) as archive:
        pickles = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        return bool(pickles) and CHECKPOINT_KEY.encode() in archive.open(pickles[0]).read(1 << 26)
    return False


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return migrate_checkpoint(torch.load(path, "cpu", weights_only=True, mmap=True), path)
    except (OSError, RuntimeError, pickle.UnpicklingError, LookupError, TypeError) as error:
        raise UserError(
            f"{path} is not a whole checkpoint of this zoo. Name a run folder."
        ) from error


def network_tensors(checkpoint: dict[str, Any], network: str) -> dict[str, Tensor]:
    """Return the state of the `generator`, `average` or `discriminator`, if there is one."""
    state, prefix = checkpoint["state_dict"], f"{network}."
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def generator_of_checkpoint(path: Path) -> Saved:
    checkpoint = read_checkpoint(path)
    record = checkpoint[CHECKPOINT_KEY]
    if "generator" not in record:
        raise UserError(
            f"{path} does not say how to build its generator, whose arguments were not plain "
            "data. Load it into your model with Lightning, and pass that model."
        )
    tensors = network_tensors(checkpoint, "average") or network_tensors(checkpoint, "generator")
    return Saved(
        rebuild(record["generator"], tensors, path),
        record["size"],
        training_mask_weights=record["training_mask_weights"],
        image_record=ImageRecord.from_checkpoint(checkpoint.get(RUN_KEY, {}).get("image_record")),
    )
