"""Matching the paths that an annotation tool recorded to the files that are here."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from inpaint_zoo.photos.exclusions import IMAGE_DIRECTORY
from inpaint_zoo.photos.finding import normalize_name

# Label Studio records a local file as `/data/local-files/?d=PATH`.
_SEPARATOR = re.compile(r"[/\\]|\?d=")
# The query or fragment of a URL, or the `?KEY=VALUE` after the extension in a URL without a host.
_URL_QUERY = re.compile(r"^(\w+://[^?#]*\.\w+(?=#)|\w+://[^?]*|[^?]*\.\w+(?=\?\w+=))[?#](?!d=).*")
# More files than this with one suffix are in different directories, and not spellings of one name.
MAX_SPELLING_COUNT = 8


class Match(NamedTuple):
    """The indices of the files that fit a path equally well. A closer fit has a higher `score`."""

    file_indices: Sequence[int]
    score: int


class PathMatcher:
    """Finds the file with which a recorded path shares the most trailing components.

    Prefixes, separators, letter case, Unicode form and percent-encoding do not matter.

    Args:
        names: the files' paths, relative to `directory`.
    """

    def __init__(self, directory: Path, names: Sequence[str]) -> None:
        self.directory, self.names = Path(os.path.abspath(directory)), names
        self._prefix = _split_path(self.directory.as_posix())
        # A suffix is extended by another component only while several files share it.
        self._by_suffix: dict[str, int] = {}
        self._best_ranked: dict[str, list[int]] = {}
        self._index_suffixes()

    def match(self, recorded_path: str) -> Match | None:
        parts = _split_path(recorded_path)
        keys = list(map(normalize_name, parts))
        indices: Sequence[int] = ()
        length = 0
        while length < len(keys) and (suffix := "/".join(keys[-length - 1 :])) in self._by_suffix:
            indices, length = self._best_ranked.get(suffix, [self._by_suffix[suffix]]), length + 1
        if 1 < len(indices) <= MAX_SPELLING_COUNT:
            exact_indices = [i for i in indices if self._get_parts(i)[-length:] == parts[-length:]]
            indices = exact_indices or indices
        if len(indices) != 1:
            return Match(indices, 0) if indices else None
        file_parts = self._get_parts(indices[0])
        max_length = min(len(parts), len(file_parts))
        while length < max_length and normalize_name(file_parts[-length - 1]) == keys[-length - 1]:
            length += 1
        is_complete, is_exact = length == len(parts), parts[-length:] == file_parts[-length:]
        if not is_complete and self._is_in_other_directory(indices[0], parts[-length - 1 :]):
            return None
        return Match(indices, 4 * length + 2 * is_complete + is_exact)

    def _index_suffixes(self) -> None:
        indices: Sequence[int] = range(len(self.names))
        length = 0
        while indices:
            length += 1
            shared_suffixes: dict[str, list[int]] = {}
            for index in indices:
                if length <= len(parts := self._get_parts(index)):
                    suffix = "/".join(map(normalize_name, parts[-length:]))
                    # Sharing the name's object saves a string for each file.
                    key = self.names[index] if suffix == self.names[index] else suffix
                    first_index = self._by_suffix.setdefault(key, index)
                    if first_index != index:
                        shared_suffixes.setdefault(suffix, [first_index]).append(index)
            for suffix, group in shared_suffixes.items():
                ranks = {index: self._rank_file(index, length) for index in group}
                best_rank = min(ranks.values())
                self._best_ranked[suffix] = [index for index in group if ranks[index] == best_rank]
            indices = [index for group in shared_suffixes.values() for index in group]

    def _rank_file(self, index: int, suffix_length: int) -> int:
        """A path that fits several files is relative to `directory`, or else to its `images/`."""
        remainder = "/".join(self.names[index].split("/")[:-suffix_length])
        return 0 if not remainder else 1 if IMAGE_DIRECTORY.fullmatch(remainder) else 2

    def _get_parts(self, index: int) -> list[str]:
        return [*self._prefix, *_split_path(self.names[index])]

    def _is_in_other_directory(self, index: int, parts: list[str]) -> bool:
        """Tell whether `parts`, which diverge from the file's path at their first, exist here.

        Then the path is not the file's with another prefix: `train/0.jpg` is not `val/0.jpg`.
        """
        file = self.directory / self.names[index]
        for base in file.parents[len(parts) - 2 : len(parts)]:
            other = base.joinpath(*parts)
            if os.path.exists(other):
                return not (os.path.exists(file) and other.samefile(file))
            if base.is_relative_to(self.directory) and os.path.isdir(base / parts[0]):
                return True
        return False


def _split_path(path: str) -> list[str]:
    parts = _SEPARATOR.split(unquote(_URL_QUERY.sub(r"\1", path), errors="surrogateescape"))
    return [part for part in parts if part not in ("", ".", "..")]
