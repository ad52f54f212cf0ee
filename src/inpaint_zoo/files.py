"""Where the zoo writes, and how it keeps from destroying what is there."""

import errno
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock, Timeout

from inpaint_zoo.errors import UserError, listing

PathLike = str | os.PathLike[str]

# Marks a directory as output, so that its images are never read as data. It holds the record of
# written files (see `output_record`). Releases up to 0.4.0 left it empty.
MARKER = ".inpaint-zoo-output"
LOCK = ".inpaint-zoo-lock"
STAGING_PREFIX = ".inpaint-zoo-partial-"
# What operating systems and file servers add to a directory that the user has only looked at.
SYSTEM_NAMES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "@eaDir", "lost+found"})

_MAX_CONCURRENT_WRITERS = 1024
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The temporary files and directories of releases up to 0.4.0.
_LEGACY_PARTIAL_NAME = re.compile(r"\.partial-\w{8}|\..+\.\d+\.partial")


class WriteError(OSError):
    """A failed write. `filename` is the destination, not the temporary file."""

    def __str__(self) -> str:
        action = "Free disk space" if self.errno in _DISK_FULL_ERRNOS else "Fix the cause"
        return (
            f"Cannot write {self.filename}: {self.strerror}. "
            f"{action}, then run the same command again."
        )


def cache_folder() -> Path:
    return Path(os.environ.get("INPAINT_ZOO_CACHE") or platformdirs.user_cache_dir("inpaint-zoo"))


@contextmanager
def translate_write_errors(destination: Path) -> Iterator[None]:
    """Raise any `OSError` of the block, which only writes `destination`, as a `WriteError`."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(destination)) from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds.

    The temporary path has the name of `path`, in a staging directory beside it. That directory
    also contains any temporary files that the writing library creates.
    """
    with create_staging_directory(path, path.parent) as staging_directory:
        yield staging_directory / path.name
        move_into_place(staging_directory / path.name, path)


@contextmanager
def create_staging_directory(destination: Path, parent: Path) -> Iterator[Path]:
    """Yield an empty, hidden directory in `parent` for the temporary files of `destination`.

    Its name is a function of `destination`, so the next write removes what a killed process left.
    A full disk, or an error on a file in the directory, is raised as a `WriteError`.
    """
    with translate_write_errors(destination):
        root, lock = _acquire_staging_root(parent, destination.name)
    staging_directory = root / "files"
    try:
        with translate_write_errors(destination):
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir()
        yield staging_directory
    except OSError as error:
        filename = str(error.filename or "")
        if root.name in filename:
            # Name the file's destination, since the staging directory is about to be removed.
            relative_path = Path(filename.rpartition(root.name)[2]).parts[2:]
            path = parent.joinpath(*relative_path) if relative_path else destination
        elif error.errno in _DISK_FULL_ERRNOS and not filename:
            path = destination
        else:
            raise
        raise WriteError(error.errno, error.strerror, str(path)) from error
    finally:
        _remove_staging_root(root, lock)


def move_into_place(source: Path, destination: Path) -> None:
    """Rename a staged file. It gets the mode and group of the file it replaces, or the umask's."""
    with translate_write_errors(destination):
        source_status = source.stat()
        if destination.is_file():
            status = destination.stat()
        else:
            # Some libraries write with mode 0600. A probe observes the umask and any default ACL,
            # whereas `os.umask` cannot be read without changing it for other threads.
            probe = source.with_name(f"{STAGING_PREFIX}mode")
            probe.touch()
            status = probe.stat()
            probe.unlink()
        if status.st_gid != source_status.st_gid:
            with suppress(PermissionError):  # The user is not a member of that group.
                os.chown(source, -1, status.st_gid)
        if status.st_mode != source_status.st_mode:
            source.chmod(stat.S_IMODE(status.st_mode))
        source.replace(destination)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as partial, translate_write_errors(path):
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_bytes(path: Path, content: bytes) -> None:
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as partial, translate_write_errors(path):
        partial.write_bytes(content)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that is locked, or whose content could be lost. Nothing is created."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UserError(f"The output {folder} is a file. Name a folder with --out.")
    check_unlocked(folder)
    check_directory_contents(folder, overwrite)


def check_directory_contents(directory: Path, overwrite: bool) -> None:
    """Refuse a non-empty `directory`, unless it has the `MARKER` and `overwrite` is set."""
    if all(_is_bookkeeping_file(entry.name) for entry in directory.iterdir()):
        return
    if not (directory / MARKER).exists():
        raise UserError(
            f"The output folder {directory} already exists and holds files that inpaint-zoo did "
            "not write, which even --overwrite leaves alone. Choose another --out."
        )
    if not overwrite:
        raise UserError(
            f"The output folder {directory} already exists. "
            "Choose another --out, or pass --overwrite to replace its results."
        )


def create_output_folder(folder: Path) -> None:
    """Create `folder`, with a `MARKER` that records no files yet."""
    if not (folder / MARKER).exists():
        write_bytes(folder / MARKER, b"{}\n")


def check_unlocked(directory: Path) -> None:
    """Refuse a directory whose lock is held. Nothing is created."""
    if (directory / LOCK).exists():
        _acquire_directory_lock(directory).release()


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Create and mark `directory`, lock it, and remove the partial files of killed processes.

    The operating system releases the lock when its holder dies. The lock is not reentrant.
    """
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    lock = _acquire_directory_lock(directory)
    try:
        remove_stale_partial_files(directory)
        create_output_folder(directory)
        yield
    finally:
        lock.release()


def remove_stale_partial_files(directory: Path) -> None:
    """Remove the staging directories in `directory` that no live process has locked."""
    # Only releases up to 0.4.0 left the marker empty. Elsewhere their names are the user's.
    is_legacy = (directory / MARKER).is_file() and not (directory / MARKER).stat().st_size
    for path in list(directory.glob(".*")):
        if path.name.startswith(STAGING_PREFIX):
            if lock := _try_lock(path):
                _remove_staging_root(path, lock)
        elif is_legacy and _LEGACY_PARTIAL_NAME.fullmatch(path.name):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def require_free(targets: Sequence[Path], overwrite: bool, protected: Iterable[Path] = ()) -> None:
    """Refuse to replace a file without `overwrite`, and a `protected` one even with it."""
    first: dict[str, Path] = {}
    for target in targets:
        if first.setdefault(str(target), target) is not target:
            raise UserError(f"Two results would both be written to {target}. Rename one photo.")
    taken = [target for target in targets if target.exists()]
    if clashes := {target.resolve() for target in taken} & {file.resolve() for file in protected}:
        raise UserError(f"The result would replace the mask {min(clashes)}. Choose another --out.")
    if taken and not overwrite:
        raise UserError(
            f"{listing([str(file) for file in taken], 3)} already exist{'s' * (len(taken) == 1)}. "
            "Choose another --out, or pass --overwrite."
        )


def _is_bookkeeping_file(name: str) -> bool:
    return (
        name in (MARKER, LOCK)
        or name.startswith(STAGING_PREFIX)
        or bool(_LEGACY_PARTIAL_NAME.fullmatch(name))
        or name in SYSTEM_NAMES
    )


def _acquire_directory_lock(directory: Path) -> BaseFileLock:
    lock = FileLock(directory / LOCK, timeout=0)
    with translate_write_errors(directory), suppress(Timeout):
        lock.acquire()
    if not lock.is_locked:
        raise UserError(
            f"Another process is writing to {directory}. Wait for it, stop it, or choose another "
            "--out."
        )
    return lock


def _acquire_staging_root(parent: Path, name: str) -> tuple[Path, BaseFileLock]:
    """Lock the first free staging directory of `name`. Concurrent writers each get their own."""
    name_digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    for index in range(_MAX_CONCURRENT_WRITERS):
        root = parent / f"{STAGING_PREFIX}{name_digest}-{index}"
        # Mode 0700 hides the new content of a private file until it has that file's mode.
        with suppress(FileExistsError):
            root.mkdir(mode=0o700)
        try:
            if lock := _try_lock(root):
                return root, lock
        except BaseException:
            with suppress(OSError):
                root.rmdir()
            raise
    raise OSError(errno.EBUSY, f"none of {_MAX_CONCURRENT_WRITERS} staging directories is free")


def _try_lock(staging_root: Path) -> BaseFileLock | None:
    """Return None if a live process or another user has `staging_root`, or has just removed it."""
    lock = FileLock(staging_root / LOCK, timeout=0)
    try:
        lock.acquire()
    except (Timeout, PermissionError, FileNotFoundError, FileExistsError):
        return None
    return lock


def _remove_staging_root(root: Path, lock: BaseFileLock) -> None:
    """The lock file is removed after the contents, so that no other writer can enter before."""
    shutil.rmtree(root / "files", ignore_errors=True)
    with suppress(OSError):
        (root / LOCK).unlink()
    lock.release()
    with suppress(OSError):
        root.rmdir()
