"""The cases ranked by error and by realism, and harmonization beside adversarial training."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inpaint_zoo.benchmarking.entries import mask_of, photos_of
from inpaint_zoo.benchmarking.outpainting.table import KIND, Table3, raw_output
from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.editing.harmonizers import Harmonizer
from inpaint_zoo.editing.outpaint import outpaint
from inpaint_zoo.inpainter import Inpainter, composite
from inpaint_zoo.pages import picture_uri
from inpaint_zoo.photos import to_pixels, with_hole_shown

SHOWN = 4


class Figure(NamedTuple):
    """Each row is a label and a picture for each column."""

    title: str
    columns: list[str]
    rows: list[tuple[str, list[str]]]


def ranked(
    title: str, table: Table3, key: tuple[str, str], model: Inpainter, test: CaseSet
) -> Figure:
    values = table.values[key]
    order = np.argsort(values, kind="stable").tolist()
    rows = []
    for index in dict.fromkeys(order[:SHOWN] + order[-SHOWN:]):
        if case := test.case(table.places[index]):
            photo, mask, raw = photos_of([case]), mask_of([case], KIND), raw_output(model, case)
            images = (with_hole_shown(photo, mask), raw, composite(raw, photo, mask > 0.5), photo)
            pictures = [picture_uri(to_pixels(image[0])) for image in images]
            rows.append((f"{case.name}: {values[index]:.4f}", pictures))
    return Figure(title, ["input", "raw output", "composite", "photo"], rows)


def harmonized(
    models: Mapping[str, Inpainter], harmonizer: Harmonizer, label: str, test: CaseSet, count: int
) -> Figure:
    """Figure 11. The first of `models` is harmonized."""
    first = next(iter(models))
    rows = []
    for place in np.unique(np.linspace(0, len(test.names) - 1, count, dtype=int)).tolist():
        if case := test.case(place):
            rim = int(np.argmin(case.holes[KIND].all(1)))
            inner = case.pixels[rim:-rim, rim:-rim]
            results = [outpaint(inner, rim, model) for model in models.values()]
            results.insert(1, outpaint(inner, rim, models[first], harmonize=harmonizer))
            rows.append((case.name, [picture_uri(pixels) for pixels in (*results, case.pixels)]))
    columns = [first, f"{first} + {label}", *list(models)[1:], "photo"]
    return Figure("Harmonization against adversarial training (Figure 11)", columns, rows)
