"""COCO's panoptic and instance annotations."""

import json
import os
from bisect import bisect_left
from pathlib import Path

import numpy as np
from PIL import Image

from inpaint_zoo.data.annotations.base import (
    Alignment,
    Annotations,
    BadAnnotation,
    MissingAnnotation,
    Size,
    parsing,
    stack,
)
from inpaint_zoo.data.annotations.coco_entries import (
    CocoEntries,
    EntryCount,
    normalize_id,
    open_entries,
)
from inpaint_zoo.data.annotations.path_matching import PathMatcher
from inpaint_zoo.data.annotations.shapes import parse_integer, parse_shape, rasterize_shape
from inpaint_zoo.data.packed import PackedStrings
from inpaint_zoo.photos.finding import list_images

NO_ENTRY = -1


def open_coco(file: Path, image_directory: Path) -> Annotations:
    with parsing(file, "COCO annotations"):
        entries = open_entries(file)
        return (CocoPanoptic if entries.is_panoptic else CocoInstances)(entries, image_directory)


class CocoFile(Annotations):
    """One JSON file for the images below a directory. An entry belongs to at most one of them."""

    def __init__(self, entries: CocoEntries, image_directory: Path) -> None:
        self.location, self.entries, self.warnings = entries.file, entries, entries.warnings
        self.image_directory = Path(os.path.abspath(image_directory))
        names = list_images(image_directory).names
        self._names = PackedStrings(names)
        # For each image: its best entry, and another that matches it equally well.
        self._entry_indices = np.full((len(names), 2), NO_ENTRY)
        matcher, best_scores = PathMatcher(image_directory, names), np.zeros(len(names), int)
        ambiguous_entries = EntryCount()
        for entry_index, text in enumerate(entries.images):
            file_name = json.loads(text)["file_name"]
            if (match := matcher.match(file_name)) is None:
                continue
            index, *other_indices = match.file_indices[:2]
            entry_indices = self._entry_indices[index]
            if other_indices:
                ambiguous_entries.add(f"{file_name} ({names[index]} or {names[other_indices[0]]})")
            elif match.score > best_scores[index]:
                best_scores[index], entry_indices[:] = match.score, (entry_index, NO_ENTRY)
            elif match.score == best_scores[index] and not entries.has_same_id(
                entry_indices[0], entry_index
            ):
                entry_indices[1] = entry_index
        if ambiguous_entries.count:
            self.warnings = [
                *entries.warnings,
                f"Skipped {ambiguous_entries.count:,} of the {len(entries.images):,} image entries "
                f"in {entries.file.name} (the file_name fits several files): {ambiguous_entries}.",
            ]

    def find_entry(self, image: Path) -> int:
        """Return the index of the image's entry in `images`."""
        name = Path(os.path.relpath(image, self.image_directory)).as_posix()
        index = bisect_left(self._names, name)
        if self._names[index : index + 1] != [name] or self._entry_indices[index, 0] == NO_ENTRY:
            raise MissingAnnotation(f"{self.location} has no entry for {image}.")
        entry_indices = self._entry_indices[index].tolist()
        if NO_ENTRY not in entry_indices:
            first, second = (json.loads(self.entries.images[i]) for i in entry_indices)
            raise BadAnnotation(
                f"{self.location} has two entries that match {image}: {first['file_name']} (id "
                f"{first['id']!r}) and {second['file_name']} (id {second['id']!r}). Remove one."
            )
        return entry_indices[0]


class CocoPanoptic(CocoFile):
    """Each photo has a PNG whose colour is the segment id. Only "things" are instances."""

    def __init__(self, entries: CocoEntries, image_directory: Path) -> None:
        if not entries.is_thing or None in entries.is_thing.values():
            raise ValueError("it needs 'categories' that each have 'isthing'")
        super().__init__(entries, image_directory)
        file = entries.file
        self.description = f"COCO panoptic, {file.name}"
        places = (file.with_suffix(""), file.parent.parent / file.stem)
        self.labels = next((place for place in places if place.is_dir()), places[0])
        self._label_matcher: PathMatcher | None = None

    def instances(self, photo: Path, size: Size) -> np.ndarray:
        annotation = next(self.entries.read_annotations(self.find_entry(photo)), None)
        if annotation is None:
            raise MissingAnnotation(f"{self.location} has no entry for {photo}.")
        description, entry = annotation
        with parsing(self.location, f"the segments of {photo.name}, in {description}"):
            things = [
                parse_integer(part["id"], "segment id")
                for part in entry["segments_info"]
                if self._is_thing(normalize_id(part["category_id"]))
            ]
            source = self._find_label_file(entry["file_name"])
        if not source.exists():
            raise MissingAnnotation(f"The annotation {source} of {photo} does not exist.")
        with parsing(source, "a panoptic label image"), Image.open(source) as image:
            colours = np.asarray(image.convert("RGB"))
        colours = Alignment(photo, source, colours.shape[:2], size)(colours)
        ids = colours @ np.array([1, 256, 256**2], np.int32)
        return stack([ids == thing for thing in things], size)

    def _is_thing(self, category_id: str) -> bool:
        if category_id not in self.entries.is_thing:
            raise ValueError(f"its category_id {category_id} is not in 'categories'")
        return self.entries.is_thing[category_id] not in (0, "0")

    def _find_label_file(self, file_name: str) -> Path:
        if (file := self.labels / file_name).exists():
            return file
        if self._label_matcher is None:
            self._label_matcher = PathMatcher(self.labels, list_images(self.labels).names)
        match = self._label_matcher.match(file_name)
        if match is None or len(match.file_indices) > 1:
            return file
        return self.labels / self._label_matcher.names[match.file_indices[0]]


class CocoInstances(CocoFile):
    """Polygons and run-length codes. Instances may overlap, and a crowd is one instance."""

    def __init__(self, entries: CocoEntries, image_directory: Path) -> None:
        super().__init__(entries, image_directory)
        self.description = f"COCO instances, {entries.file.name}"

    def instances(self, photo: Path, size: Size) -> np.ndarray:
        index = self.find_entry(photo)
        image = json.loads(self.entries.images[index])
        with parsing(self.location, f"the size of {photo.name}, in images[{index}]"):
            height, width = (parse_integer(image[side], side) for side in ("height", "width"))
        align, masks = Alignment(photo, self.location, (height, width), size), []
        for description, entry in self.entries.read_annotations(index):
            with parsing(self.location, f"an instance of {photo.name}, in {description}"):
                masks.append(align(rasterize_shape(parse_shape(entry), height, width)))
        return stack(masks, size)
