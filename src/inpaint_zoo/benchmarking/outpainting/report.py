"""`outpainting-report`: a benchmark on border masks, with the paper's own table and figures."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from inpaint_zoo.benchmarking.benchmark import benchmark
from inpaint_zoo.benchmarking.naming import Models
from inpaint_zoo.benchmarking.outpainting import figures
from inpaint_zoo.benchmarking.outpainting.judges import discriminator_of, has_checkpoint
from inpaint_zoo.benchmarking.outpainting.table import KIND, MSE, Cell, Table3, realism
from inpaint_zoo.editing.harmonizers import create_harmonizer
from inpaint_zoo.files import PathLike, lock_output_directory, write_text
from inpaint_zoo.hardware import Device, choose_device
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.pages import render
from inpaint_zoo.parts import checked
from inpaint_zoo.text_tables import aligned, as_csv
from inpaint_zoo.weights import load
from inpaint_zoo.weights.loading import FLOORS

PAGE, TABLE = "outpainting.html", "table3.csv"
# Figure 11 is about the detail that a model's own size loses.
FIGURE_SIZE = 256


@dataclass(frozen=True, repr=False)
class OutpaintingReport:
    folder: Path
    table: Table3
    findings: list[str]

    def _repr_html_(self) -> str:
        page = (self.folder / PAGE).read_text(encoding="utf-8")
        return f'<iframe sandbox width="100%" height="700" srcdoc="{html.escape(page)}"></iframe>'

    def __repr__(self) -> str:
        return "\n".join(
            [aligned(self.table.rows()), *self.findings, f"Report: {self.folder / PAGE}"]
        )


def outpainting_report(
    models: Models = "table3-small",
    *,
    out: PathLike | None = None,
    harmonize: str = "singan",
    harmonized: int = 2,
    device: Device = "auto",
    progress: bool = True,
    **options: Any,
) -> OutpaintingReport:
    """Train or open the models, and evaluate them as the outpainting paper does.

    Args:
        models: as for `benchmark`. Every run's discriminator rates every model.
        harmonized: how many photos Figure 11 shows. SinGAN takes minutes for each.
        options: those of `benchmark`, such as `data` and `steps`.
    """
    harmonizer = create_harmonizer(harmonize, None, device, progress)
    harmonized = checked(harmonized, NonNegativeInt, "harmonized")
    options = {"metrics": ["psnr", "mse"], "device": device, "progress": progress} | options
    overwrite = options.get("overwrite", False)
    if out is not None:
        _open_record(Path(out)).check_replaceable((PAGE, TABLE), overwrite)
    result = benchmark(models, out=out, masks=[KIND], **options)
    plan, test = result.plan, result.plan.test
    weights = {name: each for name, each in result.weights.items() if name not in FLOORS}
    weights = weights or result.weights
    opened = {name: load(each, device, plan.terms.precision) for name, each in weights.items()}
    found = {name: discriminator_of(each, choose_device(device)) for name, each in weights.items()}
    side = test.size or 0
    judges = {n: d for n, d in found.items() if d is not None and d.sizes.nearest(side) == side}
    table = Table3.measure(opened, judges, test, progress)

    # Only a checkpoint shows that a model was trained without a discriminator.
    plain = next((n for n in opened if found[n] is None and has_checkpoint(weights[n])), None)
    main = next(iter(judges or opened))
    findings = table.ordering(plain, main) if plain and judges else []
    findings += (
        [] if judges else ["No run has a discriminator for this size, so realism is absent."]
    )
    title = f"{main}'s lowest and highest errors (Figure 7)"
    shown = [figures.ranked(title, table, (main, MSE), opened[main], test)]
    if judges:
        title = f"{main}'s least and most real outputs, by its own discriminator (Figure 9)"
        shown.append(figures.ranked(title, table, (main, realism(main)), opened[main], test))
    if harmonizer and harmonized:
        large = plan.corpus.test_cases([KIND], max(FIGURE_SIZE, side), test.seed)
        pair = {name: opened[name] for name in (plain or main, main)}
        shown.append(figures.harmonized(pair, harmonizer, harmonize, large, harmonized))

    assert __package__
    values = {"rows": table.rows(), "findings": findings, "figures": shown, "result": result}
    record = _open_record(result.folder)
    with lock_output_directory(result.folder), record.replace_files(overwrite) as staging_directory:
        write_text(staging_directory / PAGE, render(__package__, PAGE, **values))
        write_text(staging_directory / TABLE, as_csv(Cell._fields, table.cells()))
    return OutpaintingReport(result.folder, table, findings)


def _open_record(output_directory: Path) -> OutputRecord:
    return OutputRecord(output_directory, "outpainting-report", lambda: (PAGE, TABLE))
