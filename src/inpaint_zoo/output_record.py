"""The record of the files that each command wrote in an output directory.

A command deletes or replaces a file only if the record lists it. The record is JSON, in the
directory's `MARKER` file.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import pydantic

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.files import (
    MARKER,
    SYSTEM_NAMES,
    check_directory_contents,
    check_output_folder,
    create_staging_directory,
    lock_output_directory,
    move_into_place,
    sha256,
    translate_write_errors,
    write_text,
)
from inpaint_zoo.migrations import OUTPUT_RECORD_FORMAT, migrate_output_record


class _Output(pydantic.BaseModel):
    """`files` maps a relative path to the SHA-256 digests it may have, or None for any content."""

    is_complete: bool = True
    files: dict[str, list[str] | None] = {}

    @pydantic.field_validator("files")
    @classmethod
    def _check_paths(cls, files: dict[str, list[str] | None]) -> dict[str, list[str] | None]:
        for path in map(PurePosixPath, files):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{path} is outside the directory")
        return files


class _Record(pydantic.BaseModel):
    """`has_legacy_files` is set if a release without records created the directory."""

    format: int = OUTPUT_RECORD_FORMAT
    has_legacy_files: bool = False
    outputs: dict[str, _Output] = {}


class OutputRecord:
    """The files that `owner`, such as `"freeze"`, wrote in `directory`.

    File names are relative POSIX paths. `register` and `replace_files` need the directory's lock,
    and one owner uses only one of the two.

    Args:
        list_legacy_files: returns the names that `owner` used up to 0.4.0, which kept no record.
            They count as recorded, but only in a directory that such a release created.
    """

    def __init__(
        self, directory: Path, owner: str, list_legacy_files: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self.directory, self.owner = directory, owner
        self._list_legacy_files = list_legacy_files

    def list_files(self) -> list[str]:
        """Return the recorded names. The files may since have been edited or deleted."""
        return list(self._read_output().files)

    def is_interrupted(self) -> bool:
        """Tell whether the files may be incomplete, or a mix of two calls of `replace_files`."""
        return not self._read_output().is_complete

    def list_foreign_files(self, names: Iterable[str], ignore_edits: bool = False) -> list[str]:
        """Return the `names` that exist and are unrecorded, or edited unless `ignore_edits`."""
        files = self._read_output().files

        def is_foreign(name: str) -> bool:
            path = self.directory / name
            if name not in files or not path.is_file():
                return os.path.lexists(path)
            digests = files[name]
            return not ignore_edits and digests is not None and sha256(path) not in digests

        return list(filter(is_foreign, names))

    def check_replaceable(self, names: Iterable[str], overwrite: bool) -> None:
        """Refuse to replace an unrecorded file, or without `overwrite` an edited one."""
        foreign_names = self.list_foreign_files(names, ignore_edits=overwrite)
        if unrecorded_names := self.list_foreign_files(foreign_names, ignore_edits=True):
            raise UserError(
                f"inpaint-zoo did not write {self._format_paths(unrecorded_names)}, and does not "
                "replace such files even with --overwrite. Move them, or choose another --out."
            )
        if foreign_names:
            raise UserError(
                f"{self._format_paths(foreign_names)} changed after inpaint-zoo wrote it. Move "
                "the edited files, choose another --out, or pass --overwrite to replace them."
            )

    def check_subdirectories(self, subdirectories: Iterable[str]) -> None:
        """Refuse unrecorded files in `subdirectories`, which would become part of the output."""
        names = (
            path.relative_to(self.directory).as_posix()
            for subdirectory in subdirectories
            for path in sorted((self.directory / subdirectory).rglob("[!.]*"))
            if not path.is_dir() and SYSTEM_NAMES.isdisjoint(path.relative_to(self.directory).parts)
        )
        if foreign_names := self.list_foreign_files(names, ignore_edits=True):
            raise UserError(
                f"`{self.owner}` did not write {self._format_paths(foreign_names)}, and would "
                "delete such files or mix them into its output. Move them, or choose another --out."
            )

    def check_directory(self, overwrite: bool) -> None:
        """Refuse a locked or used directory. An interrupted command needs no `overwrite`."""
        check_output_folder(self.directory, overwrite or self.is_interrupted())

    @contextmanager
    def lock_directory(self, overwrite: bool) -> Iterator[None]:
        """Lock the directory and check it again, since another process may have written to it."""
        with lock_output_directory(self.directory):
            check_directory_contents(self.directory, overwrite or self.is_interrupted())
            yield

    def register(self, names: Iterable[str]) -> None:
        """Record `names` with any content, before the caller writes them itself.

        This is for files that are updated repeatedly, such as a checkpoint or a database.
        """
        names, output = list(names), self._read_output()
        self.check_replaceable(names, overwrite=True)
        output.files |= dict.fromkeys(names)
        self._write_output(output)

    @contextmanager
    def replace_files(self, overwrite: bool) -> Iterator[Path]:
        """Yield a staging directory, whose files replace all the recorded ones after the block.

        A failure in the block changes no recorded file. After a failure or a kill in the renames
        that follow, `is_interrupted` is true. `overwrite` is as in `check_replaceable`.
        """
        output = self._read_output()
        if not output.files:
            self._write_output(_Output(is_complete=False))
        with create_staging_directory(self.directory, self.directory) as staging_directory:
            yield staging_directory
            digests = {
                path.relative_to(staging_directory).as_posix(): sha256(path)
                for path in sorted(staging_directory.rglob("*"))
                if path.is_file()
            }
            self.check_replaceable(digests, overwrite)
            obsolete_names = output.files.keys() - digests.keys()
            obsolete_names -= set(self.list_foreign_files(obsolete_names, ignore_edits=overwrite))
            # Write-ahead: until the last rename, a file may have its old or its new content.
            for name, digest in digests.items():
                old_digests = output.files.get(name, [])
                output.files[name] = None if old_digests is None else [*old_digests, digest]
            self._write_output(_Output(is_complete=False, files=output.files))
            for name in obsolete_names:
                self._delete_file(name)
            for name in digests:
                with translate_write_errors(self.directory / name):
                    (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
                move_into_place(staging_directory / name, self.directory / name)
        self._write_output(_Output(files={name: [digest] for name, digest in digests.items()}))

    def _delete_file(self, name: str) -> None:
        """Delete the file and its empty parents, unless a symbolic link leads out of the output."""
        path = self.directory / name
        if not path.parent.resolve().is_relative_to(self.directory.resolve()):
            return
        with translate_write_errors(path):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in PurePosixPath(name).parents[:-1]:
                (self.directory / parent).rmdir()

    def _format_paths(self, names: Iterable[str]) -> str:
        return listing([str(self.directory / name) for name in names], 5)

    def _read_output(self) -> _Output:
        record = self._read_record()
        if self.owner in record.outputs or not record.has_legacy_files:
            return record.outputs.get(self.owner, _Output())
        names = (name for name in self._list_legacy_files() if (self.directory / name).is_file())
        return _Output(files=dict.fromkeys(names))

    def _write_output(self, output: _Output) -> None:
        record = self._read_record()
        if record.outputs.get(self.owner) != output:
            record.outputs[self.owner] = output
            # Unlike pydantic's, this encoder escapes the surrogates of a non-UTF-8 file name.
            write_text(self.directory / MARKER, json.dumps(record.model_dump()) + "\n")

    def _read_record(self) -> _Record:
        file = self.directory / MARKER
        if not file.is_file():
            return _Record()
        try:
            content = file.read_bytes()
            stored = json.loads(content) if content else None
            return _Record.model_validate(migrate_output_record(stored, file))
        except UserError:
            raise
        except (ValueError, TypeError) as error:
            raise UserError(
                f"{file}, the record of the files that inpaint-zoo wrote, is damaged. Copy the "
                "directory again, or choose another --out."
            ) from error
