"""Mask classes in recipes and in `iz.train`."""

import sys
from pathlib import Path

import numpy as np
import pytest

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.masks import MaskGenerator, WideMask, create_mixture
from inpaint_zoo.training.folder import read_stored_config
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.run import Run

RECIPE = "context-encoder-rec-tiny"
PLUGIN = """
import numpy as np
from inpaint_zoo.masks import MaskGenerator

class Columns(MaskGenerator):
    def __init__(self, count: int = 4):
        self.count = count

    def draw(self, size, rng, instances):
        return np.indices(size)[1] < self.count
"""


class Rows(MaskGenerator):
    def __init__(self, count: int = 4):
        self.count = count

    def draw(self, size, rng, instances):
        return np.indices(size)[0] < self.count


ROWS = f"{__name__}.Rows"


def load_mixture(recipe):
    """Return the training masks of `recipe` after a round trip through its resolved values."""
    return create_mixture(Recipe("stored", recipe.resolved()).settings.training_masks)


@pytest.mark.parametrize(
    ("masks", "shares", "row_count"),
    [
        (Rows, {"Rows": 1}, 4),
        (Rows(7), {"Rows": 1}, 7),
        ({"class": ROWS, "count": 7}, {"Rows": 1}, 7),
        ([Rows(7), "wide"], {"Rows": 0.5, "wide": 0.5}, 7),
        ({Rows(7): 1, "wide": 3}, {"Rows": 0.25, "wide": 0.75}, 7),
        ([(Rows(7), 1), (WideMask, 3)], {"Rows": 0.25, "WideMask": 0.75}, 7),
        ([{"mask": {"class": ROWS}, "weight": 3}, "thin"], {"Rows": 0.75, "thin": 0.25}, 4),
    ],
)
def test_every_form_of_a_mask_class_survives_storage(masks, shares, row_count):
    mixture = load_mixture(Recipe.load(RECIPE).with_options(masks=masks))
    assert mixture.shares == shares
    assert mixture.kinds["Rows"].count == row_count


@pytest.mark.parametrize("option", ["masks", "default_masks"])
def test_a_dotted_override_edits_a_spec_and_a_whole_value_replaces_it(option):
    recipe = Recipe.load(RECIPE).changed([f"{option}.class={ROWS}", f"{option}.count=9"])
    assert load_mixture(recipe).kinds["Rows"].count == 9
    assert load_mixture(recipe.changed(f"{option}={{thin: 1}}")).shares == {"thin": 1}


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"class": "L1Loss"}, "'masks' cannot be L1Loss"),
        ({"class": ROWS, "cont": 1}, "Did you mean 'masks.count'"),
        ({"wide": "half"}, "'masks' cannot be"),
        ([{"wide": 1}], "has the keys"),
    ],
)
def test_an_invalid_mask_spec_is_refused(masks, message):
    with pytest.raises(iz.UserError, match=message):
        iz.train(RECIPE, masks=masks, steps=1, out="run")


def test_a_run_trains_validates_and_resumes_with_a_mask_instance(photos, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    hole_areas, training_step = [], iz.InpaintingGAN.training_step

    def record_step(model, batch):
        hole_areas.append(set(batch["mask"].sum((1, 2, 3)).tolist()))
        training_step(model, batch)

    monkeypatch.setattr(iz.InpaintingGAN, "training_step", record_step)
    iz.train(RECIPE, data=photos, masks=Rows(7), steps=1, out="run")
    assert read_stored_config(Path("run"))["masks"] == {"class": ROWS, "count": 7}
    run = iz.train(out="run", resume=True, steps=2)
    assert hole_areas == [{7 * 64}] * 2
    assert any("Rows" in key for key in run.validation)
    with pytest.raises(iz.UserError, match="masks"):
        iz.train(out="run", resume=True, steps=3, masks=Rows(8))


def test_a_recipe_imports_its_mask_class_and_the_fingerprint_covers_the_source(photos, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("column_masks.py").write_text(PLUGIN)
    Path("recipe.yaml").write_text(
        f"base: {RECIPE}\nsteps: 1\nmasks: [wide, {{class: column_masks.Columns, count: 5}}]"
    )
    run = Run(Recipe.load("recipe.yaml"), Corpus(photos))
    assert run.masks.kinds["Columns"].count == 5
    fingerprint = run.fingerprint
    Path("column_masks.py").write_text(PLUGIN.replace("<", "<="))
    assert Run(Recipe.load("recipe.yaml"), Corpus(photos)).fingerprint != fingerprint
