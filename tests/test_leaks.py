"""A benchmark finds test images in the record that a run stored."""

import json
import shutil
import threading
from pathlib import Path

import pytest

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.training import image_hashing
from inpaint_zoo.training.image_hashing import compute_image_digests
from inpaint_zoo.weights import read_generator
from inpaint_zoo.weights.image_record import IMAGE_RECORD
from tests.helpers import signal_after, write_photos

RECIPE = "context-encoder-rec-tiny"
OVERRIDES = ["validation_metrics=[mse]", "fine_tuning.best_by=mse"]
NO_RECORD = "was trained on the test photos: it has no record of its training images."


@pytest.fixture(autouse=True)
def disable_wandb(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")


@pytest.fixture(scope="module")
def base_run(photos, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_MODE", "disabled")
        return train_run(RECIPE, data=photos, out=tmp_path_factory.mktemp("runs") / "base").folder


@pytest.fixture(scope="module")
def leaked_images(photos, tmp_path_factory):
    """Two renamed training images of `base_run`, and one other image."""
    directory = write_photos(tmp_path_factory.mktemp("leaked"), 1, first=90)
    for index in range(2):
        file = Corpus(photos).splits.train.path(index)
        shutil.copy(file, directory / f"renamed{index}{file.suffix}")
    return directory


def train_run(*recipe, steps=1, **options):
    return iz.train(*recipe, steps=steps, overrides=OVERRIDES, progress=False, **options)


def list_leak_notes(models, test, **options):
    result = iz.benchmark(models, test=test, masks="wide", metrics=["mse"], size=64, **options)
    return [note for note in result.notes if "trained on" in note]


def test_fine_tuned_run_inherits_the_record(base_run, leaked_images):
    train_run(init_from=base_run, data=write_photos(Path("other"), 8, first=30), out="tuned")
    shutil.copy("tuned/last.ckpt", "copy.ckpt")
    models = {"base": base_run, "tuned": "tuned", "checkpoint": "copy.ckpt"}
    expected = [f"{name} was trained on 2 of these test photos." for name in models]
    assert list_leak_notes(models, leaked_images) == expected
    own_count = len(Corpus("other").splits.train)
    base_count = len(read_generator(base_run).image_record.digests)
    assert len(read_generator("tuned").image_record.digests) == base_count + own_count


def test_recipe_is_checked_through_its_initial_weights(base_run, leaked_images):
    options = {"init_from": base_run, "data": write_photos(Path("other"), 8, first=30), "steps": 1}
    assert list_leak_notes([RECIPE], leaked_images, overrides=OVERRIDES, **options) == [
        f"{RECIPE}, which starts from base, was trained on 2 of these test photos."
    ]


def test_later_changes_to_the_data_directory_do_not_affect_the_result(photos):
    training_images = Corpus(shutil.copytree(photos, "images")).splits.train
    train_run(RECIPE, data="images", out="run")
    Path("moved").mkdir()
    for index in range(3):
        shutil.move(training_images.path(index), "moved")
    shutil.copytree(write_photos(Path("added"), 5, first=60), "images", dirs_exist_ok=True)
    assert list_leak_notes(["run"], "moved") == ["run was trained on 3 of these test photos."]
    assert list_leak_notes(["run"], "added") == []


def test_resumed_run_records_both_versions_of_a_file(base_run, photos, leaked_images):
    shutil.copytree(base_run, "run", symlinks=True)
    training_images = Corpus(shutil.copytree(photos, "edited")).splits.train
    shutil.copy(leaked_images / "photo90.png", training_images.path(0))
    train_run(out="run", resume=True, steps=2, data="edited")
    assert list_leak_notes(["run"], leaked_images) == ["run was trained on 3 of these test photos."]


def test_shards_and_frozen_sets_match_by_their_original_files(photos, leaked_images):
    iz.pack(photos, out="shards")
    train_run(RECIPE, data="shards", out="run")
    iz.freeze(leaked_images, "wide", 64, out="frozen")
    assert list_leak_notes(["run"], "frozen") == ["run was trained on 2 of these test photos."]


def test_weights_without_a_valid_record_cannot_be_checked(base_run, photos, leaked_images):
    names = ["missing", "truncated", "mismatched"]
    for name in names:
        shutil.copytree(base_run, name, symlinks=True)
    Path("missing", IMAGE_RECORD).unlink()
    Path("truncated", IMAGE_RECORD).write_bytes((base_run / IMAGE_RECORD).read_bytes()[:200])
    train_run(init_from="missing", data=photos, out="tuned")
    shutil.copy(Path("tuned", IMAGE_RECORD), "mismatched")
    iz.save(read_generator(base_run).generator, "bare")
    *notes, leak_note, partial_note = list_leak_notes([*names, "bare", "tuned"], leaked_images)
    assert notes == [f"It cannot be checked whether {n} {NO_RECORD}" for n in [*names, "bare"]]
    assert leak_note == "tuned was trained on 2 of these test photos."
    assert partial_note.startswith("It cannot be checked whether tuned was")


def test_large_data_set_records_exactly_the_sampled_images(monkeypatch):
    """A timeout of 0 stands for a data set that is too large to hash at the end of the run."""
    monkeypatch.setattr(image_hashing, "UNSAMPLED_TIMEOUT_SECONDS", 0)
    loaded_files, load = [], PhotoSet.load

    def record_load(self, index, short_side, draft=False):
        if sampling.is_set() and draft:
            loaded_files.append(self.path(index))
        return load(self, index, short_side, draft)

    def start_sampling(self):
        sampling.set()
        return train_dataloader(self)

    sampling, train_dataloader = threading.Event(), iz.InpaintingDataModule.train_dataloader
    monkeypatch.setattr(PhotoSet, "load", record_load)
    monkeypatch.setattr(iz.InpaintingDataModule, "train_dataloader", start_sampling)
    options = {"data": write_photos(Path("images"), 40), "batch_size": 2, "steps": 5, "out": "run"}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        signal_after(patch, 2)
        train_run(RECIPE, **options)
    assert len(read_generator("run").image_record.digests) == 4
    sampling.clear()
    train_run(RECIPE, resume=True, **options)
    record = read_generator("run").image_record
    assert record.is_complete
    assert set(record.digests) == set(compute_image_digests(loaded_files))
    assert len(record.digests) == 10


def test_hashing_does_not_block_a_step(photos, monkeypatch):
    last_step_started, training_step = threading.Event(), iz.InpaintingGAN.training_step

    def wait_and_hash(files):
        assert last_step_started.wait(timeout=30)
        return compute_image_digests(files)

    def record_step(self, batch):
        if self.progress.steps == 2:
            last_step_started.set()
        training_step(self, batch)

    monkeypatch.setattr(image_hashing, "compute_image_digests", wait_and_hash)
    monkeypatch.setattr(iz.InpaintingGAN, "training_step", record_step)
    train_run(RECIPE, data=photos, steps=3, out="run")
    assert len(read_generator("run").image_record.digests) == len(Corpus(photos).splits.train)


def test_model_json_has_no_absolute_path(base_run, photos):
    text = (base_run / "model.json").read_text()
    assert str(photos.parent) not in text
    assert json.loads(text)["training"]["data"] == photos.name
