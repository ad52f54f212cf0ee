"""The scores as CSV, Markdown and LaTeX."""

from collections.abc import Iterator
from itertools import groupby, product

from inpaint_zoo.benchmarking.report.paper_table import format_paper_table
from inpaint_zoo.benchmarking.report.result import BenchmarkResult
from inpaint_zoo.benchmarking.scores import Score
from inpaint_zoo.metrics import METRICS
from inpaint_zoo.text_tables import as_csv, latex_text, markdown_text

BOLD_LEGEND = "Bold marks an entry that beats every other in a paired comparison."
LATEX_COLUMNS = 4


def exports(result: BenchmarkResult) -> dict[str, str]:
    """Return the text of each file."""
    cells = list(product(result.models, result.kinds, result.metrics))
    gaps = ((*result.difference(*cell), result.best(*cell[1:]).model) for cell in cells)
    bins = (
        (*score, *edges)
        for cell in product(result.models, result.kinds, result.per_photo_metrics)
        for edges, score in result.by_hole_share(*cell).items()
    )
    seed_scores = (
        (*score, seed)
        for cell in cells
        for seed, score in result.compute_seed_scores(*cell).items()
    )
    per_photo = ("model", "masks", "photo", "hole_share", *result.per_photo_metrics)
    return {
        "scores.csv": as_csv(Score._fields, result.scores),
        "by-seed.csv": as_csv((*Score._fields, "seed"), seed_scores),
        "differences.csv": as_csv((*Score._fields, "best"), gaps),
        "by-hole-share.csv": as_csv((*Score._fields, "share_from", "share_to"), bins),
        "per-photo.csv": as_csv(per_photo, _per_photo(result)),
        "scores.md": "\n".join(_markdown(result)) + "\n",
        "scores.tex": "\n".join(_latex(result)) + "\n",
        "table.tex": format_paper_table(result),
    }


def _per_photo(result: BenchmarkResult) -> Iterator[tuple[object, ...]]:
    found = result.measurements
    for model, kind in product(result.models, result.kinds):
        columns = (
            found.values[model, kind, metric].tolist() for metric in result.per_photo_metrics
        )
        for row in zip(found.names, found.hole_shares[kind], *columns, strict=True):
            yield (model, kind, *row)


def _markdown(result: BenchmarkResult) -> Iterator[str]:
    titles = [f"{name} {'↑' if METRICS[name].higher_is_better else '↓'}" for name in result.metrics]
    for kind in result.kinds:
        yield from (f"### {markdown_text(result.caption(kind))}", "")
        yield f"| Model | {' | '.join(titles)} |"
        yield "|---" + "|--:" * len(titles) + "|"
        for group, rows in groupby(result.rows, lambda row: row.group):
            yield f"| *{group.value}* |" + " |" * len(titles)
            for row in rows:
                cells = _cells(result, row.name, kind, result.metrics, "**{}** {}", "{} {}")
                yield f"| {markdown_text(row.name)} | {' | '.join(cells)} |"
        yield ""
    yield f"{result.interval_scope} {BOLD_LEGEND}"
    yield from (f"\n{markdown_text(verdict)}" for verdict in result.primary_verdicts)
    yield from (f"\n{markdown_text(note)}" for note in result.shown_notes)


def _latex(result: BenchmarkResult) -> Iterator[str]:
    """A whole document that needs no package. A table holds as many metrics as fit the page."""
    yield from (r"\documentclass{article}", r"\addtolength{\oddsidemargin}{-1.2in}")
    yield from (r"\addtolength{\textwidth}{2.4in}", r"\begin{document}")
    for kind, first in product(result.kinds, range(0, len(result.metrics), LATEX_COLUMNS)):
        metrics = result.metrics[first : first + LATEX_COLUMNS]
        arrows = (
            r"$\uparrow$" if METRICS[m].higher_is_better else r"$\downarrow$" for m in metrics
        )
        yield r"\begin{table}[ht]\centering\footnotesize"
        caption = f"{result.caption(kind)}. {result.interval_scope} {BOLD_LEGEND}"
        yield rf"\caption{{{latex_text(caption)}}}\medskip"
        yield rf"\begin{{tabular}}{{l{'r' * len(metrics)}}}\hline"
        yield " & ".join(["Model", *map("{} {}".format, metrics, arrows)]) + r" \\ \hline"
        for group, rows in groupby(result.rows, lambda row: row.group):
            yield rf"\multicolumn{{{1 + len(metrics)}}}{{l}}{{\emph{{{group.value}}}}} \\"
            for row in rows:
                styles = (r"\textbf{{{}}} {{\tiny {}}}", r"{} {{\tiny {}}}")
                cells = _cells(result, row.name, kind, metrics, *styles)
                yield " & ".join([latex_text(row.name), *cells]) + r" \\"
        yield r"\hline\end{tabular}\end{table}"
    yield from (rf"\par {latex_text(note)}" for note in result.shown_notes)
    yield r"\end{document}"


def _cells(
    result: BenchmarkResult, model: str, kind: str, metrics: list[str], winning: str, plain: str
) -> Iterator[str]:
    for metric in metrics:
        score = result.score(model, kind, metric)
        style = winning if result.winner(kind, metric) == model else plain
        yield style.format(score.text(score.value), score.interval)
