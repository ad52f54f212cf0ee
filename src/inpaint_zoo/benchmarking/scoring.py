"""One pass over the test photos, in which every entry fills every hole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice, product

import numpy as np
import torch
from tqdm.auto import tqdm

from inpaint_zoo import __version__
from inpaint_zoo.benchmarking.attempts import Attempt, Batch
from inpaint_zoo.benchmarking.entries import Entry, ModelEntry
from inpaint_zoo.benchmarking.store import Store
from inpaint_zoo.data.cases import Case, CaseSet
from inpaint_zoo.errors import UserError
from inpaint_zoo.fingerprints import digest
from inpaint_zoo.metrics import Embedder, PairedMetric, SetMetric, metric_class

BATCH_PIXELS = {"cpu": 2**16, "mps": 2**19, "cuda": 2**21}
# The feature networks enlarge a photo to at least this, however small it is.
LEAST_PIXELS = 128**2


@dataclass
class Measurements:
    """A value for each scored photo, and what a fill costs.

    Attributes:
        places: where each photo stands in the test set.
        values: by (entry, mask kind, metric). For a recipe, the mean over its training seeds.
        seed_values: by the same key and then by training seed, for the recipes.
        hole_shares: by mask kind.
        fingerprints: a digest of all pixels and holes, by mask kind.
        seconds: the median for one photo, by entry, over all its training seeds.
    """

    places: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    values: dict[tuple[str, str, str], np.ndarray] = field(default_factory=dict)
    seed_values: dict[tuple[str, str, str], dict[int, np.ndarray]] = field(default_factory=dict)
    hole_shares: dict[str, list[float]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    flops: dict[str, float] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)

    def add(self, case: Case) -> None:
        self.places.append(case.place)
        self.names.append(case.name)
        for kind, hole in case.holes.items():
            self.hole_shares.setdefault(kind, []).append(float(hole.mean()))
            self.fingerprints[kind] = digest(self.fingerprints.get(kind), case.pixels, hole)

    def add_values(self, entry: Entry, mask_type: str, metric: str, values: np.ndarray) -> None:
        key = (entry.name, mask_type, metric)
        if entry.train_seed is not None:
            self.seed_values.setdefault(key, {})[entry.train_seed] = values
            values = np.mean(list(self.seed_values[key].values()), axis=0)
        self.values[key] = values

    def get_matrix(self, model: str, mask_type: str, metric: str) -> np.ndarray:
        """Return `(seeds, images)` values. An entry that is not a recipe has one row."""
        key = (model, mask_type, metric)
        if key in self.seed_values:
            return np.stack(list(self.seed_values[key].values()))
        return self.values[key][None]


class Scorer:
    """Construction fetches the networks. Each of them reads each image once."""

    def __init__(self, metrics: Sequence[str], device: torch.device) -> None:
        self.device = device
        classes = {name: metric_class(name) for name in metrics}
        self.sets = {name: cls for name, cls in classes.items() if issubclass(cls, SetMetric)}
        self.paired = {n: c().to(device) for n, c in classes.items() if issubclass(c, PairedMetric)}
        networks = dict.fromkeys(cls.network for cls in self.sets.values())
        self.embedders = {name: Embedder(name).to(device) for name in networks}

    def measure(
        self, entries: Sequence[Entry], test: CaseSet, store: Store, progress: bool = True
    ) -> Measurements:
        found = Measurements()
        # Under (entry, kind, what). The photos themselves have the entry None.
        rows: dict[tuple[Entry | str | None, ...], list[np.ndarray]] = defaultdict(list)
        readers = self.paired | self.embedders
        shown = tqdm(test.cases(), "Scoring", len(test.names), unit="photo", disable=not progress)
        for cases in self._batches(iter(shown)):
            batch = Batch(cases, readers, store, self.device)
            for network in self.embedders:
                rows[None, None, network].append(batch.features(network))
            for kind, entry in product(test.kinds, entries):
                attempt = Attempt(entry, batch, kind)
                for name in readers:
                    rows[entry, kind, name].append(attempt.read(name))
                if isinstance(entry, ModelEntry):
                    rows[entry, kind, "seconds"].append(attempt.seconds())
            store.commit()
            for case in cases:
                found.add(case)

        def joined(*key: Entry | str | None) -> np.ndarray:
            return np.concatenate(rows.pop(key))

        of_photos = {network: joined(None, None, network) for network in self.embedders}
        times: dict[str, list[np.ndarray]] = defaultdict(list)
        for entry in entries:
            for kind in test.kinds:
                values = {name: joined(entry, kind, name)[:, 0] for name in self.paired}
                for network, real in of_photos.items():
                    values |= self._compare_sets(network, joined(entry, kind, network), real, store)
                for name, image_values in values.items():
                    found.add_values(entry, kind, name, image_values.astype(float))
            if isinstance(entry, ModelEntry):
                times[entry.name] += [joined(entry, kind, "seconds") for kind in test.kinds]
                found.seconds[entry.name] = float(np.median(times[entry.name]))
                if entry.name not in found.flops:
                    found.flops[entry.name] = _flops(entry, test, found.places[0], store)
        return found

    def _compare_sets(
        self, network: str, fake: np.ndarray, real: np.ndarray, store: Store
    ) -> dict[str, np.ndarray]:
        """Metrics with one statistic, such as U-IDS and P-IDS, share it through the store."""
        features, values = digest(fake, real), {}
        for name, cls in self.sets.items():
            if cls.network == network:
                key = (features, cls.statistic.__name__)
                row = store.rows([key], cls.get_cache_key(), partial(cls.analyse, fake, real))
                values[name] = row.reshape(len(real), -1)[:, cls.column]
        store.commit()
        return values

    def _batches(self, cases: Iterator[Case]) -> Iterator[list[Case]]:
        for (height, width, _), alike in groupby(cases, lambda case: case.pixels.shape):
            fitting = BATCH_PIXELS[self.device.type] // max(height * width, LEAST_PIXELS)
            while batch := list(islice(alike, max(1, fitting))):
                yield batch


def check_scorable(metrics: Sequence[str], test: CaseSet) -> None:
    first = list(islice(test.cases(), 2))
    if not first:
        raise UserError(f"No test photo in {test.folder} can be read. Name others with --test.")
    for name in metrics:
        cls = metric_class(name)
        if issubclass(cls, SetMetric) and len(first) < 2:
            raise UserError(
                f"{name} compares sets, and there is one test photo. Name more with --test."
            )
        if min(first[0].pixels.shape[:2]) < cls.min_side:
            raise UserError(
                f"{name} needs photos of at least {cls.min_side} px. Use a larger size."
            )


def _flops(entry: ModelEntry, test: CaseSet, place: int, store: Store) -> float:
    case, kind = test.case(place), test.kinds[0]
    assert case is not None
    key = (entry.identity(case, kind), case.pixels.shape, "flops")
    return store.rows([key], __version__, lambda: np.array(entry.count_flops(case, kind))).item()
