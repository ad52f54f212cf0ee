"""The report's page and exports, with names that look like markup."""

import csv
import shutil
import subprocess

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import inpaint_zoo as iz
from inpaint_zoo.benchmarking.report.display_names import format_model_names
from inpaint_zoo.benchmarking.report.paper_table import format_count
from inpaint_zoo.cli import main
from inpaint_zoo.generators import PyramidFill, WarmStart
from inpaint_zoo.text_tables import latex_text
from tests.helpers import compile_latex_table, write_results
from tests.wandb_file import read_history

NAMES = ["<script>", "=1+1", "a_b&c", "[x]$y^{%}|写真"]


@pytest.fixture(scope="module")
def report(frozen_set, finished_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    # The first is perfect, and each of the others is further off.
    fills = [lambda pixels, hole, off=off: pixels ^ off for off in (0, 16, 32, 128)]
    results = [
        f"{n}={write_results(frozen_set, folder / str(i), fills[i])}" for i, n in enumerate(NAMES)
    ]
    options = [
        "--test",
        str(frozen_set),
        "--models",
        str(finished_run),
        "--out",
        str(folder / "out"),
    ]
    assert main(["benchmark", *options, "--results", *results]) == 0
    return folder / "out"


def rows(file):
    with file.open(newline="", encoding="utf-8") as opened:
        return list(csv.DictReader(opened))


def test_the_page_works_offline_and_names_stay_text(report, open_page):
    page = open_page(report / "index.html")
    names = page.locator("table.scores").first.locator("th[scope=row]").all_inner_texts()
    assert names == ["finished", *NAMES, "telea", "pyramid"]
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.locator("img.plot").count() == 2
    text = page.inner_text("body")
    for words in (
        "<script> wins",
        "not of training seeds",
        "fid needs 2,048",
        "best",
        "worst",
        "GFLOP",
    ):
        assert words in text
    narrow = page.locator(".gallery img").first.bounding_box()["width"]
    page.check("#zoom")
    assert page.locator(".gallery img").first.bounding_box()["width"] > narrow


def test_per_photo_rows_add_up_to_the_scores(report):
    per_photo, bins = rows(report / "per-photo.csv"), rows(report / "by-hole-share.csv")
    scores = rows(report / "scores.csv")
    assert {row["model"] for row in scores} >= {"<script>", "'=1+1", "a_b&c"}
    for score in scores:
        cell = (score["model"], score["masks"])
        own = [float(r[score["metric"]]) for r in per_photo if (r["model"], r["masks"]) == cell]
        binned = [
            r for r in bins if (r["model"], r["masks"], r["metric"]) == (*cell, score["metric"])
        ]
        pooled = sum(float(r["value"]) * int(r["n"]) for r in binned) / 4
        assert [np.mean(own), pooled] == pytest.approx([float(score["value"])] * 2)
    assert {row["best"] for row in rows(report / "differences.csv")} == {"<script>"}


def test_markdown_keeps_its_columns(report):
    lines = [
        line for line in (report / "scores.md").read_text().splitlines() if line.startswith("|")
    ]
    assert {line.replace("\\|", "").count("|") for line in lines} == {6}
    assert any(line.startswith(r"| \<script\> | **100.00**") for line in lines)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(report, tmp_path):
    assert r"a\_b\&c &" in (report / "scores.tex").read_text()
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", report / "scores.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "scores.pdf").exists()


def test_the_paper_table_holds_the_scores_and_compiles(report):
    lines = (report / "table.tex").read_text(encoding="utf-8").splitlines()
    groups, titles, *body = (
        line.removesuffix(r" \\").split(" & ") for line in lines if " & " in line
    )
    assert groups[3:] == [r"\multicolumn{4}{c}{Wide}", r"\multicolumn{4}{c}{Border}"]
    assert r"\cmidrule(lr){4-7} \cmidrule(lr){8-11}" in lines
    assert (titles[3], titles[6]) == (r"PSNR\,$\uparrow$", r"LPIPS (VGG)\,$\downarrow$")
    assert [row[0] for row in body] == [
        "finished",
        r"\textless{}script\textgreater{}",
        "=1+1",
        r"a\_b\&c",
        r"{[}x]\$y\textasciicircum{}\{\%\}\textbar{}U+5199U+771F",
        "Telea",
        "Pyramid fill",
    ]
    assert [sum("textbf" in cell for cell in row) for row in body] == [0, 8, 0, 0, 0, 0, 0]
    cells = [cell.removeprefix(r"\textbf{").rstrip("}") for row in body for cell in row[3:]]
    for cell, score in zip(cells, rows(report / "scores.csv"), strict=True):
        assert float(cell) == round(float(score["value"]), len(cell.partition(".")[2]))
    assert [row[1:3] for row in body[:2]] == [["92.8k", "47.4M"], ["--", "--"]]
    compile_latex_table(report / "table.tex")


def test_built_in_names_get_display_names_and_other_names_are_kept():
    expected = {
        "cmgan": "CM-GAN",
        "lite.coco": "Lite (COCO)",
        "context-encoder-small.coco": "Context Encoder (small, COCO)",
        "big-lama.places": "Big LaMa (Places)",
        "cmgan-small-seed0": "CM-GAN (small, seed 0)",
        "lama-mine": "lama-mine",
        "lama": "lama",
        "LaMa": "LaMa",
    }
    assert format_model_names(list(expected)) == expected
    assert [
        name for name, text in format_model_names(iz.list_models()).items() if name == text
    ] == []


def test_counts_have_three_significant_digits():
    counts = (0, 12, 5237, 999_600, 75_956_562, 2.5e11, 1.2e16)
    expected = ["--", "12", "5.24k", "1.00M", "76.0M", "250G", "12000T"]
    assert list(map(format_count, counts)) == expected


def test_latex_ligatures_in_a_name_are_broken():
    assert latex_text("a---b-c?`") == "a-{}-{}-b-c?{}`"


class OutputAdapter(iz.Generator):
    """A user's wrapper, with 3 * 3 + 3 trainable parameters and a frozen one."""

    def __init__(self, network):
        super().__init__()
        self.network, self.conv = network, torch.nn.Conv2d(3, 3, 1)
        self.scale = torch.nn.Parameter(torch.ones(1), requires_grad=False)

    def forward(self, image, mask, noise):
        return self.scale * self.conv(self.network(image, mask, noise))


def test_the_report_counts_the_parameters_that_a_wrapper_adds(photos, held_out, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    options = {"test": held_out, "masks": "wide", "metrics": ["mse"]}
    overrides = {"generator_wrapper": {"class": "WarmStart", "cloning_rate": 1, "steered": True}}
    trained = iz.benchmark(
        {"warm": "context-encoder-rec-tiny"}, data=photos, steps=1, overrides=overrides, **options
    )
    run_directory = trained.folder / "runs/warm"
    tensors = load_file(run_directory / "model.safetensors")
    count = sum(tensor.numel() for key, tensor in tensors.items() if key.startswith("cloning."))
    note = f"In warm, the wrapper WarmStart adds {count:,} trainable parameters to the generator."
    for text in ((trained.folder / "index.html").read_text(), repr(trained), trained._repr_html_()):
        assert note in text
    assert r"warm$^\dagger$ &" in (trained.folder / "table.tex").read_text()

    generator = iz.create_model("lama-tiny").generator
    models = {
        "directory": run_directory,
        "loaded": iz.load(run_directory),
        "no-parameters": WarmStart(generator),
        "fixed": WarmStart(PyramidFill(), cloning_rate=1, steered=True),
        "own": OutputAdapter(WarmStart(generator)),
        "nested": OutputAdapter(WarmStart(generator, cloning_rate=1, steered=True)),
    }
    result = iz.benchmark(models, **options)
    assert [note.partition(".")[0] for note in result.notes if "wrapper" in note] == [
        f"In {names}, the wrapper {wrapper} adds {added:,} trainable parameters to {inner}"
        for names, wrapper, added, inner in (
            ("directory, loaded", "WarmStart", count, "the generator"),
            ("fixed", "WarmStart", count, "a generator that has none"),
            ("own", "OutputAdapter", 12, "the generator"),
            ("nested", "OutputAdapter + WarmStart", count + 12, "the generator"),
        )
    ]
    compile_latex_table(result.folder / "table.tex")


def test_wandb_gets_the_table(report):
    history = read_history(next(report.glob("wandb/offline-*/*.wandb")))
    assert history["scores.nrows"] == [len(rows(report / "scores.csv"))]


def test_parameters_and_flops_are_counted(frozen_set):
    class OneConvolution(iz.Generator):
        def __init__(self):
            super().__init__()
            self.conv = torch.nn.Conv2d(3, 3, 5, padding=2)

        def forward(self, image, mask, noise):
            return self.conv(image)

    result = iz.benchmark({"one": OneConvolution()}, test=frozen_set, metrics=["mse"])
    assert result.rows[0].parameters == 3 * 3 * 25 + 3
    assert result.measurements.flops["one"] == 2 * 3 * 3 * 25 * 64 * 64
    assert result.measurements.seconds["one"] > 0
