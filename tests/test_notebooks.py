"""Every notebook runs from top to bottom in a fresh kernel, and the plug-in example is ranked."""

import csv
import io
import re
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from PIL import Image

import inpaint_zoo as iz
from tests.helpers import ROOT, coffee

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
TOY_SIZES = {
    "1-masks": "DRAWS = 3",
    "2-train-and-compare": "STEPS, METRICS = 2, ['psnr']\n"
    "MODELS = [name.replace('small', 'tiny') for name in MODELS]",
    "3-inside-cmgan": "MODEL, STEPS, SIZE = 'cmgan-tiny', 2, 32",
    "4-outpainting": "MODEL, STEPS, SIDE = 'context-encoder-tiny', 2, 48\n"
    "import inpaint_zoo as iz\n"
    "SINGAN = iz.SinGANHarmonizer(iz.SinGANSchedule(iterations=1, updates=1, width=4))",
}


def pictures_in(notebook):
    kinds = (
        kind for c in notebook.cells for o in c.get("outputs", ()) for kind in o.get("data", ())
    )
    return sum(kind.startswith("image/") for kind in kinds)


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_it_runs_at_toy_size_and_is_stored_with_its_pictures(file, tmp_path):
    stored, notebook = (nbformat.read(file, 4) for _ in range(2))
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", ()))
    parameters.source += "\n" + TOY_SIZES[file.stem]
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures_in(notebook) == pictures_in(stored) >= 2
    assert file.stat().st_size < 800_000
    assert not re.search(r"site-packages|/home/|/tmp/|Traceback", file.read_text())


def test_the_plug_in_is_trained_and_ranked_against_the_zoo(photos, run):
    recipe = ROOT / "examples/plugin/dilated.yaml"
    budget = ("--steps=2", "--size=32", "--masks=wide", "--metrics=psnr")
    run("benchmark", "--models", recipe, "lama-small", "--data", photos, *budget, "--out=out")
    rows = list(csv.DictReader(Path("out/scores.csv").read_text().splitlines()))
    assert {row["model"] for row in rows} == {"dilated", "lama-small", "telea", "pyramid"}
    assert "loss/edges" in Path("out/runs/dilated/metrics.csv").read_text()
    assert type(iz.load("out/runs/dilated").fill.generator).__name__ == "DilatedGenerator"

    # A ramp that rises by 0.1 for each column, in a hole that is the whole frame.
    real = torch.rand(1, 3, 4, 5)
    step = iz.Step(real, real + torch.arange(5) / 10, torch.ones(1, 1, 4, 5), iz.Noise(real))
    assert sys.modules["dilated"].EdgeLoss()(step).item() == pytest.approx(0.1)


def test_a_sheet_takes_every_kind_of_picture():
    pixels = coffee((32, 48))
    tensor = torch.from_numpy(pixels).permute(2, 0, 1) / 255
    kinds = [
        pixels,
        pixels / 255,
        Image.fromarray(pixels),
        tensor,
        iz.Picture.of_image(Image.fromarray(pixels)),
    ]
    sheet = iz.sheet({"a": kinds, "b": tensor[None], "c": pixels[..., 0] >= 0}, height=32)
    page = np.asarray(sheet)
    for top, left in [*((20 + 36 * row, 4) for row in range(5)), (20, 56)]:
        assert np.array_equal(page[top : top + 32, left : left + 48], pixels)
    assert (page[20:52, 108:156] == 255).all()
    assert Image.open(io.BytesIO(sheet._repr_jpeg_())).size == sheet.size
    with pytest.raises(iz.UserError, match="a picture in every column"):
        iz.sheet({"a": []})
