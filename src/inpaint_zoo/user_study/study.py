"""`study`: a page on which people pick the best fill without knowing whose it is."""

import json
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from inpaint_zoo.benchmarking.entries import (
    Entry,
    Group,
    ModelEntry,
    largest_native_size,
    mask_of,
    photos_of,
)
from inpaint_zoo.benchmarking.naming import Models, named, require_distinct
from inpaint_zoo.benchmarking.outside import Results, open_results
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.cases import Case
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, sha256, write_bytes, write_text
from inpaint_zoo.hardware import Device, Precision
from inpaint_zoo.masks import MaskChoice
from inpaint_zoo.migrations import STUDY_FORMAT
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.pages import picture_uri, render
from inpaint_zoo.parts import checked
from inpaint_zoo.photos import to_pixels, with_hole_shown
from inpaint_zoo.randomness import derive_seed
from inpaint_zoo.sizes import Side
from inpaint_zoo.training.plugins import read_config
from inpaint_zoo.user_study.key import ARCHIVED_KEY_PATTERN, KEY, PAGE, Key, Question


@dataclass(frozen=True)
class Study:
    folder: Path
    questions: int

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return (
            f"Send {self.folder / PAGE} ({self.questions} questions) to the voters, and keep "
            f"{self.folder / KEY} to yourself. `inpaint-zoo tally` counts the files they return."
        )


def study(
    models: Models = (),
    *,
    test: PathLike,
    out: PathLike,
    results: Results = (),
    masks: MaskChoice | None = None,
    size: int | None = None,
    photos: int = 30,
    seed: int = 0,
    config: PathLike | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    overwrite: bool = False,
) -> Study:
    """Write a voting page with a question for each mask kind on `photos` random test photos.

    `models` (weights only), `results`, `test`, `masks` and `config` are as in `benchmark`.
    """
    folder = Path(out)
    record = OutputRecord(folder, "study", lambda: (KEY, PAGE))
    record.check_directory(overwrite)
    record.check_replaceable((KEY, PAGE), overwrite=True)
    photos, size = checked(photos, PositiveInt, "photos"), checked(size, Side | None, "size")
    if config is not None:
        read_config(config)
    networks = [ModelEntry(n, Group.GIVEN, w, device, precision) for n, w in named(models)]
    corpus = Corpus(None, test)
    cases = corpus.test_cases(masks, size or largest_native_size(networks), seed)
    cases.require_size(size)
    entries: list[Entry] = [*networks, *open_results(results, cases, corpus.remarks)]
    require_distinct([entry.name for entry in entries])
    if len(entries) < 2:
        raise UserError(
            "A study compares at least two entries. Name them with --models or --results."
        )

    order = np.random.default_rng(derive_seed(seed, "study")).permutation(len(cases.names))
    chosen = islice(filter(None, map(cases.case, order.tolist())), min(photos, len(order)))
    key = Key(
        format=STUDY_FORMAT, study=_token(), entries=[entry.name for entry in entries], questions={}
    )
    shown = [_ask(key, entries, case, kind) for case in chosen for kind in cases.kinds]
    if not shown:
        raise UserError(f"No photo in {cases.folder} can be read. Name others with --test.")
    assert __package__
    page = render(
        __package__, PAGE, study={"format": STUDY_FORMAT, "id": key.study, "questions": shown}
    )
    with record.lock_directory(overwrite), record.replace_files(overwrite) as staging_directory:
        # Unlike pydantic's, this encoder escapes the surrogates of a non-UTF-8 file name.
        write_text(staging_directory / KEY, json.dumps(key.model_dump(), indent=1))
        write_text(staging_directory / PAGE, page)
        _archive_key(folder)
    return Study(folder, len(shown))


def _archive_key(directory: Path) -> None:
    """Copy an existing key, which `tally` needs for the votes that were cast on its page."""
    key_file = directory / KEY
    if key_file.exists():
        archive = directory / ARCHIVED_KEY_PATTERN.replace("*", sha256(key_file)[:12])
        write_bytes(archive, key_file.read_bytes())
        shutil.copymode(key_file, archive)


def _ask(key: Key, entries: Sequence[Entry], case: Case, kind: str) -> dict[str, Any]:
    """Add a question to the key, and return what the page may know of it."""
    behind = {_token(): entry for entry in entries}
    question = _token()
    names = {token: entry.name for token, entry in behind.items()}
    key.questions[question] = Question(photo=case.name, masks=kind, options=names)
    given = with_hole_shown(photos_of([case]), mask_of([case], kind))
    # In the order of the random tokens, so that the page's source gives nothing away either.
    options = [
        {"id": token, "picture": picture_uri(to_pixels(behind[token].fill([case], kind)[0]))}
        for token in sorted(behind)
    ]
    return {"id": question, "input": picture_uri(to_pixels(given[0])), "options": options}


def _token() -> str:
    return secrets.token_hex(6)
