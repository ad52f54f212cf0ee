"""Recognising a test photo among the training photos, whatever it is called there."""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm.auto import tqdm

from inpaint_zoo.files import cache_folder, sha256, write_bytes
from inpaint_zoo.fingerprints import TIMESTAMP_RESOLUTION_NS

# Fewer files are hashed in less time than a cache entry is worth.
MIN_CACHED_FILE_COUNT = 256


class Signature(NamedTuple):
    bytes: int
    sha256: str

    @classmethod
    def of(cls, file: "Path | Signature") -> "Signature":
        return file if isinstance(file, Signature) else cls(file.stat().st_size, sha256(file))


class Originals:
    """A set of files, by content. Only files of equal size are ever read.

    An empty or unreadable file equals no other.
    """

    def __init__(self, files: Iterable[Path | Signature]) -> None:
        self._by_size: dict[int, list[Path | Signature]] = defaultdict(list)
        self._digests: dict[int, set[str | None]] = {}
        for file in files:
            if size := _get_size(file):
                self._by_size[size].append(file)

    def __contains__(self, file: Path | Signature) -> bool:
        size = _get_size(file)
        if size not in self._by_size:
            return False
        if size not in self._digests:
            self._digests[size] = set(map(_compute_digest, self._by_size[size])) - {None}
        return _compute_digest(file) in self._digests[size]

    def match(self, files: Iterable[Path | Signature]) -> list[bool]:
        """Return `file in self` for each file. The result is cached until a compared file changes.

        In a set of millions, a large fraction of the sizes collide by chance.
        """
        collisions: dict[int, Path | Signature] = {}
        sizes: set[int] = set()
        is_match: list[bool] = []
        for index, file in enumerate(files):
            is_match.append(False)
            if (size := _get_size(file)) in self._by_size:
                collisions[index] = file
                sizes.add(size)
        references = [file for size in sorted(sizes) for file in self._by_size[size]]
        for index in self._match_collisions(collisions, references):
            is_match[index] = True
        return is_match

    def _match_collisions(
        self, collisions: dict[int, Path | Signature], references: list[Path | Signature]
    ) -> list[int]:
        cache_file = _get_cache_file(collisions, references)
        if cache_file:
            with suppress(OSError, ValueError):
                return json.loads(cache_file.read_bytes())
        progress = tqdm(collisions.items(), "Looking for copies", unit="file", delay=5)
        indices = [index for index, file in progress if file in self]
        if cache_file:
            with suppress(OSError):
                write_bytes(cache_file, json.dumps(indices).encode())
        return indices


def _get_cache_file(
    collisions: dict[int, Path | Signature], references: list[Path | Signature]
) -> Path | None:
    """Return None for a few files, or if one could change again within its timestamp."""
    if len(collisions) < MIN_CACHED_FILE_COUNT:
        return None
    stable_before = time.time_ns() - TIMESTAMP_RESOLUTION_NS
    key = hashlib.blake2b(repr(list(collisions)).encode(), digest_size=16)
    for file in (*collisions.values(), *references):
        if isinstance(file, Signature):
            key.update(file.sha256.encode())
            continue
        try:
            status = file.stat()
        except OSError:
            return None
        if max(status.st_mtime_ns, status.st_ctime_ns) >= stable_before:
            return None
        identity = (os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        key.update(repr(identity).encode())
    return cache_folder() / "duplicates" / f"{key.hexdigest()}.json"


def _get_size(file: Path | Signature) -> int:
    try:
        return file.bytes if isinstance(file, Signature) else file.stat().st_size
    except OSError:
        return 0


def _compute_digest(file: Path | Signature) -> str | None:
    try:
        return Signature.of(file).sha256
    except OSError:
        return None
