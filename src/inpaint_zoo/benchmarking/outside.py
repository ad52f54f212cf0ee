"""Another tool's results, as an entry."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from inpaint_zoo.benchmarking.entries import Entry, Group
from inpaint_zoo.data.cases import Case, CaseSet
from inpaint_zoo.data.evaluation import DrawnCases
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.files import PathLike, sha256
from inpaint_zoo.photos import UnreadablePhoto, read_photo, to_tensor
from inpaint_zoo.photos.finding import list_images, normalize_name

# Beyond these, the report doubts a result: a share of hidden pixels, and a mean in 8-bit levels.
SUSPICIOUSLY_EXACT, LARGE_CHANGE = 0.25, 10

# Folders under their names, or `NAME=FOLDER` strings as on the command line.
Results = Mapping[str, PathLike] | Iterable[str]


class OutsideEntry(Entry):
    """A folder of `KIND/NAME.png`, in any image format. With one kind, `KIND/` may be left out."""

    group = Group.GIVEN

    def __init__(self, name: str, folder: Path, kinds: Sequence[str]) -> None:
        if not folder.is_dir():
            raise UserError(
                f"There is no folder {folder}. Name the one with the results of {name}."
            )
        self.name, self.folder = name, folder
        self.files: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self.warnings: list[str] = []
        self.is_flat = len(kinds) == 1 and not (folder / kinds[0]).is_dir()
        for kind in kinds:
            place = folder if self.is_flat else folder / kind
            contents = list_images(place, include_outputs=True)
            self.warnings += [f"{name}: {warning}" for warning in contents.warnings]
            for file in contents.names:
                self.files[kind, normalize_name(file.rpartition(".")[0])].append(place / file)
        self.faults: list[str] = []
        self.unclaimed = set(self.files)
        self._known_values = self._total_change = self._largest_change = 0
        self._hidden_pixels = self._exact_pixels = 0

    @property
    def mean_change(self) -> float:
        return self._total_change / max(1, self._known_values)

    @property
    def history(self) -> str:  # type: ignore[override]
        change = "left the known pixels exactly as they were"
        if self._largest_change:
            change = (
                f"changed the known pixels by {self.mean_change:.3g} of 255 on average and by "
                f"{self._largest_change} at most, which compositing undid"
            )
        return f"outside results, which {change}"

    def inspect(self, case: Case, kind: str) -> None:
        """Record what is wrong with one result, or else how far it changed the known pixels."""
        self.unclaimed.discard((kind, normalize_name(case.name)))
        try:
            result = self._read(case, kind)
        except UserError as fault:
            self.faults.append(str(fault).rstrip("."))
            return
        change, hole = np.abs(result.astype(np.int16) - case.pixels), case.holes[kind]
        known = change[~hole]
        self._known_values += known.size
        self._total_change += int(known.sum())
        self._largest_change = max(self._largest_change, int(known.max(initial=0)))
        self._hidden_pixels += int(hole.sum())
        self._exact_pixels += int((change[hole].max(1) == 0).sum())

    def doubt(self) -> str:
        """Results that were made for other masks hold the true photo in much of the hole."""
        exact = self._exact_pixels / max(1, self._hidden_pixels)
        if exact < SUSPICIOUSLY_EXACT:
            return ""
        return (
            f"{self.name} has {exact:.0%} of the hidden pixels exactly right. "
            "Check that its results were made for these masks."
        )

    def extras(self) -> list[str]:
        return sorted(str(file) for key in self.unclaimed for file in self.files[key])

    def fill(self, cases: Sequence[Case], kind: str) -> Tensor:
        fills = [np.where(c.holes[kind][..., None], self._read(c, kind), c.pixels) for c in cases]
        return to_tensor(np.stack(fills))

    def identity(self, case: Case, kind: str) -> str:
        return sha256(self._file(case, kind))

    def _file(self, case: Case, kind: str) -> Path:
        files = self.files.get((kind, normalize_name(case.name)), [])
        # A test set can have names that differ only in letter case.
        files = [file for file in files if file.stem == case.name.rpartition("/")[2]] or files
        if not files:
            raise UserError(f"{'' if self.is_flat else kind + '/'}{case.name}.png is missing")
        if len(files) > 1:
            raise UserError(f"{' and '.join(map(str, files))} are results for the same photo")
        return files[0]

    def _read(self, case: Case, kind: str) -> np.ndarray:
        file = self._file(case, kind)
        result = read_photo(file)
        if result.shape != case.pixels.shape:
            found, wanted = (f"{x.shape[1]}x{x.shape[0]}" for x in (result, case.pixels))
            raise UnreadablePhoto(f"{file} is {found} px, not {wanted}")
        return result


def open_results(results: Results, test: CaseSet, remarks: Remarks) -> list[OutsideEntry]:
    """Return the entries, once every one of them is known to be complete."""
    pairs = results.items() if isinstance(results, Mapping) else map(_parse, results)
    entries = [OutsideEntry(name, Path(folder).expanduser(), test.kinds) for name, folder in pairs]
    if not entries:
        return []
    if isinstance(test, DrawnCases):
        raise UserError(
            "Outside results need the masks that they were made for. Write a set with "
            "`inpaint-zoo freeze`, run the other tool on it, and pass the set as --test. A "
            "directory with images/ and masks/ is a test set too, unless --masks names other masks."
        )
    for case in test.cases():
        for entry in entries:
            for kind in test.kinds:
                entry.inspect(case, kind)
    complaints = []
    for entry in entries:
        faults = entry.faults + [f"{file} matches no test photo" for file in entry.extras()]
        faults += [warning.rstrip(".") for warning in entry.warnings]
        if entry.faults:
            complaints.append(
                f"The results of {entry.name} are incomplete: {listing(faults, 200)}."
            )
    if complaints:
        raise UserError(
            f"{' '.join(complaints)} Supply those files: no entry is scored on a subset."
        )
    for entry in entries:
        if entry.mean_change > LARGE_CHANGE:
            remarks.add(f"{entry.name}: {entry.history}. Check that they are for these photos.")
        for warning in (entry.doubt(), *entry.warnings):
            remarks.add(warning)
        for file in entry.extras():
            remarks.add(f"{file} matches no test photo, and is not scored.")
    return entries


def _parse(argument: str) -> tuple[str, str]:
    """The name and the folder may both hold `=`, so the split is where a folder follows."""
    splits = [
        (argument[:at], argument[at + 1 :]) for at, c in enumerate(argument) if c == "=" and at
    ]
    if not splits or not splits[-1][1]:
        raise UserError(f"Cannot read --results {argument}. Write NAME=FOLDER.")
    return next((s for s in splits if Path(s[1]).expanduser().is_dir()), splits[0])
