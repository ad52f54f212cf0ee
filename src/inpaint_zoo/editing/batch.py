"""Editing a directory: one job for each image, resumable, and without losing an input."""

import itertools
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tqdm.auto import tqdm

from inpaint_zoo import __version__
from inpaint_zoo.editing.journal import Journal, get_file_stats
from inpaint_zoo.editing.outputs import find_replaced_inputs
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import (
    create_output_folder,
    remove_stale_partial_files,
    require_free,
    translate_write_errors,
)
from inpaint_zoo.photos.finding import format_count, list_images, record_result
from inpaint_zoo.randomness import derive_seed

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """The files that were written for a folder, and a message for each photo that was not done."""

    written: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        failed = f" {len(self.failures):,} could not be done." if self.failures else ""
        return f"Wrote {len(self.written):,} file{'s' * (len(self.written) != 1)}.{failed}"


@dataclass(frozen=True)
class Job:
    image: Path
    targets: list[Path]
    mask: Path | None = None


def describe_weights(weights: object) -> object:
    """Return a value that changes with the weights. That of a model in memory never repeats."""
    if not isinstance(weights, str | os.PathLike):
        return os.urandom(16)
    path = Path(weights).expanduser()
    files = sorted(path.glob("[!.]*.safetensors")) if path.is_dir() else [path]
    return os.fspath(weights), [get_file_stats(file) for file in files]


class Batch:
    """The constructor refuses outputs that cannot be written, and changes nothing.

    Args:
        settings: all that decides the results, apart from the input files. Its `repr` is hashed.
    """

    def __init__(
        self,
        input_directory: Path,
        output_directory: Path,
        jobs: Sequence[Job],
        settings: object,
        overwrite: bool,
    ) -> None:
        self.input_directory, self.output_directory = input_directory, output_directory
        self.jobs, self.journal = jobs, Journal(output_directory)
        targets = [target for job in jobs for target in job.targets]
        self._replaced_inputs = find_replaced_inputs([job.image for job in jobs], targets)
        self._keys = [self._compute_key(job, settings) for job in jobs]
        # Editing an input that is already a result would apply the edit twice.
        self._finished = {
            target
            for job, key in zip(jobs, self._keys, strict=True)
            for target in job.targets
            if (not overwrite or self._is_input(target)) and self.journal.has_result(target, key)
        }
        require_free(targets, True, (job.mask for job in jobs if job.mask))
        require_free([target for target in targets if target not in self._finished], overwrite)

    def run(
        self, process: Callable[[Job], object], failures: Sequence[str], progress: bool
    ) -> Outcome:
        """Process every unfinished job. One that fails is named, and does not stop the others."""
        outcome = Outcome(failures=list(failures))
        self._prepare_output_directory()
        for failure in failures:
            log.error(failure)
        if self._finished:
            count = format_count(len(self._finished), "result")
            log.info("Continuing an unfinished run, of which %s can be kept.", count)
        # The bar is left out where the lines of the log are all that anyone will read.
        bar = tqdm(self.jobs, unit="photo", disable=None if progress else True, leave=False)
        for job, key in zip(bar, self._keys, strict=True):
            try:
                if not self._finished.issuperset(job.targets):
                    with self.journal.record_writes(job.targets, key), self._back_up_inputs(job):
                        process(job)
                for target in itertools.filterfalse(self._is_input, job.targets):
                    record_result(target)
                outcome.written += job.targets
            except UserError as error:
                log.error(error)
                outcome.failures.append(str(error))
        if not outcome.failures:
            self.journal.delete()
        return outcome

    def _is_input(self, target: Path) -> bool:
        return target in self._replaced_inputs

    def _compute_key(self, job: Job, settings: object) -> str:
        is_in_place = bool(find_replaced_inputs([job.image], job.targets))
        sources = [file for file in (None if is_in_place else job.image, job.mask) if file]
        stats = [(str(file.resolve()), get_file_stats(file)) for file in sources]
        return f"{derive_seed(repr((__version__, settings, stats))):x}"

    def _prepare_output_directory(self) -> None:
        directory = self.output_directory
        is_inside = self.input_directory.resolve() in directory.resolve().parents
        if is_inside and not list_images(directory).names:
            create_output_folder(directory)  # Its marker keeps the results out of data sets.
        for parent in {target.parent for job in self.jobs for target in job.targets}:
            remove_stale_partial_files(parent)

    @cached_property
    def _backup_directory(self) -> Path:
        candidates = (self.output_directory / f"originals-{n}" for n in itertools.count(1))
        directory = next(path for path in candidates if not os.path.lexists(path))
        create_output_folder(directory)
        log.warning("The results replace their inputs. The originals are kept in %s.", directory)
        return directory

    @contextmanager
    def _back_up_inputs(self, job: Job) -> Iterator[None]:
        """Copy each input that `job` is about to replace. The copy goes if the input stays."""
        backups = {
            target: (
                self._backup_directory / target.relative_to(self.output_directory),
                get_file_stats(target),
            )
            for target in filter(self._is_input, job.targets)
        }
        try:
            for target, (backup, _) in backups.items():
                with translate_write_errors(backup):
                    backup.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(target, backup)
            yield
        finally:
            for target, (backup, old_stats) in backups.items():
                if get_file_stats(target) == old_stats:
                    backup.unlink(missing_ok=True)
