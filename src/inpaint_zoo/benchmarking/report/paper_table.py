"""`table.tex`: the scores as a booktabs tabular, for `\\input` in a paper."""

from collections.abc import Iterable, Iterator
from itertools import groupby, product

from inpaint_zoo.benchmarking.report.display_names import (
    format_mask_type,
    format_metric_name,
    format_model_names,
)
from inpaint_zoo.benchmarking.report.result import BenchmarkResult, Row
from inpaint_zoo.metrics import METRICS
from inpaint_zoo.text_tables import latex_text

COST_TITLES = ("Params", "FLOPs")
WRAPPER_MARK = r"$^\dagger$"


def format_paper_table(result: BenchmarkResult) -> str:
    """Return a tabular with a row for each model, and a column group for each mask type."""
    column_count = 1 + len(COST_TITLES) + len(result.kinds) * len(result.metrics)
    names = format_model_names(result.models)
    lines = [
        r"% Requires \usepackage{booktabs}. Use \input inside a table environment.",
        rf"\begin{{tabular}}{{l{'r' * (column_count - 1)}}}",
        r"\toprule",
        *_format_header(result),
    ]
    for _, rows in groupby(result.rows, lambda row: row.group):
        lines += [r"\midrule", *(_format_model_row(result, row, names[row.name]) for row in rows)]
    lines.append(r"\bottomrule")
    # \rlap keeps a footnote from widening the last column of a narrow table.
    lines += (
        rf"\multicolumn{{{column_count}}}{{l}}{{\rlap{{\scriptsize {footnote}}}}} \\[-0.5ex]"
        for footnote in _format_footnotes(result)
    )
    # The comment sign removes the trailing space, which \resizebox would include.
    return "\n".join([*lines, r"\end{tabular}%"]) + "\n"


def format_count(count: float) -> str:
    """Format with three significant digits and an SI prefix, or as a dash if `count` is 0."""
    if not count:
        return "--"
    rounded = int(float(f"{count:.3g}"))
    exponent = min((len(str(rounded)) - 1) // 3, 4)
    if exponent == 0:
        return str(rounded)
    mantissa = rounded / 1000**exponent
    return f"{mantissa:.{max(0, 3 - len(str(int(mantissa))))}f}{'kMGT'[exponent - 1]}"


def _format_header(result: BenchmarkResult) -> Iterator[str]:
    metric_count, leading_count = len(result.metrics), 1 + len(COST_TITLES)
    group_titles = [
        rf"\multicolumn{{{metric_count}}}{{c}}{{{latex_text(format_mask_type(mask_type))}}}"
        for mask_type in result.kinds
    ]
    yield _join_cells([""] * leading_count + group_titles)
    offsets = (leading_count + index * metric_count for index in range(len(result.kinds)))
    yield " ".join(rf"\cmidrule(lr){{{offset + 1}-{offset + metric_count}}}" for offset in offsets)
    metric_titles = [
        latex_text(format_metric_name(metric))
        + (r"\,$\uparrow$" if METRICS[metric].higher_is_better else r"\,$\downarrow$")
        for metric in result.metrics
    ]
    yield _join_cells(["Model", *COST_TITLES, *metric_titles * len(result.kinds)])


def _format_model_row(result: BenchmarkResult, row: Row, display_name: str) -> str:
    title = latex_text(display_name) + (WRAPPER_MARK if row.name in result.wrappers else "")
    costs = map(format_count, (row.parameters, result.measurements.flops.get(row.name, 0)))
    scores = (
        _format_score(result, row.name, *key) for key in product(result.kinds, result.metrics)
    )
    return _join_cells([title, *costs, *scores])


def _format_score(result: BenchmarkResult, model: str, mask_type: str, metric: str) -> str:
    score = result.score(model, mask_type, metric)
    mean = score.text(score.value)
    # Means that are equal at the printed precision are all bold.
    is_best = mean == score.text(result.best(mask_type, metric).value)
    mean = mean.replace("-", "$-$")
    cell = rf"\textbf{{{mean}}}" if is_best else mean
    if result.seed_count <= 1:
        return cell
    seed_sd = result.compute_seed_sd(model, mask_type, metric)
    suffix = rf"{{\scriptsize\,$\pm$\,{score.text(seed_sd or 0)}}}"
    # Without seeds, a blank of the same width keeps the decimal points aligned.
    return cell + (rf"\phantom{suffix}" if seed_sd is None else suffix)


def _format_footnotes(result: BenchmarkResult) -> Iterator[str]:
    image_count = len(result.measurements.names)
    size = f" at {result.plan.test.size}~px" if result.plan.test.size else ""
    yield f"Means over {image_count:,} test image{'s' * (image_count > 1)}{size}. Bold: best mean."
    if result.seed_count > 1:
        yield rf"$\pm$: standard deviation over {result.seed_count} training seeds."
    else:
        yield "One run per model, so no standard deviation is given."
    if counts := [wrapper.parameter_count for wrapper in result.wrappers.values()]:
        count_range = "--".join(dict.fromkeys(map(format_count, (min(counts), max(counts)))))
        yield f"{WRAPPER_MARK}Includes a trained wrapper of {count_range} parameters."


def _join_cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
