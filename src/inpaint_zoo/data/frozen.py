"""Reading a set that `freeze` wrote."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pydantic

from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.data.originals import Signature
from inpaint_zoo.errors import UserError, listing, unknown
from inpaint_zoo.files import sha256
from inpaint_zoo.migrations import migrate_frozen_set
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.photos import EXTENSIONS, read_mask, read_photo

MANIFEST = "manifest.json"


class Manifest(pydantic.BaseModel):
    """`sha256` is by relative path. `originals` lets training recognise the source photos."""

    format: int
    made_by: str
    data: str
    size: int | None
    seed: int
    resizing: str
    masks: list[str]
    notes: list[str]
    names: list[str]
    originals: list[Signature]
    sha256: dict[str, str]

    def files(self) -> Iterator[str]:
        for name in self.names:
            yield image_file(name)
            for kind in self.masks:
                yield from (mask_file(kind, name), input_file(kind, name))


def image_file(name: str) -> str:
    return f"images/{name}.png"


def mask_file(kind: str, name: str) -> str:
    return f"masks/{kind}/{name}.png"


def input_file(kind: str, name: str) -> str:
    return f"inputs/{kind}/{name}.png"


def open_frozen_record(directory: Path) -> OutputRecord:
    """Return the record of the files that `freeze` wrote in `directory`."""

    def list_legacy_files() -> list[str]:
        try:
            return [MANIFEST, *read_manifest(directory).files()]
        except UserError:
            return []

    return OutputRecord(directory, "freeze", list_legacy_files)


def is_frozen(folder: Path) -> bool:
    """Also true of a damaged or incomplete set, so that it is reported and not read as images."""
    has_layout = (
        all((folder / name).is_dir() for name in ("images", "masks"))
        and ((folder / MANIFEST).exists() or (folder / "inputs").is_dir())
        # Other tools' sets have their masks directly in masks/, not in masks/KIND/.
        and not any(_is_image(path) for path in (folder / "masks").iterdir())
    )
    return has_layout or any(
        (folder / name).exists() for name in open_frozen_record(folder).list_files()
    )


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS and path.is_file()


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        content = migrate_frozen_set(json.loads(file.read_bytes()), file)
        manifest = Manifest.model_validate(content)
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is missing or damaged. Copy or freeze the set again.") from error
    if any(".." in PurePosixPath(name).parts for name in (*manifest.names, *manifest.masks)):
        raise UserError(f"{file} names files outside its folder. Copy or freeze the set again.")
    return manifest


class FrozenCases(CaseSet):
    """Opening the set verifies every file against its manifest."""

    def __init__(self, folder: Path, kinds: Sequence[str] | None = None) -> None:
        self.manifest = manifest = read_manifest(folder)
        self.folder, self.names, self.kinds = (
            folder,
            manifest.names,
            list(dict.fromkeys(kinds or manifest.masks)),
        )
        self.size, self.seed, self.resizing = manifest.size, manifest.seed, manifest.resizing
        for kind in self.kinds:
            if kind not in manifest.masks:
                raise unknown(f"mask kind for the set {folder.name}:", kind, manifest.masks)
        faults = [f"{file} {fault}" for file in manifest.files() if (fault := self._fault(file))]
        if faults:
            raise UserError(
                f"The set {folder} is not as it was frozen: {listing(faults)}. "
                "Copy or freeze it again."
            )

    def source(self, place: int) -> Path:
        return self.folder / image_file(self.names[place])

    def read(self, place: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        name = self.names[place]
        holes = {kind: read_mask(self.folder / mask_file(kind, name)) for kind in self.kinds}
        return read_photo(self.source(place)), holes

    def _fault(self, file: str) -> str:
        if not (self.folder / file).is_file():
            return "is missing"
        return "" if sha256(self.folder / file) == self.manifest.sha256.get(file) else "has changed"
