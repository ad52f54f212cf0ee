"""A benchmark in an earlier one's folder does what is left, and never reuses a stale score."""

import functools
import itertools
import os
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import inpaint_zoo as iz
from inpaint_zoo import fingerprints
from inpaint_zoo.benchmarking import continuation, scoring, store
from inpaint_zoo.data import Corpus
from inpaint_zoo.metrics.pixels import MSE, PSNR
from tests.helpers import crop, write_results


@pytest.fixture
def scored(monkeypatch):
    """A list with an item for each fill that is scored, one at a time."""
    calls, compare = [], MSE.compare
    monkeypatch.setitem(scoring.BATCH_PIXELS, "cpu", 1)
    monkeypatch.setattr(MSE, "compare", lambda *arguments: calls.append(1) or compare(*arguments))
    return calls


def interrupt(patch, cls, method, after):
    original, count = getattr(cls, method), itertools.count()

    @functools.wraps(original)
    def interrupted(*arguments):
        if next(count) == after:
            raise OSError("The power failed.")
        return original(*arguments)

    patch.setattr(cls, method, interrupted)


def test_adding_an_entry_trains_and_scores_only_that_one(photos, held_out, scored, tmp_path):
    terms = {
        "data": photos,
        "test": held_out,
        "steps": 1,
        "masks": "wide",
        "metrics": ["mse"],
        "out": "out",
    }
    first = iz.benchmark(["lama-tiny"], **terms)
    trained = (tmp_path / "out/runs/lama-tiny/last.ckpt").stat().st_mtime_ns
    scored.clear()
    second = iz.benchmark(["lama-tiny", "lama-no-ot-tiny"], **terms)
    assert len(scored) == 4
    assert set(first.scores) < set(second.scores)
    assert (tmp_path / "out/runs/lama-tiny/last.ckpt").stat().st_mtime_ns == trained


def test_stopped_scoring_goes_on_where_it_was(frozen_set, scored):
    terms = {"test": frozen_set, "masks": "wide", "metrics": ["mse"]}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="power"):
        interrupt(patch, MSE, "compare", after=5)
        iz.benchmark(out="out", **terms)
    scored.clear()
    continued = iz.benchmark(out="out", **terms)
    assert len(scored) == 4 * 2 - 5
    assert continued.scores == iz.benchmark(out="whole", **terms).scores


@pytest.mark.parametrize("saved_by_time", [False, True])
def test_stopped_training_goes_on_from_its_checkpoint(photos, monkeypatch, saved_by_time):
    terms = {
        "models": ["cmgan-tiny"],
        "data": photos,
        "steps": 5,
        "validate_every": 2,
        "save_every_minutes": 1e-9 if saved_by_time else 10,
        "metrics": ["mse"],
    }
    whole = iz.benchmark(out="whole", **terms)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="power"):
        interrupt(patch, iz.InpaintingGAN, "training_step", after=3)
        iz.benchmark(out="out", **terms)
    interrupt(
        monkeypatch, iz.InpaintingGAN, "training_step", after=2 if saved_by_time else 3
    )  # the rest
    assert iz.benchmark(out="out", **terms).scores == whole.scores


def change_weights(folder):
    tensors = load_file(folder / "run/model.safetensors")
    save_file(
        {key: value * 1.1 for key, value in tensors.items()}, folder / "run/model.safetensors"
    )


def change_photo(folder):
    Image.fromarray(crop(99)).save(folder / "photos/photo51.png")


def change_mask(folder):
    Image.fromarray(np.tri(40, k=-4, dtype=bool).T).save(folder / "holes/mask.png")


@pytest.mark.parametrize("change", [change_weights, change_photo, change_mask])
def test_changed_files_are_scored_again(change, finished_run, held_out, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run", symlinks=True)
    shutil.copytree(held_out, tmp_path / "photos")
    (tmp_path / "holes").mkdir()
    Image.fromarray(np.tri(40, k=-4, dtype=bool)).save(tmp_path / "holes/mask.png")
    terms = {"models": ["run"], "test": "photos", "masks": "holes", "metrics": ["mse"]}
    before = iz.benchmark(out="out", **terms).scores
    change(tmp_path)
    assert (
        before
        != iz.benchmark(out="out", **terms).scores
        == iz.benchmark(out="fresh", **terms).scores
    )


def test_a_changed_result_and_a_function_are_scored_again(frozen_set, scored, tmp_path):
    folder, grey = write_results(frozen_set, tmp_path / "results"), torch.tensor(0.2)
    terms = {
        "results": {"mine": folder},
        "test": frozen_set,
        "masks": "wide",
        "metrics": ["mse"],
        "out": "out",
    }
    models = {"flat": lambda image, mask: grey.expand_as(image)}
    before = iz.benchmark(models, **terms).scores
    Image.new("RGB", (64, 64), "red").save(folder / "wide/photo51.png")
    grey += 0.5
    scored.clear()
    after = iz.benchmark(models, **terms).scores
    assert [old == new for old, new in zip(before, after, strict=True)] == [
        False,
        False,
        True,
        True,
    ]
    assert len(scored) == 4 + 1


def test_other_settings_need_another_folder_or_overwrite(photos, run, refused, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    command = ("benchmark", "--data", folder, "--metrics=mse", "--size=64", "--out=out", "--models")
    run(*command, "lama-tiny", "--steps=1")
    before = (tmp_path / "out/scores.csv").read_text()
    assert "other settings" in refused(*command, "lama-tiny", "--steps=2")
    assert "other settings" in refused(*command, "lama-tiny", "--steps=1", "--seed=1")
    assert "entries" in refused(*command, "telea")
    shutil.copy(folder / "photo00.png", folder / "photo01.JPG")
    assert "other settings, photos" in refused(*command, "lama-tiny", "--steps=1")
    assert (tmp_path / "out/scores.csv").read_text() == before
    run(*command, "lama-tiny", "--steps=2", "--overwrite")
    assert (tmp_path / "out/scores.csv").read_text() != before


def test_copied_dataset_continues_and_changed_content_is_refused(photos, scored, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    options = {"steps": 1, "masks": "wide", "metrics": ["mse"], "out": "out"}
    options["overrides"] = {"generator.blocks": 1, "losses.perceptual": None}
    expected = iz.benchmark("lama-tiny", data=photos, **options)
    shutil.copytree(photos, "copy", copy_function=shutil.copyfile)
    scored.clear()
    assert iz.benchmark("lama-tiny", data="copy", **options).scores == expected.scores
    assert scored == []

    monkeypatch.setattr(continuation, "TRAINING_VERSION", fingerprints.TRAINING_VERSION + 1)
    notes = iz.benchmark("lama-tiny", data="copy", **options).notes
    assert any("lama-tiny was started with training version" in note for note in notes)

    training_images = Corpus("copy").splits.train
    shutil.copy(training_images.path(0), training_images.path(1))
    with pytest.raises(iz.UserError, match="training files"):
        iz.benchmark("lama-tiny", data="copy", **options)


def test_new_inference_or_metric_version_invalidates_scores(held_out, scored, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")

    def count_scored_predictions():
        scored.clear()
        iz.benchmark(test=held_out, size=32, masks="wide", metrics=["mse", "psnr"], out="out")
        return len(scored)

    assert count_scored_predictions() == 8
    monkeypatch.setattr(PSNR, "version", PSNR.version + 1)
    assert count_scored_predictions() == 0
    monkeypatch.setattr(MSE, "version", MSE.version + 1)
    assert count_scored_predictions() == 8
    monkeypatch.setattr(store, "INFERENCE_VERSION", store.INFERENCE_VERSION + 1)
    assert count_scored_predictions() == 8


def test_cached_content_digest_detects_a_change_with_equal_size_and_mtime(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "TIMESTAMP_RESOLUTION_NS", 0)
    file = tmp_path / "image.png"
    file.write_bytes(b"first")
    status = file.stat()
    original_digest = fingerprints.compute_content_digest([file])
    with monkeypatch.context() as patch:
        patch.setattr(fingerprints, "sha256", lambda path: pytest.fail(f"{path} was read again"))
        assert fingerprints.compute_content_digest([file]) == original_digest
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_bytes(b"other")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprints.compute_content_digest([file]) != original_digest


def test_directory_digest_depends_on_names_and_contents_only(tmp_path):
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks/a.png").write_bytes(b"first")
    original_digest = fingerprints.compute_path_digest(tmp_path / "masks")
    copy = shutil.copytree(tmp_path / "masks", tmp_path / "copy", copy_function=shutil.copyfile)
    (copy / ".DS_Store").write_bytes(b"hidden")
    assert fingerprints.compute_path_digest(copy) == original_digest
    (copy / "a.png").rename(copy / "b.png")
    assert fingerprints.compute_path_digest(copy) != original_digest
    (tmp_path / "masks/a.png").write_bytes(b"other")
    assert fingerprints.compute_path_digest(tmp_path / "masks") != original_digest
