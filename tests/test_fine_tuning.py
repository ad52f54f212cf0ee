"""Fine-tuning on a small folder, and what a run reports."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import wandb
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.discriminators import AdaptiveAugmentation
from inpaint_zoo.losses import LeastSquaresLoss, MaskAwareLoss, NonSaturatingLoss
from inpaint_zoo.metrics import sets
from inpaint_zoo.training.catalogue import configs_folder, read_yaml
from inpaint_zoo.training.history import History
from inpaint_zoo.weights.checkpoint import network_tensors, read_checkpoint
from tests.helpers import batch, checkpoint_state, metrics_of, signal_after
from tests.wandb_file import read_history


@pytest.fixture(scope="module")
def lama(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("lama")
    return iz.train("lama-tiny", data=photos, steps=6, overrides={"generator.blocks": 1}, out=out)


def test_it_starts_from_the_given_outputs_and_prints_scores_before_and_after(lama, photos, run):
    printed = run("train", "--init-from", lama.folder, "--data", photos, "--steps=3", "--out=run")
    assert "held out" in printed
    assert metrics_of("run")["val/wide/psnr"][0] == pytest.approx(lama.validation["val/wide/psnr"])
    before, after = (
        network_tensors(read_checkpoint(Path(f, "last.ckpt")), "generator") for f in (lama, "run")
    )
    for key, tensor in before.items():
        assert torch.equal(after[key], tensor) == ("running_" in key or "num_batches" in key)


def test_the_best_weights_are_kept_even_if_they_are_the_first(lama, photos):
    harmful = {
        "losses.l1": {"weight": -1e4, "hole": 1},
        "fine_tuning.rate": 30,
        "validate_every": 2,
    }
    run = iz.train(init_from=lama, data=photos, steps=6, overrides=harmful, out="run")
    curve = metrics_of("run")["val/wide/psnr"]
    assert run.kept_step == max(curve, key=curve.get) == 0
    assert (run.folder / "model.safetensors").read_bytes() == (
        lama.folder / "model.safetensors"
    ).read_bytes()
    helpful = harmful | {"losses.l1": {"weight": 1e4, "hole": 1}, "fine_tuning.rate": 0.5}
    run = iz.train(init_from=lama, data=photos, steps=6, overrides=helpful, out="better")
    curve = metrics_of("better")["val/wide/psnr"]
    assert run.kept_step == max(curve, key=curve.get) > 0
    assert json.loads(Path("better/model.json").read_text())["training"]["steps"] == run.kept_step


def test_a_new_discriminator_warms_up_alone_also_across_a_resume(lama, photos, monkeypatch):
    iz.save(iz.weights.read_generator(lama).generator, "bare")
    changes = {"generator.blocks": 1, "fine_tuning": {"warm_up": 0.8, "keep_best": False}}
    start, terms = Path("bare/model.safetensors").read_bytes(), {"data": photos, "steps": 5}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        signal_after(patch, 2)
        iz.train("lama-tiny", init_from="bare", overrides=changes, out="run", **terms)
    Path("bare/model.safetensors").unlink()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        signal_after(patch, 4)
        iz.train(out="run", resume=True)
    assert Path("run/model.safetensors").read_bytes() == start
    assert checkpoint_state("run")["1.0.step"] == 4
    iz.train(out="run", resume=True)
    assert Path("run/model.safetensors").read_bytes() != start


def test_a_recipe_that_would_give_other_outputs_is_refused(photos):
    wrapped = {"generator_wrapper": {"class": "WarmStart", "gain": 0.5}}
    iz.save(iz.create_model("lama-tiny", wrapped), "given")
    with pytest.raises(iz.UserError, match="other settings"):
        changes = wrapped | {"generator_wrapper.gain": 0.1}
        iz.train("lama-tiny", init_from="given", data=photos, steps=1, overrides=changes, out="run")


def test_augmentation_follows_overfitting_and_moves_the_mask_with_the_image():
    augmentation = AdaptiveAugmentation(images=100)
    image, mask = batch(64, 32, 32)
    assert augmentation(iz.Noise(image)) is None
    for sign, expected in ((1.0, 0.2), (0.7, 0.4), (0.5, 0.2), (-1.0, 0.0), (0.0, 0.0)):
        augmentation.adapt(torch.tensor(sign), 20)
        assert augmentation.probability == pytest.approx(expected)

    augmentation.probability.fill_(0.1)
    change = augmentation(iz.Noise(image, range(64)))
    untouched = (change.images(image) - image).abs().amax((1, 2, 3)) < 1e-4
    # Twelve changes, of which two flips and the quarter turns may do nothing.
    assert untouched.float().mean() == pytest.approx(0.9**9 * 0.95**2 * 0.925, abs=0.15)
    augmentation.probability.fill_(1)
    change = augmentation(iz.Noise(image, range(64)))
    painted, blank = change.images(mask.expand_as(image)), change.images(torch.zeros_like(image))
    difference = (painted - blank).abs().sum(1, keepdim=True)
    moved = difference > difference.amax((2, 3), keepdim=True) / 2
    assert (moved != (change.mask(mask) > 0)).float().mean() < 0.01
    assert not torch.equal(change.mask(mask), mask)


def test_wandb_and_the_csv_get_the_same_scalars(photos, monkeypatch):
    monkeypatch.setitem(
        sets.EMBEDDERS,
        "inception",
        lambda: torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()),
    )
    terms = {"validate_every": 10, "curve_metric": "fid", "curve_photos": 6, "size": 32}
    iz.train("cmgan-tiny", data=photos, masks=["wide", "border"], steps=20, out="run", **terms)
    table, tracked = (
        metrics_of("run"),
        read_history(next(Path("run").glob("wandb/offline-*/*.wandb"))),
    )
    expected = {
        "loss/r1",
        "loss/perceptual",
        "logits/real",
        "logits/fake",
        "gradient_norm/generator",
    }
    expected |= {"gradient_norm/discriminator", "images_per_second", "val/border/ssim", "curve/fid"}
    assert expected <= table.keys()
    for name, points in table.items():
        assert list(points) == [10, 20]
        assert tracked[name] == pytest.approx(list(points.values()))
    assert all(min(table[name].values()) > 0 for name in expected if "logits" not in name)
    pictures = [
        np.asarray(Image.open(file))
        for file in Path("run").glob("wandb/offline-*/files/media/images/val/*")
    ]
    assert len(pictures) == 2
    assert np.array_equal(pictures[0][:34], pictures[1][:34])
    assert min(picture.mean() for picture in pictures) > 40
    assert np.asarray(Image.open("run/curves.png")).std() > 10


def test_a_cut_line_and_abandoned_steps_are_dropped_from_the_csv(tmp_path):
    (tmp_path / "metrics.csv").write_text("step,name,value\n10,a,1.0\n20,a,2.0\n3")
    History(tmp_path, from_step=10).add(20, {"a": 5.0})
    assert metrics_of(tmp_path) == {"a": {10: 1.0, 20: 5.0}}


def test_only_online_mode_uploads_and_no_failure_stops_training(photos, monkeypatch, caplog):
    tracked = mock.Mock(id="abc")
    tracked.log.side_effect = RuntimeError("the server is down")
    start = mock.Mock(return_value=tracked)
    monkeypatch.setattr(wandb, "init", start)
    monkeypatch.setattr(wandb, "Artifact", mock.Mock())
    iz.train("lama-tiny", data=photos, steps=1, out="run")
    assert start.call_args.kwargs["mode"] == "offline"
    assert start.call_args.kwargs["config"]["losses"]["l1"]["weight"] == 10
    assert not tracked.log_artifact.called
    assert caplog.text.count("the server is down") == 1

    monkeypatch.setenv("WANDB_MODE", "online")
    iz.train(out="run", resume=True, steps=2)
    assert [start.call_args.kwargs[key] for key in ("mode", "id", "resume")] == [
        "online",
        "abc",
        "allow",
    ]
    added = tracked.log_artifact.call_args.args[0].add_file.call_args_list
    assert [Path(call.args[0]).name for call in added] == ["model.safetensors", "model.json"]
    start.side_effect = RuntimeError("no account")
    assert iz.train(out="run", resume=True, steps=3).progress.steps == 3


def test_the_sweep_s_command_trains_with_its_parameters():
    sweep = read_yaml(configs_folder() / "sweep.yaml")
    chosen = {name: p.get("min") or p["values"][0] for name, p in sweep["parameters"].items()}
    command = [*sweep["command"][:-1], *(f"{name}={value}" for name, value in chosen.items())]
    command[2] = command[2].replace("--steps 1000", "--steps 1 --size 32")
    command[2] = command[2].replace("inpaint-zoo", f"{shlex.quote(sys.executable)} -m inpaint_zoo")
    subprocess.run(
        command, env=os.environ | {"WANDB_MODE": "offline", "WANDB_RUN_ID": "t1"}, check=True
    )
    assert read_yaml(Path("runs/sweep/t1/config.yaml"))["generator"]["blocks"] == 2
    assert sweep["metric"]["name"] in metrics_of("runs/sweep/t1")


@pytest.mark.parametrize("game", [NonSaturatingLoss(), LeastSquaresLoss(), MaskAwareLoss()])
def test_overfitting_is_measured_from_a_blind_discriminator_s_best_guess(game):
    real, mask = batch()
    logit = torch.zeros((), requires_grad=True)

    def blind(images, mask):
        return iz.Judgement(logit.expand_as(mask), [])

    logit.data.fill_(game.boundary(iz.Step(real, real, mask, iz.Noise(real), blind)))
    game.discriminator_loss(iz.Step(real, real, mask, iz.Noise(real), blind)).backward()
    assert logit.grad == pytest.approx(0, abs=1e-4)
