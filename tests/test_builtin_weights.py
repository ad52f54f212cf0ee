"""The weights in the package. `test_versions.py` holds a stored output of each."""

import re
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import inpaint_zoo as iz
from inpaint_zoo.files import sha256
from inpaint_zoo.weights import read_generator
from inpaint_zoo.weights.catalogue import BUILTIN_DIRECTORY, BUILTIN_WEIGHTS
from tests.helpers import ROOT, coffee, ellipse


@pytest.mark.parametrize("name", BUILTIN_WEIGHTS)
def test_the_weights_have_the_hash_and_the_budget_of_their_model_card(name):
    directory = BUILTIN_DIRECTORY / name
    model_card = (directory / "README.md").read_text(encoding="utf-8")
    assert re.findall("[0-9a-f]{64}", model_card) == [sha256(directory / "model.safetensors")]
    assert f"{read_generator(name).training['steps']:,} steps" in model_card


def test_the_package_holds_only_the_listed_weights_within_25_mb():
    assert {directory.name for directory in BUILTIN_DIRECTORY.iterdir()} == set(BUILTIN_WEIGHTS)
    assert sum(file.stat().st_size for file in BUILTIN_DIRECTORY.glob("*/*")) <= 25e6


def test_the_reference_checkpoints_had_one_budget_and_one_sample_stream():
    names = [name for name in BUILTIN_WEIGHTS if "-small" in name]
    records = [read_generator(name).training for name in names]
    assert [f"{record['recipe']}.coco" for record in records] == names
    assert len({(record["steps"], record["images"], record["masks"]) for record in records}) == 1


@pytest.mark.parametrize("name", BUILTIN_WEIGHTS)
def test_the_weights_beat_the_pyramid_fill_in_lpips_on_an_unseen_image(name):
    side = iz.load(name).native_size
    pixels = np.array(Image.fromarray(data.gravel()).convert("RGB").resize((side, side)))
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    mask = torch.zeros(1, 1, side, side)
    mask[..., side // 4 : side // 2, side // 8 : -side // 8] = 1
    metric = iz.create_metric("lpips-vgg")
    actual, baseline = (metric(iz.load(w)(image, mask, [0]), image) for w in (name, "pyramid"))
    assert actual < 0.95 * baseline


def test_inpaint_and_outpaint_open_no_connection(run, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It opened a connection."))
    Image.fromarray(coffee()).save("image.png")
    Image.fromarray(ellipse()).save("mask.png")
    run("inpaint", "image.png", "--mask=mask.png", "--model=lite.coco", "--out=filled.png")
    run("outpaint", "image.png", "--border=20", "--model=lite.coco", "--out=wide.png")
    assert not np.array_equal(Image.open("filled.png"), coffee())
    assert np.array_equal(np.asarray(Image.open("wide.png"))[20:-20, 20:-20], coffee())


def test_the_names_work_in_list_benchmark_and_fine_tuning(run, photos):
    assert all(name in run("list") for name in BUILTIN_WEIGHTS)
    options = {"data": photos, "size": 64, "masks": "wide"}
    result = iz.benchmark(list(BUILTIN_WEIGHTS), metrics=["psnr"], out="benchmark", **options)
    assert list(result.weights) == [*BUILTIN_WEIGHTS, "telea", "pyramid"]

    overrides = {"fine_tuning": {"best_by": "psnr", "rate": 0}}
    tuned = iz.train(init_from="lite.coco", steps=1, overrides=overrides, out="tuned", **options)
    assert tuned.progress.images == 4
    actual, expected = (read_generator(w).generator.state_dict() for w in ("tuned", "lite.coco"))
    torch.testing.assert_close(actual, expected)


def test_a_directory_with_a_built_in_name_is_reached_by_its_path():
    iz.save(iz.create_model("lama-tiny"), "./lite.coco")
    assert (iz.load("lite.coco").native_size, iz.load("./lite.coco").native_size) == (256, 64)


def test_the_example_removes_the_rocket_and_outpaints():
    subprocess.run([sys.executable, ROOT / "examples/edit_photos.py", "--out=edits"], check=True)
    rocket_body = np.s_[200:340, 205:220]
    assert data.rocket()[:, 110:][rocket_body][..., 0].mean() > 150
    assert np.asarray(Image.open("edits/removal.png"))[rocket_body][..., 0].mean() < 100
    assert Image.open("edits/outpainting.png").size == (452, 452)
