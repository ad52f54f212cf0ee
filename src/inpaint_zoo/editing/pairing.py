"""Which mask belongs to which photo."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inpaint_zoo.editing.outputs import photos_in
from inpaint_zoo.errors import UserError
from inpaint_zoo.photos import find_photos

# LaMa's NAME_mask.png and NAME_mask000.png.
_MASK_NAME = re.compile(r"(.+)[_-]mask[^/]*")


class Pair(NamedTuple):
    """`name` is the result's path in the output folder."""

    photo: Path
    mask: Path
    name: str


def pair_folder(photos: Path, masks: Path, out: Path) -> tuple[list[Pair], list[str]]:
    """Return the pairs, and a message for each photo that has none. `masks` may be one file."""
    names = photos_in(photos, masks, out)
    if not masks.is_dir():
        return [Pair(photos / name, masks, name) for name in names], []
    index = MaskIndex(masks, shared=masks.samefile(photos))
    if index.shared:
        stems = set(map(_key, names))
        names = [name for name in names if _owner(name) not in stems]
    pairs, failures = [], []
    for name in names:
        try:
            pairs += index.pairs(photos / name, name)
        except UserError as error:
            failures.append(str(error))
    if not pairs:
        raise UserError(f"No photo in {photos} can be paired with a mask. {failures[0]}")
    return pairs, failures


def mask_for(photo: Path, masks: Path) -> Path:
    first, *others = MaskIndex(masks, shared=masks.samefile(photo.parent)).pairs(photo, photo.name)
    if others:
        raise UserError(f"{masks} holds several masks for {photo}. Name one of them.")
    return first.mask


class MaskIndex:
    """In a folder that is `shared` with the photos, only the `_mask` names count."""

    def __init__(self, folder: Path, shared: bool) -> None:
        self.folder, self.shared = folder, shared
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        self.by_owner: dict[str | None, list[str]] = defaultdict(list)
        for name in find_photos(folder, include_outputs=not shared):
            self.by_owner[_owner(name)].append(name)
            if not shared:
                self.by_stem[_key(name)].append(name)
                self.by_stem[_key(name, with_extension=True)].append(name)

    def pairs(self, photo: Path, name: str) -> list[Pair]:
        """A photo with several of LaMa's masks gives a result for each, under the mask's name."""
        whole = self.by_stem[_key(name, with_extension=True)]  # a.jpg, or a.jpg.png
        alike = [name] if name in whole else whole or self.by_stem[_key(name)]
        if len(alike) > 1:
            raise UserError(
                f"{photo} has two masks in {self.folder}: {', '.join(alike)}. Keep one."
            )
        found = alike or self.by_owner[_key(name)]
        if not found:
            stem = PurePosixPath(name).with_suffix("")
            wanted = f"{stem}_mask.png" if self.shared else f"{stem}.png or {stem}_mask.png"
            raise UserError(f"{photo} has no mask. Put {wanted} in {self.folder}.")
        if len(found) == 1:
            return [Pair(photo, self.folder / found[0], name)]
        renamed = (str(PurePosixPath(mask).with_suffix(photo.suffix)) for mask in found)
        return [Pair(photo, self.folder / m, n) for m, n in zip(found, renamed, strict=True)]


def _key(name: str, with_extension: bool = False) -> str:
    """macOS stores accents apart from their letters."""
    stem = name if with_extension else name.rpartition(".")[0]
    return unicodedata.normalize("NFC", stem).casefold()


def _owner(name: str) -> str | None:
    match = _MASK_NAME.fullmatch(_key(name))
    return match[1] if match else None
