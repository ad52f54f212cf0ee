"""The results that an unfinished directory run has written, so that it can continue."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from inpaint_zoo.files import translate_write_errors

JOURNAL_NAME = ".inpaint-zoo-journal"
_STARTED, _WRITTEN = "started", "written"


def get_file_stats(path: Path) -> list[int] | None:
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return None


class Journal:
    """An append-only file of `[name, key, state, file stats]` lines. A name's last line counts.

    A key identifies the inputs and the settings that a result was computed from.
    """

    def __init__(self, directory: Path) -> None:
        self.directory, self.file = directory, directory / JOURNAL_NAME
        self._entries: dict[str, tuple[str, str, list[int] | None]] = {}
        with suppress(OSError):
            for line in self.file.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A killed process leaves half a line.
                    name, key, state, stats = json.loads(line)
                    self._entries[name] = (key, state, stats)

    def has_result(self, target: Path, key: str) -> bool:
        entry, stats = self._entries.get(self._get_name(target)), get_file_stats(target)
        if entry is None or entry[0] != key or stats is None:
            return False
        # Writes are atomic, so a file that changed after a killed job started is complete.
        return stats == entry[2] if entry[1] == _WRITTEN else stats != entry[2]

    @contextmanager
    def record_writes(self, targets: Sequence[Path], key: str) -> Iterator[None]:
        """Record which of the `targets` the block writes, even if it fails or is killed."""
        old_stats = {
            target: None if self.has_result(target, key) else get_file_stats(target)
            for target in targets
        }
        self._append([(target, key, _STARTED, stats) for target, stats in old_stats.items()])
        try:
            yield
        finally:
            new_stats = {target: get_file_stats(target) for target in targets}
            with suppress(OSError):  # The first entries suffice, and must not hide an error.
                self._append(
                    [
                        (target, key, _WRITTEN, None if stats == old_stats[target] else stats)
                        for target, stats in new_stats.items()
                    ]
                )

    def delete(self) -> None:
        self.file.unlink(missing_ok=True)

    def _append(self, entries: Sequence[tuple[Path, str, str, list[int] | None]]) -> None:
        lines = ("\n" + json.dumps([self._get_name(target), *rest]) for target, *rest in entries)
        with translate_write_errors(self.file):
            self.directory.mkdir(parents=True, exist_ok=True)
            with self.file.open("a", encoding="ascii") as stream:
                stream.write("".join(lines))

    def _get_name(self, target: Path) -> str:
        return os.path.relpath(target, self.directory)
