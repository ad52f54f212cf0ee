"""The record of the images that some weights were trained on, by content."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from inpaint_zoo.errors import UserError
from inpaint_zoo.migrations import IMAGE_RECORD_FORMAT, migrate_image_record

IMAGE_RECORD = "training-images.npz"


def truncate_digests(sha256_digests: Iterable[str]) -> np.ndarray:
    """Return the first 64 bits of each hexadecimal digest, as int64.

    With 10^7 training and 10^5 test images, a false match has a probability below 10^-7.
    """
    return np.frombuffer(b"".join(bytes.fromhex(digest[:16]) for digest in sha256_digests), "<i8")


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """The default value stands for weights without a record.

    Attributes:
        digests: sorted, unique results of `truncate_digests`.
        is_complete: False if any earlier training of the weights has no record.
    """

    digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    is_complete: bool = False

    def add_digests(self, digests: np.ndarray) -> Self:
        """Return a new record that also contains `digests`."""
        if not len(digests):
            return self
        return type(self)(np.union1d(self.digests, digests), self.is_complete)

    def count_matches(self, digests: np.ndarray) -> int:
        """Return the number of distinct `digests` that the record contains."""
        return int(np.isin(np.unique(digests), self.digests, assume_unique=True).sum())

    def to_checkpoint(self) -> dict[str, Any]:
        return {"digests": torch.from_numpy(self.digests), "is_complete": self.is_complete}

    @classmethod
    def from_checkpoint(cls, state: dict[str, Any] | None) -> Self:
        # The copy releases the checkpoint's memory map.
        return cls(state["digests"].numpy().copy(), state["is_complete"]) if state else cls()


def write_image_record(record: ImageRecord, run_id: str, file: Path) -> None:
    np.savez(file, format=IMAGE_RECORD_FORMAT, run_id=run_id, **vars(record))


def read_image_record(run_id: str | None, file: Path) -> ImageRecord:
    """A `file` that is missing, damaged or from another run than `run_id` counts as no record."""
    try:
        with file.open("rb") as stream:
            stored = migrate_image_record(dict(np.load(stream)), file)
        if stored["run_id"].item() == run_id:
            return ImageRecord(stored["digests"], bool(stored["is_complete"]))
    except UserError:
        raise
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        pass
    return ImageRecord()
