"""Table 3: the error and the realism of the raw output, before the photo is pasted back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor
from tqdm.auto import tqdm

from inpaint_zoo.benchmarking.entries import mask_of, photos_of
from inpaint_zoo.data.cases import Case, CaseSet
from inpaint_zoo.discriminators import Discriminator
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.intervals import mean_interval

KIND, MSE, PHOTOS = "border", "MSE of the raw output", "(the photos)"


class Cell(NamedTuple):
    model: str
    measure: str
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.value:.4f} [{self.low:.4f}, {self.high:.4f}]"


def realism(judge: str) -> str:
    return f"mean output of {judge}'s discriminator"


def raw_output(inpainter: Inpainter, case: Case) -> Tensor:
    return inpainter.raw(photos_of([case]), mask_of([case], KIND), [case.seeds[KIND]])


@dataclass(frozen=True)
class Table3:
    """`values` has a number for each test photo in `places`, by model and measure."""

    places: list[int]
    values: dict[tuple[str, str], np.ndarray]

    @classmethod
    def measure(
        cls,
        models: Mapping[str, Inpainter],
        judges: Mapping[str, Discriminator],
        test: CaseSet,
        progress: bool,
    ) -> "Table3":
        places, values = [], defaultdict(list)
        for case in tqdm(
            test.cases(), "Table 3", len(test.names), unit="photo", disable=not progress
        ):
            places.append(case.place)
            photo, mask = photos_of([case]), mask_of([case], KIND)
            outputs = {name: raw_output(model, case) for name, model in models.items()}
            for name, output in outputs.items():
                values[name, MSE].append(float((output - photo).square().mean()))
            for judge, discriminator in judges.items():
                device = next(discriminator.parameters()).device
                for name, output in (outputs | {PHOTOS: photo}).items():
                    logits = discriminator(output.to(device), mask.to(device)).logits
                    values[name, realism(judge)].append(float(logits.mean()))
        return cls(places, {key: np.array(numbers) for key, numbers in values.items()})

    def cells(self) -> Iterator[Cell]:
        for key, numbers in self.values.items():
            yield Cell(*key, float(numbers.mean()), *mean_interval(numbers), len(numbers))

    def rows(self) -> list[list[str]]:
        texts = {(cell.model, cell.measure): str(cell) for cell in self.cells()}
        models, measures = (list(dict.fromkeys(part)) for part in zip(*texts, strict=True))
        body = [[model, *(texts.get((model, each), "") for each in measures)] for model in models]
        return [["model", *measures], *body]

    def ordering(self, plain: str, adversarial: str) -> list[str]:
        """Say whether each of the paper's two findings holds, photo by photo, at 95%."""
        claims = {
            MSE: f"{plain} has the lower MSE",
            realism(adversarial): f"{adversarial} is the more real",
        }
        verdicts = []
        for measure, claim in claims.items():
            low, high = mean_interval(
                self.values[adversarial, measure] - self.values[plain, measure]
            )
            verdict = "holds" if low > 0 else "is reversed" if high < 0 else "is within noise"
            verdicts.append(f"The paper's finding that {claim} {verdict}.")
        return verdicts
