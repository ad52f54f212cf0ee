"""The files of a benchmark's folder."""

from collections.abc import Sequence
from pathlib import Path

from inpaint_zoo.benchmarking.continuation import CONTENTS
from inpaint_zoo.benchmarking.entries import Entry, get_first_seed_entries
from inpaint_zoo.benchmarking.report import plots
from inpaint_zoo.benchmarking.report.exports import exports
from inpaint_zoo.benchmarking.report.gallery import gallery
from inpaint_zoo.benchmarking.report.result import BenchmarkResult, create_path_redactor
from inpaint_zoo.benchmarking.scores import Score
from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.files import write_text
from inpaint_zoo.output_record import OutputRecord
from inpaint_zoo.training.wandb_run import WandbRun

_FILES_OF_0_4_0 = (
    "index.html",
    "scores.csv",
    "differences.csv",
    "by-hole-share.csv",
    "per-photo.csv",
    "scores.md",
    "scores.tex",
)
REPORT_FILES = (*_FILES_OF_0_4_0, "by-seed.csv", "table.tex")


def open_report_record(output_directory: Path) -> OutputRecord:
    legacy_files = _FILES_OF_0_4_0 if (output_directory / CONTENTS).exists() else ()
    return OutputRecord(output_directory, "report", lambda: legacy_files)


def write_report(
    result: BenchmarkResult, entries: Sequence[Entry], test: CaseSet, overwrite: bool
) -> None:
    """Replace all `REPORT_FILES`, or none. With `overwrite`, that includes edited ones."""
    entries = get_first_seed_entries(entries)
    page = result.html(
        "report.html",
        galleries={kind: gallery(result, entries, test, kind) for kind in result.kinds},
        by_hole_share=plots.quality_by_hole_share(result),
        by_time=plots.quality_by_time(result),
    )
    with open_report_record(result.folder).replace_files(overwrite) as staging_directory:
        for name, text in (exports(result) | {"index.html": page}).items():
            write_text(staging_directory / name, text)
    result.plan.corpus.remarks.write(result.folder, create_path_redactor(result.plan))
    with WandbRun(result.folder, "scores", result.protocol, result.folder.absolute().name) as run:
        run.log_table("scores", list(Score._fields), [list(score) for score in result.scores])
