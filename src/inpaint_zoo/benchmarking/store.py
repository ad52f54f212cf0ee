"""Scores and features that were already computed, each under a digest of all that decided it."""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import WriteError, translate_write_errors
from inpaint_zoo.fingerprints import INFERENCE_VERSION, digest

STORE = "cache.sqlite"

# What decides a value. If any of it is None, the value is not remembered.
Key = tuple[object, ...]


class Store:
    def __init__(self, folder: Path) -> None:
        self._file = folder / STORE
        with translate_write_errors(self._file):
            self._file.touch()  # SQLite would create it with mode 0644, whatever the umask.
        with self._translate_errors():
            self._database = sqlite3.connect(self._file)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, row BLOB)"
            )

    def rows(
        self, keys: Sequence[Key], version: object, compute: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return a float32 row for each key. Unless all are known, `compute` gives them all.

        `version` identifies the code behind `compute`: a metric's cache key, or the release.
        """
        digests = [
            None if any(part is None for part in key) else digest(INFERENCE_VERSION, *key, version)
            for key in keys
        ]
        found = [self._fetch_row(each) for each in digests]
        if all(found):
            return np.stack([np.frombuffer(row, np.float32) for row in found if row])
        rows = np.array(compute(), np.float32).reshape(len(keys), -1)
        fresh = [(each, row.tobytes()) for each, row in zip(digests, rows, strict=True) if each]
        with self._translate_errors():
            self._database.executemany("REPLACE INTO rows VALUES (?, ?)", fresh)
        return rows

    def commit(self) -> None:
        with self._translate_errors():
            self._database.commit()

    def close(self) -> None:
        with closing(self._database):
            self.commit()

    def _fetch_row(self, key_digest: str | None) -> bytes | None:
        query = "SELECT row FROM rows WHERE key = ?"
        with self._translate_errors():
            record = self._database.execute(query, (key_digest,)).fetchone()
        return record[0] if record else None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Distinguish a corrupt database from a failed write, which SQLite rolls back."""
        try:
            yield
        except sqlite3.OperationalError as error:
            # SQLite reports an exceeded quota or file size limit as a failed write.
            is_full = error.sqlite_errorname in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
            code = errno.ENOSPC if is_full else errno.EIO
            raise WriteError(code, str(error), str(self._file)) from error
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self._file} is damaged ({error}). Delete it.") from error
