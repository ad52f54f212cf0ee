"""Files that 0.4.0 wrote open, give the same output, resume and continue."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import inpaint_zoo as iz
from inpaint_zoo import migrations
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.shards.index import read_index
from inpaint_zoo.editing.harmonizers.singan import SinGANHarmonizer
from inpaint_zoo.models import LaMa
from inpaint_zoo.models.singan import Pyramid
from inpaint_zoo.training import catalogue
from inpaint_zoo.training.folder import read_stored_config, write_config
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.resuming import list_recipe_changes
from inpaint_zoo.weights.checkpoint import read_checkpoint

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
STORED_ROOT = "/tmp/format-1"
STORED_RECIPE_NOTE = "has changed since inpaint-zoo 0.4.0 stored this run"

# The options of the commands in fixtures/write_format_1.py.
OVERRIDES = [
    "generator.width?=2",
    "generator.blocks?=1",
    "generator.bottleneck?=8",
    "discriminator.width?=2",
    "losses.perceptual?=null",
]
COMMON_OPTIONS = {"data": "images", "precision": 32, "overrides": OVERRIDES, "progress": False}
TRAIN_OPTIONS = COMMON_OPTIONS | {"size": 32, "steps": 4, "out": "warm-start-run", "resume": True}
BENCHMARK_OPTIONS = COMMON_OPTIONS | {"size": 64, "steps": 3, "masks": "wide", "metrics": ["mse"]}
BENCHMARK_OPTIONS |= {"out": "benchmark", "device": "cpu"}
BENCHMARK_MODELS = ["lama-small", "context-encoder-small"]


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    """The copies still name `STORED_ROOT`, like those of a user who has moved the dataset."""
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("WANDB_MODE", "disabled")


@pytest.fixture
def changed_overlays(tmp_path, monkeypatch):
    """Replace every `-small` overlay with one that differs from 0.4.0's."""
    configs = shutil.copytree(catalogue.configs_folder(), tmp_path / "configs")
    for file in configs.glob("*/overlays/small.yaml"):
        overlay = catalogue.read_yaml(file.with_name("tiny.yaml"))
        overlay |= {"batch_size": 1, "generator_wrapper": {"class": "WarmStart", "gain": 0.5}}
        write_config(overlay, file)
    monkeypatch.setattr(catalogue, "configs_folder", lambda: configs)
    catalogue.shipped_recipes.cache_clear()
    yield
    catalogue.shipped_recipes.cache_clear()


def relocate_paths(directory):
    """Make the stored paths point to the copy of the images."""
    root = str(Path.cwd())
    for file in (*Path(directory).rglob("*.json"), *Path(directory).rglob("*.yaml")):
        file.write_text(file.read_text().replace(STORED_ROOT, root))
    for file in Path(directory).rglob("last.ckpt"):
        checkpoint = torch.load(file)
        recipe = checkpoint["inpaint_zoo_run"]["recipe"]
        recipe["data"] = recipe["data"].replace(STORED_ROOT, root)
        torch.save(checkpoint, file)


def read_image():
    return np.array(Image.open("images/image0.png"))


def assert_stored_output(weights, name, tolerance=1e-4):
    image = torch.from_numpy(read_image()).permute(2, 0, 1)[None] / 255
    mask = torch.zeros(1, 1, 64, 64)
    mask[..., 20:44, 24:48] = 1
    actual = iz.load(weights, "cpu", 32)(image, mask, [7])[0, :, 20:44, 24:48]
    np.testing.assert_allclose(actual, np.load("outputs.npz")[name], rtol=0, atol=tolerance)


def get_scores(result):
    return {score.model: score.value for score in result.scores if score.metric == "mse"}


@pytest.mark.parametrize(
    "weights",
    ["weights", "warm-start-run", "warm-start-run/last.ckpt", "ema-run", "ema-run/last.ckpt"],
)
def test_weights_give_the_stored_output(weights):
    assert_stored_output(weights, Path(weights).parts[0])


def test_lightning_loads_a_checkpoint():
    model = LaMa.load_from_checkpoint("warm-start-run/last.ckpt")
    assert model.progress.steps == 2
    assert_stored_output(model, "warm-start-run")


def test_ema_run_resumes_without_options():
    relocate_paths("ema-run")
    assert iz.train(out="ema-run", resume=True, device="cpu", progress=False).progress.steps == 4
    assert_stored_output("ema-run", "ema-run-resumed", tolerance=1e-3)
    stored_format = torch.load("ema-run/last.ckpt")["inpaint_zoo"]["format"]
    assert stored_format == migrations.CHECKPOINT_FORMAT


def test_original_train_command_resumes():
    iz.train("lama-small", device="cpu", **TRAIN_OPTIONS)
    assert_stored_output("warm-start-run", "warm-start-run-resumed", tolerance=1e-3)


def test_original_train_command_resumes_after_overlay_change(changed_overlays, caplog):
    iz.train("lama-small", device="cpu", **TRAIN_OPTIONS)
    assert_stored_output("warm-start-run", "warm-start-run-resumed", tolerance=1e-3)
    assert STORED_RECIPE_NOTE in caplog.text
    assert STORED_RECIPE_NOTE in Path("warm-start-run/notes.txt").read_text()
    # The checkpoint now has the current format. A recipe file with that base also matches it.
    Path("derived.yaml").write_text("base: lama-small")
    assert iz.train("derived.yaml", **TRAIN_OPTIONS | {"steps": 5}).progress.steps == 5


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("lama-small", {"seed": 1}, "saved: seed was 0 and is now 1. Resume"),
        ("lama-small", {"size": None}, "saved: size was 32 and is now 128. Resume"),
        ("lama-small", {"overrides": [*OVERRIDES, "generator_wrapper.gain=0.5"]}, "gain was 0.3"),
        ("lama-ot-small", {}, "masks was None and is now object-aware"),
    ],
)
def test_conflicting_train_options_are_refused(model, options, message, changed_overlays, caplog):
    with pytest.raises(iz.UserError, match=message):
        iz.train(model, **TRAIN_OPTIONS | options)
    assert STORED_RECIPE_NOTE not in caplog.text


def test_new_run_does_not_use_released_overlays(changed_overlays):
    write_config(Recipe.load("lama-small", "0.4.0").values, Path("explicit.yaml"))
    options = TRAIN_OPTIONS | {"out": "new-run", "steps": 1}
    iz.train("explicit.yaml", **options | {"resume": False})
    with pytest.raises(iz.UserError, match="recipe has changed"):
        iz.train("lama-small", **options)


def test_released_overlays_reproduce_every_small_recipe(changed_overlays):
    for name, stored_recipe in json.loads(Path("small-recipes.json").read_text()).items():
        recipe = Recipe.load(name, "0.4.0").resolved()
        assert list_recipe_changes(migrations.migrate_recipe(stored_recipe), recipe) == [], name


def test_fine_tuning_starts_from_a_stored_run(changed_overlays):
    overrides = {"fine_tuning": {"best_by": "psnr", "rate": 0}}
    options = COMMON_OPTIONS | {"overrides": overrides}
    iz.train(init_from="warm-start-run", out="tuned", steps=1, **options)
    assert_stored_output("tuned", "warm-start-run")


def test_original_benchmark_command_continues():
    relocate_paths("benchmark")
    finished_checkpoint = Path("benchmark/runs/lama-small/last.ckpt").read_bytes()
    result = iz.benchmark(BENCHMARK_MODELS, **BENCHMARK_OPTIONS)
    assert get_scores(result) == pytest.approx(EXPECTED["continued benchmark"], rel=5e-3)
    assert Path("benchmark/runs/lama-small/last.ckpt").read_bytes() == finished_checkpoint


def test_benchmark_continues_after_overlay_change_and_dataset_move(changed_overlays, caplog):
    models = [*BENCHMARK_MODELS, "lama-no-ot-small"]
    options = BENCHMARK_OPTIONS | {"metrics": ["mse", "psnr"]}
    result = iz.benchmark(models, **options)
    scores = get_scores(result)
    del scores["lama-no-ot-small"]
    assert scores == pytest.approx(EXPECTED["continued benchmark"], rel=5e-3)
    notes = [note for note in result.notes if STORED_RECIPE_NOTE in note]
    assert len(notes) == 2
    for name, note in zip(BENCHMARK_MODELS, notes, strict=True):
        assert name in note
        assert note in caplog.text
        assert note in Path("benchmark/scores.md").read_text()
    # The added model has today's overlay, and the batch size of the stored runs.
    added_recipe = read_stored_config(Path("benchmark/runs/lama-no-ot-small"))
    assert (added_recipe["generator_wrapper"]["gain"], added_recipe["batch_size"]) == (0.5, 4)
    repeated = iz.benchmark(models, **options)
    assert (get_scores(repeated), repeated.notes) == (get_scores(result), result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 4}, "code: steps was 3 and is now 4. Choose"),
        ({"batch_size": 1}, "code: batch_size was 4 and is now 1. Choose"),
        ({"overrides": [*OVERRIDES, "generator_wrapper.steered=false"]}, "steered was True"),
        ({"metrics": ["psnr"]}, "would lose the metrics mse"),
    ],
)
def test_conflicting_benchmark_options_are_refused(options, message, changed_overlays):
    with pytest.raises(iz.UserError, match=message):
        iz.benchmark(BENCHMARK_MODELS, **BENCHMARK_OPTIONS | options)


def test_benchmark_refuses_other_training_images():
    Corpus("images").splits.train.path(0).unlink()
    with pytest.raises(iz.UserError, match="training images have other names"):
        iz.benchmark(BENCHMARK_MODELS, **BENCHMARK_OPTIONS)


def test_benchmark_refuses_other_test_images_at_a_new_path():
    Image.new("RGB", (64, 64), "red").save(Corpus("images").splits.test.path(0))
    with pytest.raises(iz.UserError, match=f"test photos: {STORED_ROOT}"):
        iz.benchmark(BENCHMARK_MODELS, **BENCHMARK_OPTIONS)


def test_finished_run_without_checkpoint_continues_only_at_its_data_path():
    Path("benchmark/runs/lama-small/last.ckpt").unlink()
    with pytest.raises(iz.UserError, match=f"data was {STORED_ROOT}"):
        iz.benchmark("lama-small", **BENCHMARK_OPTIONS)
    relocate_paths("benchmark")
    score = get_scores(iz.benchmark("lama-small", **BENCHMARK_OPTIONS))["lama-small"]
    assert score == pytest.approx(EXPECTED["continued benchmark"]["lama-small"], rel=5e-3)


def test_frozen_set_opens():
    cases = list(Corpus(None, "frozen-set").test_cases(None, None, 0).cases())
    assert [case.name for case in cases] == [f"image{index}" for index in range(8)]
    for case in cases:
        stored_input = np.array(Image.open(f"frozen-set/inputs/wide/{case.name}.png"))
        assert np.array_equal(case.pixels * ~case.holes["wide"][..., None], stored_input)


def test_annotations_and_shards_contain_the_same_images_and_instances():
    def load_images(data):
        images = Corpus(data).training_photos(with_instances=True)
        return {images.name(index): images.load(index, 64) for index in range(len(images))}

    from_files, from_shards = load_images("images"), load_images("shards")
    assert from_files.keys() == from_shards.keys()
    for name, image in from_files.items():
        # 305 pixels lie within the radius of 10.
        assert image.instances.sum((1, 2)).tolist() == [305]
        assert np.array_equal(image.instances, from_shards[name].instances)
        assert np.array_equal(image.pixels, from_shards[name].pixels)


def test_study_votes_are_counted():
    shares = iz.tally("study", "votes").shares
    assert {share.entry: share.votes for share in shares} == EXPECTED["votes"]


def test_singan_pyramid_gives_the_stored_output():
    harmonizer = SinGANHarmonizer("published", "singan.safetensors", "cpu", progress=False)
    actual = iz.outpaint(read_image(), model="pyramid", right=16, harmonize=harmonizer)[:, 64:]
    np.testing.assert_allclose(actual.astype(int), np.load("outputs.npz")["singan"], atol=1)


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("weights/model.json", lambda: iz.load("weights")),
        ("benchmark/benchmark.json", lambda: iz.benchmark([], **BENCHMARK_OPTIONS)),
        (
            "benchmark/runs/lama-small/model.json",
            lambda: iz.benchmark("lama-small", **BENCHMARK_OPTIONS),
        ),
        ("frozen-set/manifest.json", lambda: Corpus(None, "frozen-set").test_cases(None, None, 0)),
        (
            "images/annotations/model-labelled/about.json",
            lambda: Corpus("images").training_photos(with_instances=True),
        ),
        ("shards/train/000000.index.json", lambda: read_index(Path("shards/train/000000.tar"))),
        ("study/key.json", lambda: iz.tally("study", "votes")),
        ("votes/0.json", lambda: iz.tally("study", "votes")),
    ],
)
def test_newer_json_format_is_refused(file, read):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | {"format": 99}))
    with pytest.raises(iz.UserError, match="format 99, from a newer inpaint-zoo"):
        read()


def test_newer_checkpoint_and_singan_formats_are_refused():
    checkpoint = torch.load("warm-start-run/last.ckpt")
    checkpoint["inpaint_zoo"]["format"] = 99
    torch.save(checkpoint, "newer.ckpt")
    with safe_open("singan.safetensors", "pt") as stored:
        metadata = json.loads(stored.metadata()["singan"]) | {"format": 99}
    save_file(load_file("singan.safetensors"), "newer.singan", {"singan": json.dumps(metadata)})
    for read, file in (
        (read_checkpoint, "newer.ckpt"),
        (LaMa.load_from_checkpoint, "newer.ckpt"),
        (Pyramid.load, "newer.singan"),
    ):
        with pytest.raises(iz.UserError, match="format 99, from a newer inpaint-zoo"):
            read(Path(file))


def test_stored_recipe_without_fine_tuning_migrates_idempotently():
    recipe = read_stored_config(Path("warm-start-run")) | {"init_from": "weights"}
    del recipe["fine_tuning"]
    write_config(recipe, Path("config.yaml"))
    assert Recipe.load("config.yaml").settings.tuning is None
    migrated = migrations.migrate_recipe(recipe)
    assert migrations.migrate_recipe(migrated) == migrated
    assert migrations.migrate_recipe({"init_from": "weights"}) == {"init_from": "weights"}
