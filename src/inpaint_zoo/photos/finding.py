"""Discovery: which files below a directory are data, and why the other images are not."""

import json
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice
from pathlib import Path

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.files import MARKER, translate_write_errors
from inpaint_zoo.photos import exclusions
from inpaint_zoo.photos.encoding import FORMATS
from inpaint_zoo.photos.exclusions import SkipReason
from inpaint_zoo.photos.mask_levels import is_label_map
from inpaint_zoo.photos.reading import read_photo

log = logging.getLogger(__name__)

EXTENSIONS = tuple(FORMATS)
TAR_EXTENSIONS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# Lists the results in a directory that also has the user's images: `[name, size]` on each line.
RESULT_LIST = ".inpaint-zoo-results"
# A snapshot directory can be many times the size of the data, so its count is a lower bound.
MAX_COUNTED_DIRECTORIES = 2000
MAX_EXAMPLES = 3
# How many files of a group are decoded, to tell label maps from photos.
LABEL_SAMPLE_SIZE = 3


@dataclass
class SkippedImages:
    count: int = 0
    is_lower_bound: bool = False
    paths: list[str] = field(default_factory=list)


@dataclass
class ImageListing:
    """The contents of `root`. All paths are relative POSIX paths, and `names` is sorted.

    Attributes:
        names: the images that are data.
        archives: the tar files, which may be shards.
        directory_errors: each directory that cannot be listed, with the cause.
    """

    root: Path
    names: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    skipped: dict[SkipReason, SkippedImages] = field(
        default_factory=lambda: defaultdict(SkippedImages)
    )
    directory_errors: list[str] = field(default_factory=list)

    @property
    def skipped_count(self) -> int:
        return sum(images.count for images in self.skipped.values())

    @property
    def warnings(self) -> list[str]:
        """One line for each reason. They contain no absolute path, since reports include them."""
        root_name = os.path.basename(os.path.abspath(self.root))
        warnings = [
            f"Skipped {'at least ' * images.is_lower_bound}{format_count(images.count, 'image')} "
            f"in {root_name} ({reason.value}): {listing(images.paths, MAX_EXAMPLES)}."
            for reason, images in self.skipped.items()
        ]
        if errors := self.directory_errors:
            warnings.append(
                f"Skipped {len(errors):,} {'directory' if len(errors) == 1 else 'directories'} in "
                f"{root_name} that cannot be listed: {listing(errors, MAX_EXAMPLES)}."
            )
        return warnings

    def require_images(self) -> list[str]:
        if not self.names:
            message = f"The folder {self.root} holds no photos. Add some: {' '.join(EXTENSIONS)}."
            raise UserError(" ".join([message, *self.warnings]))
        return self.names

    def add_skipped(self, reason: SkipReason, path: str, count: int = 1) -> None:
        self.skipped[reason].count += count
        self.skipped[reason].paths.append(path)


def list_images(
    root: Path, include_outputs: bool = False, excluded_directories: Collection[Path] = ()
) -> ImageListing:
    """Classify the files in and below `root`, by name. Only a few files are opened.

    `root` itself is never skipped, so any skipped directory can be used by naming it.

    Args:
        include_outputs: keep what inpaint-zoo wrote, as in a directory of results or masks.
        excluded_directories: neither listed nor counted, since the caller has another use for them.
    """
    result = ImageListing(root)
    visited_paths: set[str] = set()
    result_names: list[str] = []

    def record_error(error: OSError) -> None:
        name = Path(error.filename).relative_to(root).as_posix()
        if name != ".":
            result.directory_errors.append(f"{name}/ ({error.strerror})")
        elif isinstance(error, PermissionError):
            raise UserError(f"Cannot list the directory {root}: {error.strerror}.") from error

    for parent, directories, files in os.walk(root, onerror=record_error, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited_paths:
            directories.clear()
            continue
        visited_paths.add(real_path)
        directory = _Directory(Path(parent), sorted(directories), sorted(files))
        prefix = "".join(f"{part}/" for part in directory.path.relative_to(root).parts)
        directories.clear()
        for name in directory.subdirectories:
            if directory.path / name in excluded_directories:
                continue
            if reason := directory.classify_subdirectory(name, include_outputs):
                _count_skipped_directory(result, reason, prefix + name)
            else:
                directories.append(name)
        for name in directory.files:
            if not name.lower().endswith(EXTENSIONS):
                if name.startswith("."):
                    continue
                if name.lower().endswith(TAR_EXTENSIONS):
                    result.archives.append(prefix + name)
                elif _is_unsupported_image(directory.path, name):
                    result.add_skipped(SkipReason.FORMAT, prefix + name)
            elif reason := directory.classify_image(name):
                result.add_skipped(reason, prefix + name)
            elif not include_outputs and directory.is_result(name):
                result_names.append(prefix + name)
            else:
                result.names.append(prefix + name)
    if result.names:
        for name in result_names:
            result.add_skipped(SkipReason.OUTPUT, name)
    else:  # The caller has named a directory of results.
        result.names = result_names
    result.names.sort()
    result.archives.sort()
    return result


def find_photos(folder: Path, include_outputs: bool = False) -> list[str]:
    """Return the `names` of `list_images`, and log its warnings."""
    images = list_images(folder, include_outputs)
    for warning in images.warnings:
        log.warning(warning)
    return images.names


def record_result(file: Path) -> None:
    """Exclude `file`, a result among the user's images, from data for as long as its size holds."""
    result_list = file.with_name(RESULT_LIST)
    with translate_write_errors(result_list), result_list.open("a", encoding="ascii") as stream:
        # The leading newline ends a line that a killed process left incomplete.
        stream.write("\n" + json.dumps([file.name, file.stat().st_size]))


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case and Unicode form, as some file systems do."""
    return unicodedata.normalize("NFC", name).casefold()


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _Directory:
    """The entries of one directory, which are classified with regard to one another."""

    def __init__(self, path: Path, subdirectories: list[str], files: list[str]) -> None:
        self.path, self.subdirectories, self.files = path, subdirectories, files
        self._has_labelme_files = all(name in files for name in exclusions.LABELME_FILES)
        self._result_sizes = _read_result_sizes(path) if RESULT_LIST in files else {}

    @cached_property
    def _stems(self) -> set[str]:
        return _get_stems(self.files)

    @cached_property
    def _label_files(self) -> set[str]:
        """Such as `a_label.png` beside `a.jpg`. The files that share a suffix are one group."""
        groups: dict[str, list[str]] = defaultdict(list)
        for name in filter(_is_image_name, self.files):
            match = exclusions.LABEL_STEM.fullmatch(name.rpartition(".")[0])
            if match and _get_stem(match[1]) in self._stems:
                groups[match[2].lower()].append(name)
        return {
            name
            for names in groups.values()
            if _are_label_maps(self.path / name for name in names)
            for name in names
        }

    def classify_image(self, name: str) -> SkipReason | None:
        if name.startswith("."):
            return SkipReason.SYSTEM
        if self._has_labelme_files and name in exclusions.LABELME_FILES:
            return SkipReason.ANNOTATION
        if name in self._label_files:
            return SkipReason.ANNOTATION
        for pattern in (exclusions.DERIVED_STEM, exclusions.DERIVED_PREFIX):
            match = pattern.fullmatch(name.rpartition(".")[0])
            if match and _get_stem(match[1]) in self._stems:
                return SkipReason.DERIVED
        return None

    def is_result(self, name: str) -> bool:
        with suppress(OSError):
            if name in self._result_sizes:
                return (self.path / name).stat().st_size == self._result_sizes[name]
        return False

    def classify_subdirectory(self, name: str, include_outputs: bool) -> SkipReason | None:
        path = self.path / name
        if exclusions.SYSTEM_NAME.fullmatch(name):
            return SkipReason.SYSTEM
        if not include_outputs and os.path.exists(path / MARKER):
            return SkipReason.OUTPUT
        if exclusions.ANNOTATION_DIRECTORY.fullmatch(name):
            return SkipReason.ANNOTATION
        if name.startswith("panoptic_") and any(
            os.path.exists(base / f"{name}.json") for base in (self.path, self.path / "annotations")
        ):
            return SkipReason.ANNOTATION
        if exclusions.LABEL_DIRECTORY.fullmatch(name) and (
            any(map(exclusions.IMAGE_DIRECTORY.fullmatch, self.subdirectories))
            or _is_named_after(path, self._stems)
        ):
            return SkipReason.ANNOTATION
        if exclusions.DERIVED_DIRECTORY.fullmatch(name):
            sources = (
                _list_stems(sibling)
                for sibling in self._list_source_directories()
                if not exclusions.DERIVED_DIRECTORY.fullmatch(sibling.name)
            )
            if _is_named_after(path, self._stems.union(*sources)):
                return SkipReason.DERIVED
        if (
            exclusions.LABEL_NAME.fullmatch(name)
            and _are_label_maps(_walk_images(path))
            and _is_named_after(path, self._photo_stems)
        ):
            return SkipReason.ANNOTATION
        return None

    @cached_property
    def _photo_stems(self) -> set[str]:
        """The stems in and below this directory, without those of label maps."""
        stems = set() if _are_label_maps(_join_images(self.path, self.files)) else set(self._stems)
        for directory in self._list_source_directories():
            if not _are_label_maps(_walk_images(directory)):
                stems |= _list_stems(directory)
        return stems

    def _list_source_directories(self) -> list[Path]:
        return [
            self.path / name
            for name in self.subdirectories
            if not exclusions.SYSTEM_NAME.fullmatch(name)
            and not os.path.exists(self.path / name / MARKER)
        ]


def _is_image_name(name: str) -> bool:
    return name.lower().endswith(EXTENSIONS) and not name.startswith(".")


def _join_images(directory: Path, names: Iterable[str]) -> Iterator[Path]:
    return (directory / name for name in names if _is_image_name(name))


def _walk_images(directory: Path) -> Iterator[Path]:
    """The order is sorted, so that a sample does not depend on the file system."""
    for parent, directories, files in os.walk(directory):
        directories[:] = sorted(filterfalse(exclusions.SYSTEM_NAME.fullmatch, directories))
        yield from _join_images(Path(parent), sorted(files))


def _are_label_maps(files: Iterable[Path]) -> bool:
    """Tell whether most readable files among the first `LABEL_SAMPLE_SIZE` are label maps."""
    results = []
    for file in filter(os.path.isfile, islice(files, LABEL_SAMPLE_SIZE)):
        with suppress(UserError):
            results.append(is_label_map(read_photo(file)))
    return 2 * sum(results) > len(results)


def _get_stem(name: str) -> str:
    """Return the normalised name without image extensions: `a` for `A.jpg.png`."""
    stem = normalize_name(name)
    while stem.endswith(EXTENSIONS):
        stem = stem.rpartition(".")[0]
    return stem


def _get_stems(files: list[str]) -> set[str]:
    return {_get_stem(name) for name in files if name.lower().endswith(EXTENSIONS)}


def _list_stems(directory: Path) -> set[str]:
    return {stem for _, _, files in os.walk(directory) for stem in _get_stems(files)}


def _is_named_after(directory: Path, source_stems: set[str]) -> bool:
    """Tell whether most images below `directory` have a source's stem, apart from affixes."""
    stems = _list_stems(directory) if source_stems else set()
    match_count = sum(
        stem in source_stems
        or any(stem[: match.start()] in source_stems for match in re.finditer("[_.@-]", stem))
        or re.sub(r"^[a-z]+[_-]", "", stem) in source_stems
        for stem in stems
    )
    return 2 * match_count > len(stems)


def _count_skipped_directory(result: ImageListing, reason: SkipReason, name: str) -> None:
    walk = os.walk(result.root / name)
    count = sum(
        file.lower().endswith(EXTENSIONS)
        for _, _, files in islice(walk, MAX_COUNTED_DIRECTORIES)
        for file in files
    )
    if count:
        result.add_skipped(reason, f"{name}/", count)
        result.skipped[reason].is_lower_bound |= next(walk, None) is not None


def _is_unsupported_image(directory: Path, name: str) -> bool:
    extension = os.path.splitext(name)[1][1:]
    if exclusions.UNSUPPORTED_EXTENSION.fullmatch(extension):
        return True
    # Opening a FIFO would block.
    if not exclusions.SIDECAR_EXTENSION.fullmatch(extension) and os.path.isfile(directory / name):
        with suppress(OSError), (directory / name).open("rb") as stream:
            return bool(exclusions.IMAGE_HEADER.match(stream.read(12)))
    return False


def _read_result_sizes(directory: Path) -> dict[str, int]:
    sizes = {}
    with suppress(OSError):
        for line in (directory / RESULT_LIST).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                name, size = json.loads(line)
                sizes[name] = size
    return sizes
