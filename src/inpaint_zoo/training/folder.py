"""A run directory: one writer at a time, and files that are replaced in one transaction."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.plugins import TorchCheckpointIO
from ruamel.yaml import YAML

from inpaint_zoo.files import (
    create_staging_directory,
    lock_output_directory,
    move_into_place,
    translate_write_errors,
    write_atomically,
)
from inpaint_zoo.migrations import migrate_recipe
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.training.catalogue import read_yaml
from inpaint_zoo.training.history import CURVES, TABLE
from inpaint_zoo.training.merging import Values
from inpaint_zoo.weights.checkpoint import CHECKPOINT
from inpaint_zoo.weights.image_record import IMAGE_RECORD
from inpaint_zoo.weights.saved import DESCRIPTION, TENSORS

CONFIG = "config.yaml"
# Contains the files of a save between their last write and their renames.
PENDING_DIRECTORY = ".inpaint-zoo-pending"
# In the order of their renames. A benchmark takes `DESCRIPTION` as proof of the other files.
_FILES_AFTER_CHECKPOINT = (TABLE, CONFIG, IMAGE_RECORD, TENSORS, DESCRIPTION)
RUN_FILES = (CHECKPOINT, CURVES, *_FILES_AFTER_CHECKPOINT)


def get_output_record(run_directory: Path) -> OutputRecord:
    return OutputRecord(run_directory, "train", lambda: RUN_FILES)


def has_saved_run(run_directory: Path) -> bool:
    return any((run_directory / name).exists() for name in (CHECKPOINT, TENSORS, DESCRIPTION))


@contextmanager
def lock_run_directory(run_directory: Path) -> Iterator[None]:
    """Create and lock `run_directory`, and complete or roll back an interrupted save."""
    with lock_output_directory(run_directory):
        get_output_record(run_directory).register(RUN_FILES)
        _resolve_pending_files(run_directory)
        yield


@contextmanager
def stage_run_files(run_directory: Path) -> Iterator[Path]:
    """Yield a staging directory, in which the block writes `CHECKPOINT` and other `RUN_FILES`.

    They replace those in `run_directory` together. The commit point is the checkpoint's rename,
    because all ranks read the checkpoint before rank 0 can lock the directory and recover it.
    """
    checkpoint, pending_directory = run_directory / CHECKPOINT, run_directory / PENDING_DIRECTORY
    with create_staging_directory(checkpoint, run_directory) as staging_directory:
        yield staging_directory
        with translate_write_errors(checkpoint):
            staging_directory.rename(pending_directory)
    try:
        move_into_place(pending_directory / CHECKPOINT, checkpoint)
    except OSError:
        with suppress(OSError):
            _resolve_pending_files(run_directory)
        raise
    _resolve_pending_files(run_directory)


def _resolve_pending_files(run_directory: Path) -> None:
    """Move the pending files into place if their checkpoint is committed, or else delete them."""
    pending_directory = run_directory / PENDING_DIRECTORY
    if not pending_directory.exists():
        return
    is_committed = not (pending_directory / CHECKPOINT).exists()
    with translate_write_errors(pending_directory):
        for name in _FILES_AFTER_CHECKPOINT:
            if not is_committed:
                (pending_directory / name).unlink(missing_ok=True)
            elif (pending_directory / name).exists():
                move_into_place(pending_directory / name, run_directory / name)
        # An uncommitted checkpoint is deleted last, so that this function can be interrupted too.
        shutil.rmtree(pending_directory)


def read_stored_config(run_directory: Path) -> Values:
    """Read a run's `config.yaml` as data, without importing the modules that it names."""
    return migrate_recipe(read_yaml(run_directory / CONFIG))


def write_config(values: Values, file: Path) -> None:
    with write_atomically(file) as partial:
        writer = YAML()
        writer.default_flow_style = None
        writer.dump(values, partial)


class StreamingCheckpointIO(TorchCheckpointIO):
    """Writes directly to `path`. Lightning's own keeps a second copy of the file in memory."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        with Path(path).open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # It hides the system's error behind one of its own.
                raise error.__context__ or error from None
            file.flush()
            os.fsync(file.fileno())
