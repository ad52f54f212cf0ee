"""What the user should know about the data, for the log and the report."""

import logging
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from inpaint_zoo.files import write_text
from inpaint_zoo.output_record import OutputRecord

log = logging.getLogger(__name__)

NOTES = "notes.txt"
MOST_LOGGED = 50


def choose_notes_name(directory: Path) -> str:
    """Return `NOTES`, or `notes-2.txt` and so on if the user wrote or edited that file."""
    record = _open_notes_record(directory)
    names = (NOTES if number == 1 else f"notes-{number}.txt" for number in count(1))
    return next(name for name in names if not record.list_foreign_files([name]))


def _open_notes_record(directory: Path) -> OutputRecord:
    return OutputRecord(directory, "notes")


class Remarks:
    """Keeps each remark once, and logs it the first time."""

    def __init__(self) -> None:
        self._seen: dict[str, None] = {}

    def add(self, remark: str) -> None:
        if not remark or remark in self._seen:
            return
        self._seen[remark] = None
        if len(self._seen) <= MOST_LOGGED:
            log.warning(remark)
        elif len(self._seen) == MOST_LOGGED + 1:
            log.warning("More files have faults. The output folder's %s will name them all.", NOTES)

    def recall(self, directory: Path) -> None:
        """Keep the remarks of the run that is being resumed, but no text that the user wrote."""
        record = _open_notes_record(directory)
        for name in record.list_files():
            if (directory / name).exists() and not record.list_foreign_files([name]):
                lines = (directory / name).read_text(encoding="utf-8").splitlines()
                self._seen |= dict.fromkeys(lines)

    def write(self, directory: Path, format_remark: Callable[[str], str] = str) -> None:
        """Replace the notes file, or delete it if there are no remarks. Needs the lock."""
        record = _open_notes_record(directory)
        if self._seen or record.list_files():
            with record.replace_files(overwrite=False) as staging_directory:
                if text := "".join(f"{format_remark(remark)}\n" for remark in self):
                    write_text(staging_directory / choose_notes_name(directory), text)

    def __iter__(self) -> Iterator[str]:
        return iter(self._seen)
