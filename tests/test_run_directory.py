"""`train` and `save` replace only their own files, and survive a fault at every write."""

import json
import os
import resource
import shutil
import stat
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.files import write_bytes
from inpaint_zoo.training.folder import PENDING_DIRECTORY, RUN_FILES, lock_run_directory
from inpaint_zoo.training.history import History
from inpaint_zoo.weights import read_generator
from inpaint_zoo.weights.checkpoint import network_tensors, read_checkpoint
from tests.fault_injection import (
    follow_advice,
    iterate_disk_full_faults,
    iterate_kill_states,
    list_partial_files,
    read_tree,
    run_command,
)
from tests.helpers import metrics_of, write_photos

RUN = Path("run")
TRAIN = ["train", "--model=context-encoder-rec-tiny", "--data=images", "--out=run", "--set"]
TRAIN += ["validation_metrics=[mse]", "generator.width=2", "batch_size=1", "validate_every=1"]
# The command that prepares the directory, and the command under test.
SCENARIOS = {
    "new": (None, [*TRAIN, "--steps=2"]),
    "overwrite": ([*TRAIN, "--steps=3", "--seed=1"], [*TRAIN, "--steps=1", "--overwrite"]),
}


@pytest.fixture(autouse=True)
def write_images():
    write_photos(Path("images"), 4)


@pytest.fixture(params=SCENARIOS)
def scenario(request, monkeypatch):
    """Return the command and the state that it must produce, with `RUN` prepared."""
    # Plotting would take most of the test's time. The file is still written.
    monkeypatch.setattr(History, "draw", lambda self: write_bytes(self.folder / "curves.png", b"0"))
    preparation, command = SCENARIOS[request.param]
    if preparation:
        run_successfully(preparation)
        shutil.copytree(RUN, "initial")
    run_successfully(command)
    expected_state = read_run_state()
    shutil.rmtree(RUN)
    if preparation:
        Path("initial").rename(RUN)
    return command, expected_state


def run_successfully(arguments):
    result = run_command(arguments)
    assert result.exit_status == 0, result.output


def read_run_state():
    """Assert that the files in `RUN` are from one save, and return their deterministic content."""
    saved, checkpoint = read_generator(RUN), read_checkpoint(RUN / "last.ckpt")
    assert saved.training["steps"] == checkpoint["global_step"]
    assert saved.image_record.is_complete
    tensors = load_file(RUN / "model.safetensors")
    torch.testing.assert_close(tensors, network_tensors(checkpoint, "generator"), atol=0, rtol=0)
    assert list_partial_files(RUN) == []
    state = {name: (RUN / name).read_bytes() for name in ("model.safetensors", "config.yaml")}
    validation_scores = {k: v for k, v in metrics_of(RUN).items() if k.startswith("val/")}
    return state | validation_scores | {"digests": saved.image_record.digests.tolist()}


def test_advice_works_after_a_full_disk_at_each_write(scenario):
    command, expected_state = scenario
    for result in iterate_disk_full_faults(command, RUN):
        if (RUN / PENDING_DIRECTORY).exists():  # The next command completes this save.
            assert "--resume" in result.error
        assert set(list_partial_files(RUN)) <= {RUN / PENDING_DIRECTORY}
        if result.exit_status == 0:
            assert "curves.png failed" in result.output
        elif "--resume" in result.error:
            assert "Cannot write run" in result.error
            run_successfully([*(each for each in command if each != "--overwrite"), "--resume"])
        else:
            assert "Cannot write run" in result.error
            assert "run the same command again" in result.error
            run_successfully(command)
        assert read_run_state() == expected_state, result.output


@pytest.mark.parametrize("scenario", ["new"], indirect=True)
def test_advice_works_after_a_kill_at_each_write(scenario):
    command, expected_state = scenario
    for _ in iterate_kill_states(command, RUN):
        assert follow_advice(command) in ([], ["--resume"])
        assert read_run_state() == expected_state


@pytest.mark.parametrize("scenario", ["overwrite"], indirect=True)
def test_killed_overwrite_recovers_to_the_old_run_or_the_new_one(scenario):
    command, new_state = scenario
    old_state, is_new = read_run_state(), []
    for _ in iterate_kill_states(command, RUN):
        with lock_run_directory(RUN):
            state = read_run_state()
        assert state in (old_state, new_state)
        is_new.append(state == new_state)
    assert is_new == sorted(is_new)
    assert set(is_new) == {False, True}


def test_failed_save_keeps_every_file_of_the_previous_one():
    """The limit admits the weights but not the checkpoint, which has the optimizer's state too."""
    run_successfully([*TRAIN, "--steps=1"])
    expected_files = {name: (RUN / name).read_bytes() for name in RUN_FILES}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for options in (["--overwrite", "--seed=1"], ["--resume"]):
        resource.setrlimit(
            resource.RLIMIT_FSIZE, (2 * len(expected_files["model.safetensors"]), limits[1])
        )
        try:
            result = run_command([*TRAIN, "--steps=2", *options])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert "Cannot write run/last.ckpt: File too large" in result.error
        if "--resume" in options:  # The run's own log has grown.
            del expected_files["metrics.csv"], expected_files["curves.png"]
        assert {name: (RUN / name).read_bytes() for name in expected_files} == expected_files


def test_resume_restarts_a_run_that_never_saved():
    run_successfully([*TRAIN, "--steps=1"])
    for name in set(RUN_FILES) - {"metrics.csv", "curves.png"}:
        (RUN / name).unlink()
    assert "Repeat the command" in run_command(["train", "--out=run", "--resume"]).error
    run_successfully([*TRAIN, "--steps=1", "--resume"])


def test_run_is_saved_if_no_validation_image_is_readable():
    Corpus("images").splits.validation.path(0).write_text("not an image")
    run_successfully([*TRAIN, "--steps=1"])
    run_successfully([*TRAIN, "fine_tuning.best_by=mse", "--steps=2", "--init-from=run", "--out=b"])
    assert [read_generator(name).training["steps"] for name in ("run", "b")] == [1, 2]


def test_partial_row_of_a_failed_append_is_replaced():
    history = History(Path(), None)
    history.add(1, {"loss": 0.5})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("metrics.csv").stat().st_size + 4, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            history.add(2, {"loss": 0.25})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    history.add(3, {"loss": 0.125})
    assert metrics_of(".") == {"loss": {1: 0.5, 2: 0.25, 3: 0.125}}


def test_files_of_the_user_survive_resume_and_overwrite():
    run_successfully([*TRAIN, "--steps=1"])
    user_files = [RUN / name for name in ("notes.txt", ".tmpabc123")]
    for file in user_files:
        file.write_text("mine")
    run_successfully([*TRAIN, "--steps=1", "--overwrite"])
    Corpus("images").splits.train.path(0).write_text("An unreadable image produces a note.")
    run_successfully([*TRAIN, "--steps=1", "--overwrite"])
    run_successfully([*TRAIN, "--steps=2", "--resume"])
    assert [file.read_text() for file in user_files] == ["mine", "mine"]


def test_files_follow_the_umask_and_keep_their_mode():
    def read_modes():
        return {name: stat.S_IMODE((RUN / name).stat().st_mode) for name in RUN_FILES}

    previous_umask = os.umask(0o027)
    try:
        run_successfully([*TRAIN, "--steps=1"])
        assert read_modes() == dict.fromkeys(RUN_FILES, 0o640)
        (RUN / "last.ckpt").chmod(0o600)
        (RUN / "model.safetensors").chmod(0o664)
        expected_modes = read_modes()
        run_successfully([*TRAIN, "--steps=2", "--resume"])
        assert read_modes() == expected_modes
        iz.save(read_generator(RUN).generator, "saved")
        assert stat.S_IMODE(Path("saved/model.safetensors").stat().st_mode) == 0o640
    finally:
        os.umask(previous_umask)


def test_save_replaces_only_an_earlier_save():
    model = iz.create_model("lama-tiny")
    run_successfully([*TRAIN, "--steps=1"])
    for name in ("model.json", "model.safetensors"):
        Path("foreign", name).mkdir(parents=True)
        Path("foreign", name, name).write_text(json.dumps({"format": "layers-model"}))
    expected_tree = read_tree(".")
    with pytest.raises(iz.UserError, match="run contains a trained run"):
        iz.save(model, RUN)
    for directory in Path("foreign").iterdir():
        with pytest.raises(iz.UserError, match="`save` did not write it"):
            iz.save(model, directory)
    assert read_tree(".") == expected_tree
    iz.save(read_generator(RUN).generator, "saved")
    iz.save(model, "saved")
    assert type(read_generator("saved").generator) is type(model.generator)
