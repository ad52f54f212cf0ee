"""What a data set contains, what is counted as left out, and test sets with their own masks."""

import io
import os
import shutil
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus, originals
from inpaint_zoo.data.sources import open_splits
from inpaint_zoo.files import create_output_folder
from inpaint_zoo.photos import finding
from inpaint_zoo.photos.exclusions import SkipReason
from inpaint_zoo.photos.finding import list_images, record_result
from tests.helpers import crop, write_photos

MASK = np.zeros((24, 32), bool)
MASK[4:14, 6:20] = True


def write_files(*names, root="data"):
    """Write files that each have their own content, and are not decodable."""
    for name in names:
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(name)
    return Path(root)


def write_image(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def read_contents(images):
    return {file.read_bytes() for file in images.stored_files()}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("shots/@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", SkipReason.SYSTEM),
        ("#recycle/old.jpg", SkipReason.SYSTEM),
        ("$Recycle.Bin/S-1-5/$R1.jpg", SkipReason.SYSTEM),
        ("@Recently-Snapshot/today/a.jpg", SkipReason.SYSTEM),
        ("shots/._a.jpg", SkipReason.SYSTEM),
        ("Annotations/z.png", SkipReason.ANNOTATION),
        ("SegmentationClassVisualization/z.jpg", SkipReason.ANNOTATION),
        ("shots/masks/a.png", SkipReason.ANNOTATION),
        ("Visualization/a.jpg", SkipReason.DERIVED),
        ("shots/thumbs/tn_A.jpg", SkipReason.DERIVED),
        ("shots/a.jpg___fuse.png", SkipReason.DERIVED),
        ("shots/a-150x150.jpg", SkipReason.DERIVED),
        ("shots/z.GIF", SkipReason.FORMAT),
    ],
)
def test_skipped_image_is_counted_with_its_reason(name, reason):
    contents = list_images(write_files("shots/a.jpg", "shots/a.txt", ".git/HEAD", name))
    assert contents.names == ["shots/a.jpg"]
    assert list(contents.skipped) == [reason]
    (warning,) = contents.warnings
    assert warning.startswith(f"Skipped 1 image in data ({reason.value}): ")


@pytest.mark.parametrize(
    "name",
    ["mask/0.jpg", "thumbs/up.jpg", "panoptic_views/0.jpg", "face/1_preview.jpg", "@home/0.jpg"],
)
def test_similar_name_is_data(name):
    contents = list_images(write_files("face/0.jpg", name))
    assert (contents.names, contents.warnings) == (sorted(["face/0.jpg", name]), [])


def test_image_without_extension_is_recognised_by_its_header():
    root = write_files("a.jpg", "LICENSE")
    Image.new("RGB", (8, 8)).save(root / "download", "JPEG")
    assert list_images(root).skipped[SkipReason.FORMAT].paths == ["download"]


def test_count_of_a_large_skipped_directory_is_a_lower_bound(monkeypatch):
    monkeypatch.setattr(finding, "MAX_COUNTED_DIRECTORIES", 3)
    root = write_files(*(f"#snapshot/{day}/a.jpg" for day in range(5)))
    with pytest.raises(iz.UserError, match=r"no photos.*Skipped at least 2 images"):
        open_splits(root)


def test_directory_without_read_permission_is_reported(monkeypatch):
    def scan_directory(path, scandir=os.scandir):
        if Path(path).name == "private":
            raise PermissionError(13, "Permission denied", os.fspath(path))
        return scandir(path)

    root = write_files("a.jpg", "private/b.jpg")
    monkeypatch.setattr(os, "scandir", scan_directory)
    assert "private/ (Permission denied)" in list_images(root).warnings[0]
    with pytest.raises(iz.UserError, match="Cannot list"):
        list_images(root / "private")


def test_results_are_data_only_by_themselves():
    root = write_files("a.jpg", "a-filled.jpg", "filled/a.jpg", "run/samples/a.jpg")
    create_output_folder(root / "run")
    for name in ("a-filled.jpg", "filled/a.jpg"):
        record_result(root / name)
    contents = list_images(root)
    assert (contents.names, contents.skipped[SkipReason.OUTPUT].count) == (["a.jpg"], 3)
    assert list_images(root / "filled").names == ["a.jpg"]
    (root / "a-filled.jpg").write_text("another image of the user's")
    assert list_images(root).names == ["a-filled.jpg", "a.jpg"]


def test_train_among_class_directories_is_not_a_split():
    root = write_files(*(f"{name}/{i}.jpg" for name in ("bus", "car", "train") for i in range(9)))
    corpus = Corpus(root)
    assert sum(map(len, vars(corpus.splits).values())) == 27
    write_files("test/0.jpg")
    corpus = Corpus(root)
    assert corpus.splits.train.folder.name == "train"
    assert list(corpus.remarks) == [
        "Skipped 18 images in data (outside its split directories): bus/, car/."
    ]


def test_report_counts_skipped_unreadable_and_enlarged_images():
    root = write_photos(Path("data"), 4)
    write_files("cut.jpg", "#recycle/a.jpg", "#recycle/b.jpg")
    write_image(root / "icon.png", crop(5, (16, 20)))
    result = iz.benchmark(test=root, size=32, masks="wide", metrics=["mse"])
    page = (result.folder / "index.html").read_text()
    for count in ("Skipped 2 images", "1 unreadable image among 6", "Enlarged 1 of the 6"):
        assert count in page


@pytest.mark.parametrize(
    "command",
    [
        "benchmark --metrics=mse --size=32 --test",
        "freeze --size=32",
        "pack",
        "train --model=lama-tiny --steps=1 --data",
    ],
)
@pytest.mark.parametrize("is_identical", [False, True])
def test_mostly_unreadable_set_stops_the_command(refused, command, is_identical):
    root = write_photos(Path("data"), 3)
    for index in range(17):
        (root / f"{index}.jpg").write_text("404" if is_identical else str(index))
    assert "cannot be used" in refused(*command.split(), root, "--out=out")
    assert not list(Path("out").glob("[!.]*"))


@pytest.mark.parametrize("directories", [("",), ("train/", "val/", "test/")])
def test_no_content_is_in_two_splits(directories):
    root = write_files(*(f"{name}{index}.jpg" for name in directories for index in range(100)))
    shutil.copytree(root, "backup")
    shutil.move("backup", root / directories[0] / "backup")
    corpus = Corpus(root)
    contents = [read_contents(images) for images in vars(corpus.splits).values()]
    assert all(contents)
    assert sum(map(len, contents)) == len(set.union(*contents))
    train = corpus.splits.train
    removed_count = len(train.with_copies) - len(train)
    assert any(f"Removed {removed_count} training images" in line for line in corpus.remarks)


def test_validation_shrinks_if_it_covers_all_training_images():
    root = write_files("train/0.jpg", "train/1.jpg", "train/2.jpg", "test/0.jpg")
    shutil.copytree(root / "train", root / "val")
    assert [len(images) for images in vars(open_splits(root)).values()] == [2, 1, 1]


def test_training_set_of_only_copies_is_refused():
    shutil.copytree(write_photos(Path("data/train"), 3), "data/test")
    with pytest.raises(iz.UserError, match="Every training image"):
        Corpus("data").training_photos(with_instances=False)


def test_large_set_hashes_only_size_collisions_and_only_once(monkeypatch):
    root = write_files("test/0.jpg", "val/00000.jpg", "train/long-name.jpg")
    shutil.copy(root / "test/0.jpg", root / "train/copy.jpg")
    (root / "train/collision.jpg").write_text("TEST/0.JPG")
    for index in range(20_001):
        os.link(root / "train/long-name.jpg", f"data/train/{index}.jpg")
    hashed_names, sha256 = [], originals.sha256
    monkeypatch.setattr(originals, "sha256", lambda f: hashed_names.append(f.name) or sha256(f))
    monkeypatch.setattr(originals, "MIN_CACHED_FILE_COUNT", 1)
    monkeypatch.setattr(originals, "TIMESTAMP_RESOLUTION_NS", 0)
    for _ in range(2):
        names = open_splits(root).train.files.unpack()
        assert (len(names), "copy.jpg" in names) == (20_003, False)
        assert sorted(hashed_names) == ["0.jpg", "collision.jpg", "copy.jpg"]


def test_cached_matches_follow_an_edit(monkeypatch):
    monkeypatch.setattr(originals, "MIN_CACHED_FILE_COUNT", 1)
    monkeypatch.setattr(originals, "TIMESTAMP_RESOLUTION_NS", 0)
    first, second = sorted(write_files("a.jpg", "b.jpg").iterdir())
    assert originals.Originals([first]).match([second]) == [False]
    time.sleep(0.02)  # One tick of the file system's clock.
    shutil.copy2(first, second)
    assert originals.Originals([first]).match([second]) == [True]


def write_test_set(image_name="images/{}.png", mask_name="masks/{}.png", mask=MASK):
    for index in range(3):
        write_image(Path("set", image_name.format(f"p{index}")), crop(index, MASK.shape))
        write_image(Path("set", mask_name.format(f"p{index}")), mask)


@pytest.mark.parametrize(
    ("image_name", "mask_name"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("Images/{}.jpg", "Masks/{}.JPG.png"),
        ("image/{}.png", "mask/{}_mask.png"),
        ("test/images/{}.png", "test/masks/{}.png"),
        ("images/test/{}.png", "masks/test/{}.png"),
    ],
)
def test_images_with_masks_are_a_test_set(image_name, mask_name):
    write_test_set(image_name, mask_name)
    corpus = Corpus(None, "set")
    cases = list(corpus.test_cases(None, None, 0).cases())
    assert [case.name for case in cases] == ["p0", "p1", "p2"]
    assert all(np.array_equal(case.holes["given"], MASK) for case in cases)
    assert list(corpus.remarks) == []
    assert Corpus(None, "set").test_cases("wide", 16, 0).kinds == ["wide"]


@pytest.mark.parametrize("layout", [(), ("{}.png", "{}_mask.png")])
def test_black_holes_need_a_stated_polarity(layout):
    write_test_set(*layout, mask=~MASK)
    with pytest.raises(iz.UserError, match="black:given or white:given"):
        Corpus(None, "set").test_cases(None, None, 0)
    for mask_type, expected in (("black:given", MASK), ("white:given", ~MASK)):
        case = Corpus(None, "set").test_cases([mask_type], None, 0).case(0)
        assert np.array_equal(case.holes["given"], expected)


def test_outside_results_under_the_same_names_are_scored():
    write_test_set()
    for name in ("theirs/P0.PNG", "theirs/p1.png", "theirs/p2.bmp", "set/inputs/p0.png"):
        write_image(name, np.zeros((*MASK.shape, 3), np.uint8))
    write_image("set/masks/extra.png", MASK)
    result = iz.benchmark(results={"black": "theirs"}, test="set", metrics=["mse"])
    errors = [np.square(crop(index, MASK.shape) / 255 * MASK[..., None]) for index in range(3)]
    assert result.scores[0][:4] == ("black", "given", "mse", pytest.approx(np.mean(errors), 1e-5))
    assert all(name in " ".join(result.notes) for name in ("extra.png", "inputs/p0.png"))


def test_errors_of_a_test_set_are_listed():
    write_test_set()
    with pytest.raises(iz.UserError, match="cannot be combined"):
        Corpus(None, "set").test_cases(["given", "wide"], None, 0)
    with pytest.raises(iz.UserError, match="has none"):
        Corpus(None, "set/images").test_cases("black:given", None, 0)
    Path("set/masks/p0.png").unlink()
    write_image("set/masks/p1.png", MASK[:20])
    write_image("set/masks/p2.bmp", MASK)
    with pytest.raises(iz.UserError, match=r"p0\.png has no mask.*same name.*p1\.png is 32x20"):
        Corpus(None, "set").test_cases(None, None, 0)


def write_shard(name, fields):
    """`fields` maps a field to whether it is the image, and not the mask."""
    Path("shards").mkdir()
    with tarfile.open(f"shards/{name}", "w:gz" if name.endswith("gz") else "w") as archive:
        for index in range(4):
            members = {f"a/{index}.{field}": is_image for field, is_image in fields.items()}
            for member_name, is_image in (members | {f"a/._{index}.jpg": False}).items():
                stream, member = io.BytesIO(), tarfile.TarInfo(member_name)
                image = Image.fromarray(crop(index) if is_image else MASK).convert("RGB")
                image.save(stream, "PNG" if member_name.endswith("png") else "JPEG")
                member.size = stream.tell()
                archive.addfile(member, io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("0.tar", {"input.jpg": True}, "input.jpg"),
        ("0.tar.gz", {"jpg": True}, "jpg"),
        ("0.tgz", {"png": False, "jpg": True}, "jpg"),
        ("0.tar", {"jpg": False, "png": True}, "png"),
        ("0.tar", {"input.jpg": True, "mask.png": False, "target.png": True}, "target.png"),
    ],
)
def test_image_member_of_another_tool_s_shard_is_found(name, fields, expected):
    write_shard(name, fields)
    for _ in range(2):  # The second pass reads the cached index.
        corpus = Corpus("shards")
        images = corpus.splits.train
        assert {file.rpartition("/")[2].partition(".")[2] for file in images.files} == {expected}
        assert images.load(0, 80).pixels.shape == (80, 96, 3)
        skipped_count = 4 * (len(fields) - 1)
        assert (f"Skipped {skipped_count} images" in "".join(corpus.remarks)) == bool(skipped_count)


def test_shard_with_two_images_per_sample_is_refused():
    write_shard("0.tar", {"left.png": True, "right.png": True})
    with pytest.raises(iz.UserError, match=r"several images, KEY\.left\.png and KEY\.right\.png"):
        open_splits("shards")


def test_inpaint_counts_skipped_files_and_its_results_are_not_frozen(run):
    root = write_photos(Path("data"), 2)
    write_files("clip.gif", "scan.jp2")
    write_image("mask.png", np.pad(MASK, ((0, 56), (0, 64))))
    (root / "filled").mkdir()
    command = ("inpaint", root, "--mask=mask.png", "--model=telea", "--out=data/filled")
    assert "clip.gif, scan.jp2" in run(*command)
    manifest = iz.freeze(root, "wide", 32, out="set").manifest
    assert manifest.names == ["photo00", "photo01"]
    assert "Skipped 2 images in data (written by inpaint-zoo): filled/" in " ".join(manifest.notes)
