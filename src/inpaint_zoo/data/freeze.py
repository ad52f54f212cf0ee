"""`freeze`: a test set in files, which anyone can verify and any tool can fill."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from inpaint_zoo import __version__
from inpaint_zoo.data import frozen
from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.data.corpus import Corpus
from inpaint_zoo.data.originals import Signature
from inpaint_zoo.data.sources import data_folder
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, sha256, translate_write_errors, write_text
from inpaint_zoo.masks import MaskChoice
from inpaint_zoo.migrations import FROZEN_SET_FORMAT
from inpaint_zoo.parts import checked
from inpaint_zoo.path_redaction import redact_paths
from inpaint_zoo.sizes import Side

PARTS = ("images", "masks", "inputs")


@dataclass(frozen=True)
class FrozenSummary:
    """It can be passed wherever a set's folder is expected."""

    folder: Path
    manifest: frozen.Manifest

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        photos, kinds = len(self.manifest.names), ", ".join(self.manifest.masks)
        return f"Froze {photos:,} photos with {kinds} masks in {self.folder}."


def freeze(
    data: PathLike,
    masks: MaskChoice | None = None,
    size: int | None = None,
    *,
    out: PathLike,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
    **sources: PathLike | None,
) -> FrozenSummary:
    """Write the test split of `data`, or all of an unsplit folder, with its masks and inputs.

    Args:
        masks: by default `wide` and `border`.
        size: by default 256.
        sources: `annotations` and `silhouettes`, as `Corpus` takes them.
    """
    folder = Path(out)
    record = frozen.open_frozen_record(folder)
    record.check_directory(overwrite)
    if data_folder(data).resolve().is_relative_to(folder.resolve()):
        raise UserError(f"Writing to {folder} would replace the photos. Choose another --out.")
    record.check_subdirectories(PARTS)
    record.check_replaceable([frozen.MANIFEST], overwrite=True)
    corpus = Corpus(None, data, **sources)
    cases = corpus.test_cases(masks, checked(size, Side | None, "size"), seed)
    cases.require_size(size)
    cases.require_distinct_names()

    with record.lock_directory(overwrite), record.replace_files(overwrite) as staging_directory:
        names, originals, hashes = _write_cases(cases, staging_directory, progress)
        if not names:
            raise UserError(f"No photo in {cases.folder} can be read. Name other photos.")
        manifest = frozen.Manifest(
            format=FROZEN_SET_FORMAT,
            made_by=f"inpaint-zoo {__version__}",
            data=data_folder(data).name,
            size=cases.size,
            seed=cases.seed,
            resizing=cases.resizing,
            masks=cases.kinds,
            notes=[redact_paths(note, [data_folder(data)]) for note in corpus.remarks],
            names=names,
            originals=originals,
            sha256=hashes,
        )
        write_text(staging_directory / frozen.MANIFEST, json.dumps(manifest.model_dump(), indent=1))
    return FrozenSummary(folder, manifest)


def _write_cases(
    cases: CaseSet, folder: Path, progress: bool
) -> tuple[list[str], list[Signature], dict[str, str]]:
    names, originals, hashes = [], [], {}
    for case in tqdm(
        cases.cases(), "Freezing", len(cases.names), unit="photo", disable=not progress
    ):
        pictures = {frozen.image_file(case.name): case.pixels}
        for kind, hole in case.holes.items():
            pictures[frozen.mask_file(kind, case.name)] = hole * np.uint8(255)
            pictures[frozen.input_file(kind, case.name)] = case.pixels * ~hole[..., None]
        for file, pixels in pictures.items():
            with translate_write_errors(folder / file):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / file, compress_level=1)
            hashes[file] = sha256(folder / file)
        names.append(case.name)
        originals.append(Signature.of(cases.original(case.place)))
    return names, originals, hashes
