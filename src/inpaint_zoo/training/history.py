"""`metrics.csv` and `curves.png`: a run's scalars, with no account and no viewer."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from inpaint_zoo.files import write_bytes, write_text
from inpaint_zoo.text_tables import as_csv

TABLE, CURVES = "metrics.csv", "curves.png"
HEADER = ("step", "name", "value")


class History:
    """Rows past `from_step` are dropped: a resumed run takes those steps again.

    Args:
        is_deferred: `folder` contains another run. Rows stay in memory until `activate`.
    """

    def __init__(self, folder: Path, from_step: int | None, is_deferred: bool = False) -> None:
        self.folder, self.from_step, self.is_deferred = folder, from_step, is_deferred
        self._pending_rows: list[tuple[int, str, float]] = []
        # The file's size after the last successful write. A failed write can leave a partial row.
        self._valid_size: int | None = None

    @property
    def is_open(self) -> bool:
        return self._valid_size is not None

    def add(self, step: int, values: Mapping[str, float]) -> None:
        """The rows of a failed write are written by the next call."""
        self._pending_rows += [(step, name, value) for name, value in values.items()]
        if self.is_deferred:
            return
        if self._valid_size is None:
            kept = self._rows() if self.from_step is not None else []
            rows = (row for row in kept if row[0] <= (self.from_step or 0))
            write_text(self.folder / TABLE, as_csv(HEADER, rows))
            self._valid_size = (self.folder / TABLE).stat().st_size
        text = as_csv(HEADER, self._pending_rows).partition("\n")[2]
        with (self.folder / TABLE).open("ab") as file:
            if file.tell() > self._valid_size:
                file.truncate(self._valid_size)
            file.write(text.encode(errors="backslashreplace"))
        self._pending_rows, self._valid_size = [], (self.folder / TABLE).stat().st_size

    def write_deferred_rows(self, staging_directory: Path) -> None:
        if self.is_deferred:
            write_text(staging_directory / TABLE, as_csv(HEADER, self._pending_rows))

    def activate(self) -> None:
        """Append to the file of `write_deferred_rows`, which has replaced the other run's."""
        if self.is_deferred:
            self.is_deferred, self._pending_rows = False, []
            self._valid_size = (self.folder / TABLE).stat().st_size
            (self.folder / CURVES).unlink(missing_ok=True)

    def draw(self) -> None:
        from matplotlib.figure import Figure

        panels: dict[str, dict[str, list[tuple[int, float]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for step, name, value in self._rows():
            panels[_panel(name)][name].append((step, value))
        rows = max(1, math.ceil(len(panels) / 3))
        figure = Figure((13, 2.8 * rows), dpi=80)
        figure.subplots_adjust(0.05, 0.25 / rows, 0.98, 1 - 0.12 / rows, 0.22, 0.45)
        for place, (title, curves) in enumerate(sorted(panels.items()), start=1):
            axes = figure.add_subplot(rows, 3, place, xlabel="step")
            axes.set_title(title, parse_math=False)
            for name, points in curves.items():
                marker = "o" if len(points) < 20 else None
                axes.plot(*zip(*points, strict=True), marker=marker, label=name.replace("$", r"\$"))
            if len(curves) > 1:
                axes.legend(fontsize="small")
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
        write_bytes(self.folder / CURVES, picture.getvalue())

    def _rows(self) -> list[tuple[int, str, float]]:
        file = self.folder / TABLE
        # A kill may have cut the last line short.
        text = file.read_text(encoding="utf-8").rpartition("\n")[0] if file.exists() else ""
        rows = [row for row in csv.reader(text.splitlines()[1:]) if len(row) == len(HEADER)]
        return [(int(step), name, float(value)) for step, name, value in rows]


def _panel(name: str) -> str:
    """Curves share a panel where they share a unit."""
    group, last = name.partition("/")[0], name.rpartition("/")[2]
    if group == "val":
        return f"validation {last}"
    return group if group in ("logits", "gradient_norm") else name
