"""Finding vote files. They are recognised by content, since voters and mail clients rename them."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.user_study.key import PAGE, Ballot, InvalidStudyFileError, Key, read_study_file

log = logging.getLogger(__name__)

_HINT = "Ask the voter for it again, or leave it out."


def read_ballots(paths: Iterable[Path]) -> dict[Path, Ballot]:
    """Read vote files, and those in and below directories. Each file is read once.

    In a directory, a study's own files are ignored, an invalid file with a `.json` suffix is an
    error, and any other file that is not a ballot is skipped with a warning.
    """
    ballots: dict[Path, Ballot] = {}
    visited_paths: set[str] = set()
    skipped_files = []
    for path in paths:
        for file in _walk_files(path, visited_paths):
            try:
                ballots[file] = read_study_file(Ballot, file, _HINT)
            except InvalidStudyFileError:
                if file.name == PAGE or _is_key(file):
                    continue
                if file == path or ".json" in map(str.lower, file.suffixes):
                    raise
                skipped_files.append(str(file))
    if skipped_files:
        count, names = len(skipped_files), listing(skipped_files)
        log.warning("Skipped %s file(s) without votes: %s.", f"{count:,}", names)
    return ballots


def _walk_files(path: Path, visited_paths: set[str]) -> Iterator[Path]:
    """Yield `path`, or the non-hidden files below it, unless they are in `visited_paths`."""
    real_path = os.path.realpath(path)
    if real_path in visited_paths:
        return
    visited_paths.add(real_path)
    if not os.path.isdir(path):
        yield path
        return
    try:
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    except OSError as error:
        raise UserError(f"Cannot list {path}: {error.strerror}. Make it readable.") from error
    for child in children:
        yield from _walk_files(child, visited_paths)


def _is_key(file: Path) -> bool:
    try:
        read_study_file(Key, file, _HINT)
    except InvalidStudyFileError:
        return False
    return True
