"""Removal of absolute paths from text that is shared, such as a report or a manifest."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# A path starts the text, or follows a space, a quote, an opening bracket, `=` or `:`.
_PATH_START = r"(?<![^\s'\"`(\[=:])"
_ABSOLUTE_PATH = re.compile(_PATH_START + r"/(?=[^\s/])")
_DIRECTORIES_WITHOUT_SPACES = re.compile(r"(?:[^\s/]+/+(?=[^\s/]))*")


def redact_paths(text: str, roots: Iterable[Path] = ()) -> str:
    """Shorten each absolute path in `text`.

    A path in one of `roots` then starts with that root's name, so that the file can still be
    found. Of any other path, only the last component remains.
    """
    for root in sorted({Path(os.path.abspath(root)) for root in roots}):
        prefix = re.escape(os.path.join(root.parent, ""))
        text = re.sub(rf"{_PATH_START}{prefix}(?={re.escape(root.name)}(?![\w-]))", "", text)
    position = 0
    while match := _ABSOLUTE_PATH.search(text, position):
        position = match.start()
        text = text[:position] + text[_find_last_component(text, position) :]
    return text


def _find_last_component(text: str, start: int) -> int:
    """Return the index of the last component of the path at `start`.

    Only the file system can tell whether a space is part of a directory's name or ends the path.
    """
    end = start + 1
    for separator in re.finditer(r"/(?=[^\s/])", text[end:]):
        index = start + 1 + separator.start()
        if not os.path.isdir(text[start:index]):
            break
        end = index + 1
    directories = _DIRECTORIES_WITHOUT_SPACES.match(text, end)
    assert directories
    return directories.end()
