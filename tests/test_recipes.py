import json
import re

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.generators import PyramidFill, WarmStart
from inpaint_zoo.training.catalogue import recipe_groups, shipped_recipes
from inpaint_zoo.training.recipe import Recipe
from tests.helpers import batch
from tests.oracles import strengthen


def flattened(values, prefix=""):
    flat = {}
    for key, value in values.items():
        is_nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_nested else {prefix + key: value}
    return flat


def differences(first, second):
    """Return where two recipes differ. A loss that only one of them has counts once."""
    a, b = (flattened(Recipe.load(name).resolved()) for name in (first, second))
    keys = {key for key in a | b if a.get(key) != b.get(key)}
    return {".".join(key.split(".")[:2]) for key in keys}


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_recipe_trains_through_the_command_at_toy_size(name, run, photos, tmp_path):
    run("train", "--model", f"{name}-tiny", "--data", photos, "--steps=2", "--out=run")
    assert json.loads((tmp_path / "run/model.json").read_text())["training"]["steps"] == 2
    assert iz.load("run")(*batch()).isfinite().all()


@pytest.mark.parametrize("family", ["cmgan", "comodgan", "lama", "context-encoder"])
def test_the_small_recipes_train_through_the_command(family, run, photos):
    run(
        "train",
        "--model",
        f"{family}-small",
        "--data",
        photos,
        "--steps=4",
        "--size=64",
        "--out=run",
    )
    assert isinstance(iz.load("run").fill, WarmStart)


NEIGHBOURS = [
    ("cmgan-baseline", "cmgan-masked-r1", "losses.r1"),
    ("cmgan-masked-r1", "cmgan-s", "generator.modulation"),
    ("cmgan-masked-r1", "cmgan-g-g", "generator.decoder_level"),
    ("cmgan-s", "cmgan-g-s", "generator.decoder_level"),
    ("cmgan-g-g", "cmgan-g-stylemap", "generator.modulation"),
    ("cmgan-g-stylemap", "cmgan-g-spade", "generator.modulation"),
    ("cmgan-g-stylemap", "cmgan-g-s-plain", "generator.modulation"),
    ("cmgan-g-s-plain", "cmgan-g-s", "generator.modulation"),
    ("cmgan-g-s", "cmgan-perceptual", "losses.perceptual"),
    ("cmgan-perceptual", "cmgan-ot", "generator.encoder_level"),
    ("cmgan", "cmgan-ot", "masks"),
    ("cmgan-wide", "cmgan-free-form", "masks"),
    ("comodgan-no-ot", "comodgan-ot", "masks"),
    ("lama-no-ot", "lama-ot", "masks"),
]


@pytest.mark.parametrize("suffix", ["", "-small", "-tiny"])
@pytest.mark.parametrize(("first", "second", "part"), NEIGHBOURS)
def test_an_ablation_differs_from_its_neighbour_in_one_part(first, second, part, suffix):
    assert differences(first + suffix, second + suffix) == {part}


@pytest.mark.parametrize(("first", "second", "part"), NEIGHBOURS[:10])
def test_that_part_changes_what_training_computes(first, second, part):
    def objective(name):
        torch.manual_seed(0)
        real, mask = batch()
        model = iz.create_model(f"{name}-tiny")
        step = iz.Step(
            real,
            model.generator(real * (1 - mask), mask, iz.Noise(real)),
            mask,
            iz.Noise(real),
            model.discriminator,
        )
        terms = model.losses.values()
        return sum(
            t(step, model.discriminator) if isinstance(t, iz.Regularizer) else t(step)
            for t in terms
        )

    assert objective(first) == objective(first) != objective(second)


def test_the_group_holds_table_2_s_thirteen_different_rows():
    rows = recipe_groups()["table2"]
    assert len({json.dumps(Recipe.load(name).resolved(), sort_keys=True) for name in rows}) == 13


PAPER_RECIPES = [name for name in shipped_recipes() if name not in ("cloning", "lite")]


@pytest.mark.parametrize("name", iz.list_models())
def test_no_recipe_trains_on_a_metric_s_network(name):
    text = json.dumps(Recipe.load(name).resolved() | {"fine_tuning": None})
    assert not re.search("vgg|dino|alex|inception", text)


@pytest.mark.parametrize("name", PAPER_RECIPES)
def test_the_wrapper_of_a_small_recipe_has_no_parameters(name):
    wrapper = iz.create_model(f"{name}-small").generator
    assert list(wrapper.parameters()) == list(wrapper.generator.parameters())


def test_the_cloning_recipe_equals_a_cloning_wrapper_without_a_generator():
    cloning = strengthen(iz.create_model("cloning").generator)
    wrapper = WarmStart(PyramidFill(), gain=1e-9, cloning_rate=2, steered=True)
    wrapper.load_state_dict(cloning.state_dict())
    image, mask = batch()
    actual = iz.load(cloning, precision=32)(image, mask)
    torch.testing.assert_close(actual, iz.load(wrapper, precision=32)(image, mask))
    assert (actual - iz.load("pyramid")(image, mask)).abs().max() > 0.01


@pytest.mark.parametrize(("long_range", "has_texture"), [(False, False), (True, True)])
def test_only_long_range_cloning_reaches_the_centre_of_a_thick_hole(long_range, has_texture):
    generator = iz.create_model("cloning", generator={"long_range": long_range}).generator
    generator.cloning.detail.strength.data.fill_(0.5)
    image = torch.rand(1, 3, 256, 256, generator=torch.Generator().manual_seed(0))
    mask = torch.zeros(1, 1, 256, 256)
    mask[..., 40:216, 40:216] = 1
    centre = iz.load(generator)(image, mask)[..., 120:136, 120:136]
    assert (centre.diff().abs().mean() > 0.02) == has_texture


@pytest.mark.parametrize("name", PAPER_RECIPES)
def test_the_papers_recipes_have_no_warm_start_and_their_overlays_name_other_trunks(name):
    paper, small, tiny = (
        flattened(Recipe.load(name + s).resolved()) for s in ("", "-small", "-tiny")
    )
    assert "generator_wrapper.class" not in paper
    assert small["generator_wrapper.class"] == "WarmStart"
    trunks = [values.get("losses.perceptual.trunk") for values in (paper, small, tiny)]
    if name.startswith("context-encoder"):
        assert trunks == [None, "resnet18.a1_in1k", None]
    else:
        assert trunks in ([None] * 3, ["ade20k", "resnet18.a1_in1k", "test_resnet"])


def test_a_file_holds_only_its_departures(tmp_path):
    (tmp_path / "parent.yaml").write_text("base: lama-tiny\nlosses: {l1: {hole: 2}, r1: null}")
    (tmp_path / "sub").mkdir()
    text = "base: ../parent.yaml\r\ngenerator_optimizer:\r\n  learning_rate: 3e-4\r\n"
    (tmp_path / "sub/child.yaml").write_text(text, encoding="utf-8-sig")
    model = iz.create_model("sub/child.yaml", ["generator.blocks=2"])
    assert (model.losses["l1"].hole, model.losses["l1"].weight) == (2, 10)
    assert (model.generator_optimizer.learning_rate, model.generator_optimizer.clip) == (3e-4, 1)
    assert "r1" not in model.losses
    assert len(model.generator.blocks) == 2


def test_naming_another_class_drops_the_old_one_s_options():
    model = iz.create_model("cmgan-tiny", generator={"class": "LaMaGenerator", "width": 4})
    assert type(model.generator).__name__ == "LaMaGenerator"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: lama-tiny\ngenerator: {widht: 3}", "Did you mean 'generator.width'"),
        ("base: lama-tiny\nbatchsize: 3", "Did you mean 'batch_size'"),
        ("base: lama-tiny\ngenerator: {width: -3}", "'generator.width' cannot be -3"),
        ("base: lama-tiny\ngenerator: {class: L1Loss}", "'generator' cannot be L1Loss"),
        ("base: lama-tiny\ngenerator: {class: LamaGenerator}", "Did you mean 'LaMaGenerator'"),
        ("base: lama-tiny\ngenerator: {class: nowhere.Net}", "Cannot import the class nowhere.Net"),
        ("base: lama-tiny\nlosses: {perceptal: {weight: 1}}", "losses.perceptal"),
        ("base: lama-tiny\nlosses: {l1: {weight: '1,5'}}", "'losses.l1.weight' cannot be '1,5'"),
        ("base: lama-tiny\nsize: 64\nsize: 32", "line 3"),
        ("base: mine.yaml", "its own base"),
        ("class: Lama", "Did you mean 'LaMa'"),
        ("size: 64", "needs the option 'generator'"),
        ("", "key: value"),
    ],
)
def test_a_mistake_in_a_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(iz.UserError, match=message):
        iz.create_model("mine.yaml")
