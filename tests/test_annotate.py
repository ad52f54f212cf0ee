import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from skimage import data

import inpaint_zoo as iz
from inpaint_zoo.cli import main
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.annotations import find_annotations
from inpaint_zoo.pretrained.grabcut import cut_out
from tests.helpers import write_photos

LABELS = "annotations/model-labelled"


def tiny_mask2former(folder, label):
    """A random Mask2Former with one query, which claims the whole photo for the class `label`."""
    backbone = transformers.SwinConfig(
        embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[1, 2, 3, 4]
    )
    widths = dict.fromkeys(("feature_size", "mask_feature_size", "hidden_dim"), 32)
    config = transformers.Mask2FormerConfig(
        backbone_config=backbone,
        num_labels=133,
        num_queries=1,
        encoder_layers=1,
        decoder_layers=2,
        num_attention_heads=2,
        encoder_feedforward_dim=32,
        dim_feedforward=32,
        **widths,
    )
    model = transformers.Mask2FormerForUniversalSegmentation(config)
    embedder = model.model.transformer_module.decoder.mask_predictor.mask_embedder
    with torch.no_grad():
        model.class_predictor.bias[label] = 50
        model.model.pixel_level_module.decoder.mask_projection.bias.fill_(10)
        list(embedder.parameters())[-1].fill_(10)
    model.save_pretrained(folder)
    transformers.Mask2FormerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def finds_things(tmp_path_factory):
    return tiny_mask2former(tmp_path_factory.mktemp("things"), label=3)


def test_a_folder_is_labelled_untouched_and_training_finds_the_labels(tmp_path, run, finds_things):
    folder = write_photos(tmp_path / "data/train", 4)
    write_photos(tmp_path / "data/test", 2, first=4)
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}
    assert "6 photos model-labelled" in run("annotate", "data", "--model", finds_things)
    assert {
        file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()
    } == before
    record = json.loads((tmp_path / "data" / LABELS / "train/photo00.png.json").read_text())
    assert (record["format"], record["labels"], record["model"]) == (
        1,
        "model-labelled",
        finds_things,
    )
    instances = Corpus("data").training_photos(with_instances=True).load(0, 40).instances
    assert instances.shape == (1, 40, 48)
    assert instances.all()
    run(
        "benchmark",
        "--data=data",
        "--masks=object-aware",
        "--size=32",
        "--metrics=mse",
        "--out=out",
    )
    assert (
        f"model-labelled by {Path(finds_things).name}" in (tmp_path / "out/index.html").read_text()
    )


def test_backgrounds_are_not_instances(tmp_path):
    model = tiny_mask2former(tmp_path / "model", label=100)
    done = iz.annotate(write_photos(tmp_path / "data", 2), model=model)
    assert (done.labelled, done.instances) == (2, 0)


def test_only_new_changed_and_damaged_labels_are_made_again(tmp_path, finds_things):
    folder = write_photos(tmp_path / "data", 5)
    iz.annotate(folder, model=finds_things)
    write_photos(folder, 1, first=5)
    Image.new("RGB", (96, 80)).save(folder / "photo00.png")
    (folder / LABELS / "photo01.JPG.json").write_text("{")
    with pytest.raises(iz.UserError, match=r"photo00\.png changed"):
        find_annotations(folder).instances(folder / "photo00.png", (8, 8))
    again = iz.annotate(folder, model=finds_things)
    assert (again.labelled, again.already_done) == (3, 3)
    with pytest.raises(iz.UserError, match="--overwrite"):
        iz.annotate(folder, "boxes")
    assert iz.annotate(folder, model=finds_things, overwrite=True).labelled == 6


def test_a_bad_photo_is_named_and_the_rest_are_labelled(tmp_path, finds_things, capsys):
    folder = write_photos(tmp_path / "data", 2)
    (folder / "empty.jpg").touch()
    assert main(["annotate", "data", "--model", finds_things]) == 1
    assert "empty.jpg" in capsys.readouterr().err
    assert len(list((folder / LABELS).glob("photo*"))) == 2


def test_a_model_that_cannot_be_had_leaves_nothing_behind(tmp_path, refused):
    folder = write_photos(tmp_path / "data", 1)
    (tmp_path / "empty").mkdir()
    assert "--method boxes" in refused("annotate", folder, "--model", tmp_path / "empty")
    assert "Did you mean 'boxes'" in refused("annotate", folder, "--method=box")
    assert not (folder / "annotations").exists()


def test_detr_finds_the_cup_in_a_turned_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(data.coffee())).save(tmp_path / "coffee.png", exif=exif)
    iz.annotate(tmp_path, "boxes")
    record = json.loads((tmp_path / LABELS / "coffee.png.json").read_text())
    labels = [instance["label"] for instance in record["instances"]]
    cup = find_annotations(tmp_path).instances(tmp_path / "coffee.png", (400, 600))[
        labels.index("cup")
    ]
    assert cup[140, 290]
    assert not cup[:, :150].any()


@pytest.mark.parametrize("box", [(30, 20, 110, 90), (-5, 0, 110, 90), (0, 0, 140, 100)])
def test_grabcut_cuts_a_shape_out_of_its_box(box):
    left, top, right, bottom = np.clip(box, 0, None)
    shape = np.zeros((100, 140), bool)
    shape[top:bottom, left:right] = True
    shape[top : top + 25, left : left + 25] = shape[bottom - 25 : bottom, right - 25 : right] = (
        False
    )
    grain = np.random.default_rng(0).integers(0, 30, (100, 140, 3))
    found = cut_out(np.uint8(np.where(shape[..., None], [200, 20, 20], [20, 20, 200]) + grain), box)
    assert (found & shape).sum() > 0.93 * (found | shape).sum()
