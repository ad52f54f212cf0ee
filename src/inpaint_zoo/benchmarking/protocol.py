"""The terms of a benchmark, in words."""

from collections.abc import Sequence

from inpaint_zoo import __version__
from inpaint_zoo.benchmarking.entries import Entry, ModelEntry
from inpaint_zoo.benchmarking.plan import Plan
from inpaint_zoo.benchmarking.train_seeds import format_seeds
from inpaint_zoo.data.frozen import FrozenCases
from inpaint_zoo.data.samples import CREDIT, FOLDER_NAME
from inpaint_zoo.data.sources import SAMPLES
from inpaint_zoo.hardware import choose_device, device_name
from inpaint_zoo.metrics import METRICS
from inpaint_zoo.metrics.catalogue import THRESHOLDS


def describe_protocol(plan: Plan, entries: Sequence[Entry], photos: int) -> dict[str, str]:
    corpus, test = plan.corpus, plan.test
    device = choose_device(plan.device)
    size = f" at {test.size}x{test.size}" if test.size else ""
    is_frozen = isinstance(test, FrozenCases)
    terms = {
        "Test photos": f"{photos:,} from {corpus.test or corpus.data}{size}: "
        f"{test.resizing}{'; frozen, and verified by hash' if is_frozen else ''}",
        "Test set": "the digest above each table is of its pixels and masks, and scores are "
        "comparable only where that is the same",
        "Seed of masks and noise": str(test.seed),
        "Hardware": f"{device_name(device)}; {_describe_dtypes(entries)}",
        "Scored images": "whole 8-bit composites, in float32",
    }
    terms |= {name: METRICS[name].definition for name in plan.metrics}
    if plan.runs:
        terms |= _training(plan)
    if described := {each.description for each in corpus.annotations.values() if each}:
        terms["Instances"] = "; ".join(sorted(described))
    origin = test.manifest.data if isinstance(test, FrozenCases) else None
    if SAMPLES in (corpus.data, corpus.test) or origin == FOLDER_NAME:
        terms["Credit"] = CREDIT
    return terms | {"Version": f"inpaint-zoo {__version__}"}


def sample_size_notes(plan: Plan, photos: int) -> list[str]:
    """Say which of the papers' metrics are absent for want of photos, or given in spite of that."""
    short = {name: needed for name, needed in THRESHOLDS.items() if photos < needed}
    notes = [
        f"{name} comes from only {photos:,} photos, and its value depends on that number. It is "
        f"not comparable with published figures, which use {needed:,} or more."
        for name, needed in short.items()
        if name in plan.metrics
    ]
    if short and not plan.metrics_were_named:
        needs = ", ".join(f"{name} needs {needed:,}" for name, needed in short.items())
        notes.append(
            f"With {photos:,} test photos, these are absent: {needs}. On fewer, FID is mostly "
            "bias and the IDS scores read 0. fd-dinov2, kd-dinov2, u-ids-cv and p-ids-cv work on "
            "a few hundred: ask for them with --metrics."
        )
    return notes


def _describe_dtypes(entries: Sequence[Entry]) -> str:
    """Give each model's actual dtype. A function or imported weights can differ from the rest."""
    names_by_dtype: dict[str, list[str]] = {}
    for entry in entries:
        if isinstance(entry, ModelEntry):
            dtype = str(entry.inpainter.dtype).removeprefix("torch.")
            names_by_dtype.setdefault(dtype, []).append(entry.name)
    if len(names_by_dtype) == 1:
        return f"the models ran in {next(iter(names_by_dtype))}"
    return "; ".join(f"{', '.join(names)} ran in {key}" for key, names in names_by_dtype.items())


def _training(plan: Plan) -> dict[str, str]:
    run = next(iter(plan.runs.values()))
    settings = run.settings
    masks = {key.recipe: str(plan.runs[name].masks) for name, key in plan.run_keys.items()}
    shared = {text for name, text in masks.items() if name not in plan.pinned}
    own = (f"{name} pins {masks[name]}" for name in plan.pinned)
    seeds = f"seed{'s' * (len(plan.train_seeds) > 1)} {format_seeds(plan.train_seeds)}"
    return {
        "Training": f"{run.budget} each, on {len(plan.corpus.splits.train):,} photos from "
        f"{plan.corpus.data} at {settings.size} px, in batches of {settings.batch_size}, with "
        f"'{settings.augmentation}' augmentation and {seeds}. The final weights are scored",
        "Training masks": "; ".join([*shared, *own]),
    }
