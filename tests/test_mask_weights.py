"""Weights carry the distribution of their training masks, from every source."""

import json
from pathlib import Path

import pytest
import torch
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.editing.extending import get_border_mask_types
from inpaint_zoo.masks import BorderMask, RandomBorderMask, create_mixture
from inpaint_zoo.models import LaMa
from inpaint_zoo.weights.mask_weights import compute_mask_weights
from tests.helpers import ellipse, plain_trainer


def write_mask_directory(name):
    Path(name).mkdir()
    Image.fromarray(ellipse()).save(f"{name}/mask.png")


def test_every_source_gives_the_same_weights(photos, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    write_mask_directory("no-borders")
    write_mask_directory("border")
    masks = {"wide": 2, "no-borders": 1, "./border": 1, "random-border": 0}
    iz.train("lama-tiny", data=photos, masks=masks, steps=1, out="run")
    model = iz.create_model("lama-tiny")
    plain_trainer(max_steps=1).fit(model, iz.InpaintingDataModule(photos, masks, 64, 2))
    iz.save(model, "saved")
    checkpoint = torch.load("run/last.ckpt")
    del checkpoint["inpaint_zoo"]["training_mask_weights"]
    torch.save(checkpoint, "unmigrated.ckpt")
    restored_model = LaMa.load_from_checkpoint("run/last.ckpt")
    for source in ("run", "run/last.ckpt", "unmigrated.ckpt", "saved", model, restored_model):
        inpainter = iz.load(source)
        expected = {"wide": 0.5, "no-borders": 0.25, "./border": 0.25}
        assert inpainter.training_mask_weights == expected
        assert get_border_mask_types(inpainter) == set()


def test_mask_instances_and_nested_mixtures_have_the_names_of_their_types():
    class CustomBorderMask(RandomBorderMask):
        pass

    masks = create_mixture([create_mixture(["border", CustomBorderMask()]), BorderMask()])
    assert compute_mask_weights(masks) == {"border": 0.75, "random-border": 0.25}


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("border", {"border": 1}),
        ("no-borders", {"no-borders": 1}),
        ("50% holes", {"50% holes": 1}),
        ("75% wide, 25% random-border", {"wide": 0.75, "random-border": 0.25}),
        ("33% wide, 33% a, b, 33% border", {"wide": 1 / 3, "a, b": 1 / 3, "border": 1 / 3}),
        ("100% border, 0% wide", {"border": 0.9975, "wide": 0.0025}),
    ],
)
@pytest.mark.parametrize("stored_format", [1, 2])
def test_display_string_is_migrated(description, expected, stored_format):
    iz.save(iz.create_model("lama-tiny"), "saved")
    assert iz.load("saved").training_mask_weights is None
    file = Path("saved/model.json")
    stored = json.loads(file.read_text())
    del stored["training_mask_weights"]
    stored |= {"format": stored_format, "training": {"masks": description}}
    file.write_text(json.dumps(stored))
    assert iz.load("saved").training_mask_weights == pytest.approx(expected, abs=1e-4)
