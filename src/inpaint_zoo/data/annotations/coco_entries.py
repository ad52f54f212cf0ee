"""The entries of a COCO file, validated in one pass and kept as their JSON text."""

import hashlib
import json
import os
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from inpaint_zoo.data.annotations.json_stream import Element, read_elements
from inpaint_zoo.data.annotations.shapes import has_outline, parse_shape
from inpaint_zoo.data.packed import PackedStringsBuilder
from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.finding import MAX_EXAMPLES

# More invalid annotations than this indicate a faulty export, and stop the command. Fewer occur in
# large public sets, and cost only their own images.
MAX_INVALID_FRACTION = 0.001

_open_files: WeakValueDictionary[tuple[object, ...], "CocoEntries"] = WeakValueDictionary()


@dataclass
class EntryCount:
    """A count of entries, with the descriptions of the first few."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, description: str) -> None:
        self.count += 1
        if len(self.examples) < MAX_EXAMPLES:
            self.examples.append(description)

    def __str__(self) -> str:
        omitted_count = self.count - len(self.examples)
        return "; ".join(self.examples) + f"; and {omitted_count:,} more" * bool(omitted_count)


def open_entries(file: Path) -> "CocoEntries":
    """Return one object for all the splits that share `file`."""
    status = file.stat()
    key = (os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if (entries := _open_files.get(key)) is None:
        entries = _open_files[key] = CocoEntries(file)
    return entries


class CocoEntries:
    """No Python object is kept for an entry: ids are 64-bit hashes in arrays.

    Attributes:
        images: the JSON text of each entry of `images`.
        is_thing: by normalised category id, for a panoptic file.
    """

    def __init__(self, file: Path) -> None:
        self.file, self.is_panoptic = file, False
        self.is_thing: dict[str, Any] = {}
        self._invalid, self._boxes = EntryCount(), EntryCount()
        texts = {"images": PackedStringsBuilder(), "annotations": PackedStringsBuilder()}
        id_hashes = {key: array("q") for key in texts}
        keys: set[str] = set()
        for element in read_elements(file, keys):
            if element.key in texts:
                image_id = self._validate_entry(element, len(id_hashes[element.key]))
                id_hashes[element.key].append(_hash_id(image_id))
                texts[element.key].append(element.text)
            elif element.key == "categories" and isinstance(element.value, dict):
                self.is_thing[normalize_id(element.value.get("id"))] = element.value.get("isthing")
        if missing_keys := sorted(texts.keys() - keys):
            raise ValueError(f"it has no list '{missing_keys[0]}'")
        self.images, self._annotations = (builder.build() for builder in texts.values())
        self._image_ids, image_ids = (np.frombuffer(ids, np.int64) for ids in id_hashes.values())
        self._check_unique_image_ids()
        self.warnings = self._check_annotations(image_ids)
        self._order = np.argsort(image_ids, kind="stable")
        self._sorted_image_ids = image_ids[self._order]

    def has_same_id(self, first_index: int, second_index: int) -> bool:
        return self._image_ids[first_index] == self._image_ids[second_index]

    def read_annotations(self, image_index: int) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the description and the content of each annotation of an image, in file order."""
        image_id = self._image_ids[image_index]
        start = self._sorted_image_ids.searchsorted(image_id, "left")
        stop = self._sorted_image_ids.searchsorted(image_id, "right")
        return map(self._read_annotation, self._order[start:stop].tolist())

    def _read_annotation(self, index: int) -> tuple[str, dict[str, Any]]:
        entry = json.loads(self._annotations[index])
        return _describe_entry("annotations", index, entry), entry

    def _validate_entry(self, element: Element, index: int) -> Any:
        """Return the id of the image that the entry belongs to."""
        key, entry = element.key, element.value
        try:
            if not isinstance(entry, dict):
                raise ValueError("it is not an object")
            if key == "images":
                if not isinstance(entry["file_name"], str):
                    raise ValueError("its file_name is not a string")
                return entry["id"]
            image_id = entry["image_id"]
        except (KeyError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{_describe_entry(key, index, entry)}: {cause}") from error
        self.is_panoptic |= index == 0 and "segments_info" in entry
        if not self.is_panoptic:
            try:
                parse_shape(entry)
            except ValueError as error:
                self._invalid.add(f"{_describe_entry(key, index, entry)}: {error}")
            else:
                if not has_outline(entry):
                    self._boxes.add(_describe_entry(key, index, entry))
        return image_id

    def _check_unique_image_ids(self) -> None:
        order = np.argsort(self._image_ids, kind="stable")
        for position in np.flatnonzero(np.diff(self._image_ids[order]) == 0):
            first, second = (json.loads(self.images[i]) for i in order[position : position + 2])
            if first["file_name"] != second["file_name"]:
                raise ValueError(
                    f"the images {first['file_name']} and {second['file_name']} have the same id, "
                    f"{second['id']!r}"
                )

    def _check_annotations(self, image_ids: np.ndarray) -> list[str]:
        """Raise if the annotations are unusable as a whole, and return warnings otherwise."""
        total_count, name, warnings = len(image_ids), self.file.name, []
        if self._invalid.count > MAX_INVALID_FRACTION * total_count:
            raise UserError(
                f"Cannot read {self._invalid.count:,} of the {total_count:,} shapes in "
                f"{self.file}: {self._invalid}. Fix or remove those entries."
            )
        if total_count and self._boxes.count == total_count:
            raise UserError(f"{self.file} holds no outlines. Export it with its segmentations.")
        if self._invalid.count:
            warnings.append(
                f"Cannot read {self._invalid.count:,} of the {total_count:,} shapes in {name}, so "
                f"their images are left out: {self._invalid}."
            )
        if self._boxes.count:
            warnings.append(
                f"In {name}, {self._boxes.count:,} of the {total_count:,} annotations have no "
                f"segmentation, so the bbox is the instance: {self._boxes}."
            )
        known_ids = np.sort(self._image_ids)
        is_orphan = known_ids.searchsorted(image_ids) == known_ids.searchsorted(image_ids, "right")
        if orphan_count := np.count_nonzero(is_orphan):
            example = self._read_annotation(int(is_orphan.argmax()))[0]
            if orphan_count == total_count:
                raise ValueError(f"no annotation has the id of an image, starting with {example}")
            warnings.append(
                f"Skipped {orphan_count:,} of the {total_count:,} annotations in {name} (no image "
                f"has that id), starting with {example}."
            )
        return warnings


def normalize_id(value: Any) -> str:
    """Return one key for 1, 1.0, "1" and "001"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    integer, _, fraction = text.partition(".")
    return integer.lstrip("0") or "0" if integer.isdigit() and not fraction.strip("0") else text


def _hash_id(value: Any) -> int:
    """Unlike `hash`, this does not collide for small integers or vary between processes."""
    key = normalize_id(value).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True)


def _describe_entry(key: str, index: int, entry: Any) -> str:
    fields = entry if isinstance(entry, dict) else {}
    ids = ", ".join(f"{name} {fields[name]!r:.40}" for name in ("id", "image_id") if name in fields)
    return f"{key}[{index}]" + f" ({ids})" * bool(ids)
