"""Thumbnails and label maps in other tools' layouts, and the photos whose names resemble them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.photos.exclusions import SkipReason
from inpaint_zoo.photos.finding import list_images

PHOTO = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
MASK = np.zeros((32, 32), np.uint8)
MASK[8:20, 8:20] = 255


def write_images(pattern, pixels):
    names = [pattern.format(stem) for stem in ("a", "b")]
    for path in map(Path("data").joinpath, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    return names


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("Network Recycle Bin 1/{}.jpg", SkipReason.SYSTEM),
        ("trashbox/{}.jpg", SkipReason.SYSTEM),
        ("Photos Library.photoslibrary/resources/{}.jpg", SkipReason.SYSTEM),
        ("thumbnails128x128/{}.png", SkipReason.DERIVED),
        ("thumbs/{}-150x150.jpg", SkipReason.DERIVED),
        ("overlay_images/{}.jpg", SkipReason.DERIVED),
        ("annotated/{}.jpg", SkipReason.DERIVED),
        ("thumb_{}.jpg", SkipReason.DERIVED),
        ("{}_thumbnail@2x.jpg", SkipReason.DERIVED),
    ],
)
def test_copies_of_images_are_skipped_and_counted(pattern, reason):
    expected_names = write_images("{}.jpg", PHOTO)
    write_images(pattern, PHOTO)
    contents = list_images(Path("data"))
    assert (contents.names, contents.skipped[reason].count) == (expected_names, 2)


@pytest.mark.parametrize(
    ("image_pattern", "label_pattern"),
    [
        ("rgb/{}.jpg", "masks/{}.png"),
        ("train/{}.jpg", "train_masks/{}_mask.png"),
        ("img_dir/train/{}.jpg", "ann_dir/train/{}.png"),
        ("input/{}.jpg", "gt/{}.png"),
        ("without_mask/{}.png", "with_mask/{}.png"),
        ("{}.jpg", "{}_label.png"),
    ],
)
def test_pixels_decide_whether_a_label_name_is_data(image_pattern, label_pattern):
    image_names = write_images(image_pattern, PHOTO)
    write_images(label_pattern, MASK // 255)
    contents = list_images(Path("data"))
    assert (contents.names, contents.skipped[SkipReason.ANNOTATION].count) == (image_names, 2)
    label_names = write_images(label_pattern, PHOTO)
    assert list_images(Path("data")).names == sorted(image_names + label_names)


def test_a_directory_of_only_masks_keeps_every_subdirectory():
    names = write_images("box_masks/{}.png", MASK) + write_images("strokes/{}.png", MASK)
    assert list_images(Path("data")).names == names


def test_photos_with_masks_are_a_test_set():
    write_images("photos/{}.jpg", PHOTO)
    write_images("masks/{}.png", MASK)
    cases = Corpus(None, "data").test_cases(None, None, 0)
    assert cases.names == ["a", "b"]
    assert np.array_equal(cases.read(0)[1]["given"], MASK > 0)


def test_masks_that_match_no_image_are_refused():
    write_images("images/{}.jpg", PHOTO)
    Path("data/masks").mkdir()
    assert Corpus(None, "data").test_cases(None, 32, 0).kinds == ["wide", "border"]
    write_images("masks/hole-{}.png", MASK)
    with pytest.raises(iz.UserError, match=r"images/a\.jpg has no mask.*--masks"):
        Corpus(None, "data").test_cases(None, 32, 0)
    assert Corpus(None, "data").test_cases("wide", 32, 0).kinds == ["wide"]
