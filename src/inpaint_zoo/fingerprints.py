"""Digests that change whenever what they describe does."""

import hashlib
import inspect
import json
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from inpaint_zoo.files import cache_folder, sha256, write_bytes

# tests/test_versions.py compares outputs with those stored for these versions.
# Increment when the same recipe, data and seed train other weights.
TRAINING_VERSION = 1
# Increment when the same weights, image, mask and seed give another prediction.
INFERENCE_VERSION = 1

# The coarsest timestamp resolution among common file systems, which is FAT's.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9


def digest(*contents: object) -> str:
    """Hash arrays and plain data."""
    hasher = hashlib.blake2b(digest_size=16)
    for content in contents:
        if isinstance(content, np.ndarray):
            hasher.update(f"{content.dtype}{content.shape}".encode())
            hasher.update(np.ascontiguousarray(content).data)
        else:
            hasher.update(json.dumps(content, sort_keys=True).encode() + b"\0")
    return hasher.hexdigest()


def compute_content_digest(files: Iterable[Path]) -> str:
    """Hash the contents of `files`, in order. Their paths and timestamps do not affect the result.

    Reading a large dataset is slow, so the result is cached under the files' paths, sizes and
    timestamps. A file can change twice within one timestamp, so recent files bypass the cache.
    """
    files = list(files)
    stable_before = time.time_ns() - TIMESTAMP_RESOLUTION_NS
    cache_key, is_cacheable = hashlib.blake2b(digest_size=16), True
    for file in files:
        with suppress(OSError):
            status = file.stat()
            # A tool can restore the modification time, but not the status change time.
            timestamps = (status.st_mtime_ns, status.st_ctime_ns)
            cache_key.update(repr((str(file.absolute()), status.st_size, timestamps)).encode())
            is_cacheable &= max(timestamps) < stable_before
        cache_key.update(b"\0")
    cache_file = cache_folder() / "digests" / f"{cache_key.hexdigest()}.json"
    with suppress(OSError, ValueError):
        return json.loads(cache_file.read_bytes())
    result = digest([_hash_file(file) for file in tqdm(files, "Hashing", unit="file", delay=5)])
    if is_cacheable:
        with suppress(OSError):
            write_bytes(cache_file, json.dumps(result).encode())
    return result


def compute_path_digest(path: Path) -> str:
    """Hash a file's content, or the relative paths and contents of a directory's visible files."""
    if not path.is_dir():
        return compute_content_digest([path])
    files = (file for file in path.rglob("[!.]*") if file.is_file())
    names = sorted(file.relative_to(path).as_posix() for file in files)
    return digest(names, compute_content_digest(path / name for name in names))


def _hash_file(file: Path) -> str | None:
    """Return None for an unreadable file, which training skips."""
    try:
        return sha256(file)
    except OSError:
        return None


def code_digest(objects: Iterable[object]) -> str:
    """Hash the source files of the user's own classes among `objects`.

    A class without a file, as in a notebook, could be anything, so its digest never recurs.
    """
    classes = {base for each in objects for base in type(each).__mro__}
    libraries = ("inpaint_zoo", "torch", "pytorch_lightning", "lightning_fabric", "abc", "builtins")
    own = [cls for cls in classes if cls.__module__.partition(".")[0] not in libraries]
    try:
        sources = {hashlib.sha256(Path(inspect.getfile(c)).read_bytes()).hexdigest() for c in own}
    except (OSError, TypeError):
        return secrets.token_hex()
    return digest(sorted(sources))
