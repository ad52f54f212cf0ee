"""WebDataset shards, and `pack`."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import webdataset
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.shards import shard_set
from tests.helpers import checkpoint_state, crop, write_json, write_photos


@pytest.fixture
def annotated():
    folder = write_photos(Path("data/images"), 24)
    names = sorted(file.name for file in folder.iterdir())
    images = [
        {"id": i, "file_name": name, "height": 80, "width": 96} for i, name in enumerate(names)
    ]
    shapes = [
        {
            "id": i,
            "image_id": i,
            "category_id": 1,
            "iscrowd": 0,
            "segmentation": [[i, 5, 60, 9, 40, 70]],
        }
        for i in range(24)
    ]
    content = {"images": images, "annotations": shapes, "categories": [{"id": 1, "name": "thing"}]}
    write_json(Path("data/instances.json"), content)
    return folder


def test_shards_hold_the_folder_s_splits_photos_and_instances(annotated, run):
    (annotated / "broken.png").write_text("no")
    assert "broken.png" in run("pack", annotated, "--out=shards", "--megabytes=0.02")
    assert len(list(Path("shards/train").glob("*.tar"))) > 3
    folder, shards = Corpus(annotated), Corpus("shards")
    for split in ("train", "validation", "test"):
        plain, packed = (c.annotated(getattr(c.splits, split)) for c in (folder, shards))
        assert set(packed.files) == set(plain.files) - {"broken.png"}
        for index, name in enumerate(packed.files):
            ours, theirs = packed.load(index, 80), plain.load(plain.files.index(name), 80)
            assert np.array_equal(ours.pixels, theirs.pixels)
            assert np.array_equal(ours.instances, theirs.instances)
            assert ours.instances.any()
    files = [str(file) for file in Path("shards").glob("*/*.tar")]
    assert len(list(webdataset.WebDataset(files, shardshuffle=False))) == 24
    assert len(iz.freeze("shards", "object-aware", 32, out="set").manifest.names) == len(
        shards.splits.test
    )


def test_a_pass_reads_each_shard_once_and_resume_is_exact(annotated, monkeypatch):
    iz.pack(annotated, out="shards", megabytes=0.02)
    reads, read = [], shard_set.read_shard
    data = iz.InpaintingDataModule("shards", size=32, batch_size=1)
    loader = data.train_dataloader()
    shard_set._samples.cache_clear()
    monkeypatch.setattr(shard_set, "read_shard", lambda shard: reads.append(shard) or read(shard))
    assert len({each["image"].numpy().tobytes() for each in loader}) == len(
        data.corpus.splits.train
    )
    assert sorted(reads) == sorted(Path("shards/train").absolute().glob("*.tar")) != reads

    terms = {"data": "shards", "masks": "object-aware", "size": 32}
    iz.train("cmgan-tiny", steps=5, out="whole", **terms)
    iz.train("cmgan-tiny", steps=2, out="parts", **terms)
    iz.train(steps=5, out="parts", resume=True, workers=2)
    torch.testing.assert_close(checkpoint_state("parts"), checkpoint_state("whole"), atol=0, rtol=0)


def test_other_tools_shards_are_split_and_never_leak_a_test_photo():
    Path("shards").mkdir()
    Path("test").mkdir()
    for shard in range(2):
        with webdataset.TarWriter(f"shards/part-{shard}.tar") as writer:
            for index in range(15):
                content = io.BytesIO()
                Image.fromarray(crop(15 * shard + index)).save(content, "JPEG")
                writer.write({"__key__": f"{index:03}", "jpg": content.getvalue(), "cls": 3})
                if index < 5:
                    Path(f"test/{shard}{index}.jpg").write_bytes(content.getvalue())
    splits = Corpus("shards").splits
    assert len({*splits.train.files, *splits.validation.files, *splits.test.files}) == 30
    assert all(int(name[-7:-4]) >= 5 for name in Corpus("shards", "test").splits.train.files)
    assert iz.train("lama-tiny", data="shards", steps=1, out="run").validation


def test_damage_and_misuse_get_a_message(annotated, refused):
    iz.pack(annotated, out="shards")
    assert "--overwrite" in refused("pack", annotated, "--out=shards")
    assert "already in shards" in refused("pack", "shards", "--out=again")
    shutil.copy(annotated / "photo00.png", "shards/val/mine.png")
    assert "would delete" in refused("pack", annotated, "--out=shards", "--overwrite")
    Path("shards/val/mine.png").unlink()
    shard = Path("shards/train/000000.tar")
    shard.write_bytes(shard.read_bytes()[:9000])
    train = ("train", "--model=lama-tiny", "--data=shards", "--steps=1", "--out=run")
    assert "not the shard that its index describes" in refused(*train)
    shard.with_suffix(".index.json").unlink()
    assert "not a whole shard" in refused(*train)
