"""What each command calls and prints. torch is imported only by those that need it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import inpaint_zoo as iz
from inpaint_zoo.errors import UserError
from inpaint_zoo.training.catalogue import OVERLAYS, recipe_groups, shipped_recipes, summary
from inpaint_zoo.training.plugins import read_config
from inpaint_zoo.weights.catalogue import (
    BUILTIN_DIRECTORY,
    BUILTIN_WEIGHTS,
    DEFAULT_WEIGHTS,
    RELEASES,
)

Command = Callable[..., int | None]


def list_recipes() -> None:
    recipes = shipped_recipes()
    width = max(map(len, recipes))
    for name, file in recipes.items():
        print(f"{name:{width}}  {summary(file)}")
    groups = [name for name in recipe_groups() if not name.endswith(OVERLAYS)]
    print(
        f"\nGroups, for `benchmark --models`: {', '.join(groups)}.\n"
        "Every name also takes -small (128 px, learns in minutes) or -tiny (64 px, for tests):\n"
        "cmgan-small, lama-small, context-encoder-small, cmgan-tiny and so on."
    )
    print(f"\nWeights, for `inpaint` and `outpaint` (the default is {DEFAULT_WEIGHTS}):")
    for name, release in RELEASES.items():
        print(f"{name}  {release.summary}.\n  Source: huggingface.co/{release.repository}")
        print(f"  Licence: {release.licence}")
    for name, description in BUILTIN_WEIGHTS.items():
        print(f"{name}  {description}. Built in.")
        print(f"  Model card: {BUILTIN_DIRECTORY / name / 'README.md'}")
    print("telea, pyramid  Classical fills, which need no download.")


def printing(function: str) -> Command:
    """Return the command that prints the result of one of the package's public functions."""
    return lambda **options: print(getattr(iz, function)(**options))


def with_own_classes(command: Command) -> Command:
    """Add a --config that only serves to import the classes of a user's weights."""

    def run(config: str | None = None, **options: Any) -> int | None:
        if config is not None:
            read_config(config)
        return command(**options)

    return run


def editing(function: str) -> Command:
    def run(**options: Any) -> int:
        result = getattr(iz, function)(**options)
        if Path(options["photo"]).is_dir():
            print(result)
            return 1 if result.failures else 0
        print(f"Wrote {options['out']}{', numbered' * isinstance(result, list)}.")
        return 0

    return run


def train(**options: Any) -> None:
    from inpaint_zoo.training.cluster import Cluster

    run = iz.train(**options)
    if Cluster.detect(None).rank == 0:
        print(run)


def benchmark(**options: Any) -> None:
    result = iz.benchmark(**options)
    print(f"{result}\n\nReport: {result.folder / 'index.html'}")


def annotate(**options: Any) -> int:
    done = iz.annotate(**options)
    print(done)
    return 1 if done.unreadable else 0


def download(name: str, small: bool = False, yes: bool = False) -> None:
    from inpaint_zoo.data import places365, places365_download

    folder = places365.default_folder()
    archives = places365_download.missing_archives(folder, small, name)
    if archives:
        size = sum(archive.gibibytes for archive in archives)
        print(f"This downloads {size:.1f} GiB to {folder}, and unpacks as much again.", flush=True)
        if not (yes or (sys.stdin.isatty() and input("Go on? [y/N] ").lower() in ("y", "yes"))):
            raise UserError("Nothing was downloaded. Pass --yes to go ahead.")
    for archive in archives:
        places365_download.download(archive, folder)
    print(f"{name} is in {folder}. The .tar files there can be deleted.")


COMMANDS: dict[str, Command] = {
    "list": list_recipes,
    **{name: printing(name) for name in ("freeze", "pack", "study", "tally")},
    **{name: with_own_classes(editing(name)) for name in ("inpaint", "outpaint")},
    "export": with_own_classes(printing("export")),
    "studio": with_own_classes(lambda **options: iz.studio(**options)),
    "outpainting-report": printing("outpainting_report"),
    "train": train,
    "benchmark": benchmark,
    "annotate": annotate,
    "download": download,
}
