"""A run that is stopped, killed or starved of disk goes on as if it had not been."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.training.folder import lock_run_directory
from inpaint_zoo.training.recipe import Recipe
from inpaint_zoo.training.resuming import list_recipe_changes
from inpaint_zoo.weights.checkpoint import read_checkpoint
from tests.helpers import checkpoint_state, metrics_of, signal_after, write_photos
from tests.wandb_file import read_history, read_records

# R1 falls on steps 1, 4 and 7, validation on 4 and 8, and an epoch has 8 batches or 9.
OFTEN = {"losses.r1?": {"interval": 3}, "validate_every": 4}


def assert_same_run(first, second):
    torch.testing.assert_close(checkpoint_state(first), checkpoint_state(second), atol=0, rtol=0)
    files = (Path(folder, "model.safetensors").read_bytes() for folder in (first, second))
    assert len(set(files)) == 1


@pytest.mark.parametrize("family", ["cmgan", "comodgan", "lama", "context-encoder"])
def test_an_interrupted_run_equals_a_whole_one_bit_for_bit(family, photos, monkeypatch):
    changes = OFTEN | {
        "discriminator_augmentation": {"class": "AdaptiveAugmentation", "images": 9, "target": 0.01}
    }
    terms = {"data": photos, "steps": 11, "overrides": changes}
    whole = iz.train(f"{family}-tiny", out="whole", **terms)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        signal_after(patch, 3)
        iz.train(f"{family}-tiny", out="parts", **terms)
    assert read_checkpoint(Path("parts/last.ckpt"))["global_step"] == 3
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        signal_after(patch, 8, signal.SIGINT)
        iz.train(out="parts", resume=True, workers=2)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    parts = iz.train(f"{family}-tiny", out="parts", resume=True, **terms)
    assert_same_run("whole", "parts")
    assert parts.validation == whole.validation
    assert metrics_of("parts")[
        "val/wide/psnr" if "lama" in family else next(iter(parts.validation))
    ].keys() == {4, 8, 11}
    tracked = list(Path("parts/wandb").glob("offline-run-*/*.wandb"))
    assert len({file.name for file in tracked}) == 1
    records = [list(read_records(file)) for file in sorted(tracked)]
    exit_codes = [r.exit.exit_code for piece in records for r in piece if r.HasField("exit")]
    assert exit_codes == [0, 0, 0]
    first_records = [next(r.run for r in piece if r.HasField("run")) for piece in records]
    assert [record.resume for record in first_records] == [False, True, True]
    assert 11 in [step for file in tracked for step in read_history(file)["step"]]


def test_a_larger_budget_goes_on_and_a_changed_recipe_does_not(photos, run, refused):
    train = ("train", "--model=lama-tiny", "--data", photos)
    assert "no checkpoint in run" in refused(*train, "--steps=2", "--out=run", "--resume")
    run(*train, "--steps=2", "--out=run")
    assert "--resume" in refused(*train, "--steps=4", "--out=run")
    assert "has spent its budget" in run("train", "--out=run", "--resume")
    changed = refused(*train, "--steps=4", "--out=run", "--resume", "--set=losses.l1.weight=3")
    assert "losses.l1.weight was 10.0 and is now 3" in changed
    other = write_photos(Path("other"), 9)
    assert "photos are not the same" in refused("train", "--out=run", "--resume", "--data", other)
    assert "contradict" in refused("train", "--out=run", "--resume", "--overwrite")
    shutil.copytree(photos, "moved")
    assert "Resuming at step 2" in run(
        "train", "--out=run", "--resume", "--steps=4", "--data=moved"
    )
    run(*train, "--steps=4", "--out=whole")
    assert_same_run("run", "whole")


def test_a_checkpoint_without_a_run_s_record_resumes_from_its_config(photos):
    iz.train("cmgan-tiny", data=photos, steps=2, out="run")
    checkpoint = torch.load("run/last.ckpt")
    record = checkpoint["inpaint_zoo"]
    del (
        checkpoint["inpaint_zoo_run"],
        record["discriminator_warm_up"],
        record["progress"]["skipped"],
    )
    record["format"] = 1
    torch.save(checkpoint, "run/last.ckpt")
    assert iz.train(out="run", resume=True, steps=3).progress.steps == 3


def test_a_second_process_in_the_folder_is_refused(photos, refused):
    with lock_run_directory(Path("run")):
        for option in ("--resume", "--overwrite"):
            command = ("train", "--model=lama-tiny", "--data", photos, "--steps=1", "--out=run")
            assert "Another process is writing" in refused(*command, option)


def test_signals_to_the_whole_group_and_kills_lose_nothing(photos):
    changes = ["losses.r1.interval=3", "save_every_steps=1", "generator.blocks=1"]
    iz.train("lama-tiny", data=photos, steps=40, overrides=changes, out="whole")
    command = [sys.executable, "-m", "inpaint_zoo", "train", "--out=run", "--workers=1"]
    first = ["--model=lama-tiny", f"--data={photos}", "--steps=40", "--set", *changes]
    checkpoint = Path("run/last.ckpt")
    for number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        seen = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        process = subprocess.Popen(
            command + (["--resume"] if seen else first), start_new_session=True
        )
        while process.poll() is None and seen == (
            checkpoint.exists() and checkpoint.stat().st_mtime_ns
        ):
            time.sleep(0.01)
        os.killpg(process.pid, number)
        assert process.wait() == status
    assert 2 <= read_checkpoint(checkpoint)["global_step"] < 40
    iz.train(out="run", resume=True)
    assert_same_run("whole", "run")


def test_slurm_s_warning_saves_and_requeues_and_the_same_command_goes_on(photos, monkeypatch):
    Path("scontrol").write_text('#!/bin/sh\necho "$@" > asked; cp -rL run at-requeue')
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    options = {"data": photos, "steps": 4, "validate_every": 2, "out": "run"}
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="0"):
        signal_after(patch, 2, signal.SIGUSR1)
        iz.train("lama-tiny", **options)
    assert Path("asked").read_text() == "requeue 77\n"
    # SLURM sends SIGTERM in response, so the run must be complete by then.
    assert Path("at-requeue/curves.png").exists()
    (wandb_file,) = Path("at-requeue/wandb").glob("offline-run-*/*.wandb")
    assert [r.exit.exit_code for r in read_records(wandb_file) if r.HasField("exit")] == [0]
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    signal_after(monkeypatch, 1)  # It would stop a run that began again.
    assert iz.train("lama-tiny", **options).progress.steps == 4
    monkeypatch.setenv("SLURM_JOB_ID", "78")
    with pytest.raises(iz.UserError, match="already exists"):
        iz.train("lama-tiny", data=photos, steps=9, out="run")


def test_a_failed_requeue_is_an_error(photos, monkeypatch):
    Path("scontrol").write_text("#!/bin/sh\nexit 1")
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    signal_after(monkeypatch, 1, signal.SIGUSR1)
    with pytest.raises(iz.UserError, match="saved, but `scontrol requeue 77` failed"):
        iz.train("lama-tiny", data=photos, steps=4, out="run")


def test_stating_the_default_mask_polarity_is_no_change():
    def list_changes(stored_masks, masks):
        recipe = Recipe.load("lama-tiny")
        stored, new = (recipe.with_options(masks=each).resolved() for each in (stored_masks, masks))
        return list_recipe_changes(stored, new)

    assert list_changes(["holes", "wide"], ["white:holes", "wide"]) == []
    assert list_changes({"holes": 2}, {"white:holes": 2}) == []
    assert list_changes("holes", "black:holes") == ["masks was holes and is now black:holes"]


def test_a_run_that_was_trained_on_copies_resumes_without_them(photos, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    splits = Corpus(shutil.copytree(photos, "images")).splits
    iz.train("lama-tiny", data="images", steps=1, out="run")
    shutil.copy(splits.validation.path(0), splits.train.path(0))
    assert iz.train(out="run", resume=True, steps=2).progress.steps == 2
    assert "copies of test or validation images (1)" in caplog.text


def spoil(monkeypatch, steps):
    original = iz.InpaintingGAN.training_step

    def training_step(self, batch):
        is_bad = self.progress.steps + 1 in steps
        original(self, batch | {"image": batch["image"] * torch.nan} if is_bad else batch)

    monkeypatch.setattr(iz.InpaintingGAN, "training_step", training_step)


def test_a_step_that_is_not_finite_leaves_no_trace_and_is_reported(photos, monkeypatch, run):
    iz.train("lama-tiny", data=photos, steps=2, out="two")
    spoil(monkeypatch, {3})
    printed = run("train", "--model=lama-tiny", "--data", photos, "--steps=3", "--out=three")
    assert "step 3 is not finite, and was skipped" in printed
    assert_same_run("two", "three")
    assert metrics_of("three")["skipped_steps"] == {3: 1}


def test_several_in_a_row_stop_the_run_and_keep_the_good_checkpoint(photos, monkeypatch, refused):
    spoil(monkeypatch, range(3, 99))
    often = ("--set", "save_every_steps=1", "validate_every=2")
    assert "diverged by step 7" in refused(
        "train", "--model=lama-tiny", "--data", photos, "--steps=20", "--out=run", *often
    )
    assert "diverged by step 4" in refused("train", "--out=run", "--resume", "--steps=4")
    assert read_checkpoint(Path("run/last.ckpt"))["global_step"] == 2
