"""`inpaint`, at any size and through folders."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import inpaint_zoo as iz
from inpaint_zoo.editing.filling import default_dilation
from inpaint_zoo.editing.journal import JOURNAL_NAME
from inpaint_zoo.files import MARKER
from inpaint_zoo.photos.finding import RESULT_LIST
from tests.helpers import FAMILIES, coffee, ellipse, tiny_inpainter

PHOTO, HOLE = coffee(), ellipse()


def spy(seen, **facts):
    def fill(image, mask, noise):
        seen.append((image, mask))
        return torch.full_like(image, 0.5)

    return iz.Inpainter(fill, **facts)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", [(5, 7), (511, 513), (933, 1400), (300, 4000)])
def test_any_size_comes_back_and_what_was_under_the_hole_changes_nothing(family, size):
    model, photo, hole = tiny_inpainter(family), coffee(size), ellipse(size)
    hole[:, size[1] // 3 + 1 :] = False
    results = []
    for paint in (0, np.random.default_rng(0).integers(0, 256, photo[hole].shape)):
        photo[hole] = paint
        results.append(iz.inpaint(photo, hole, model))
    assert results[0].shape == photo.shape
    assert np.array_equal(*results)
    outside = ndimage.distance_transform_edt(~hole) > default_dilation(size)
    assert np.array_equal(results[0][outside], photo[outside])


@pytest.mark.parametrize("seed", range(25))
def test_every_hole_is_filled_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(20, 1500, 2).tolist())
    hole = iz.create_mask(["thin", "wide", "free-form", "random-border"])(size, rng)
    hole[rng.integers(size[0], size=9), rng.integers(size[1], size=9)] = True
    photo = np.where(hole, np.nan, 0.25).astype(np.float32)
    seen = []
    sizes = iz.Sizes(fixed=128) if seed % 2 else iz.Sizes()
    result = iz.inpaint(photo, hole, spy(seen, sizes=sizes, native_size=128), dilate=0)
    assert np.array_equal(result[~hole], photo[~hole])
    # Enlarging rings a little at the edge of a hole.
    assert np.abs(result[hole] - 0.5).max() < 0.125
    # No dark rim passes for known, and no tile is too large.
    assert min(image[:, :1][mask == 0].min() for image, mask in seen if not mask.all()) > 0.24
    assert max(max(image.shape) for image, _ in seen) <= 1024


@pytest.mark.parametrize("family", ["lama", "cmgan"])
def test_a_small_hole_in_a_large_photo_gets_the_fill_of_a_crop(family):
    model, photo = tiny_inpainter(family), coffee((3000, 4000))
    hole = np.zeros(photo.shape[:2], bool)
    hole[1501:1541, 2003:2043] = True
    crop = np.s_[1200:1900, 1777:2400]
    whole = iz.inpaint(photo, hole, model, dilate=3)
    assert np.array_equal(whole[crop], iz.inpaint(photo[crop], hole[crop], model, dilate=3))


def test_small_and_thin_holes_are_seen_at_full_detail_and_a_large_one_is_not():
    photo = np.random.default_rng(0).integers(0, 256, (2000, 3000, 3), np.uint8)
    holes = {
        "spot": np.s_[900:1100, 900:1100],
        "wire": np.s_[900:910],
        "large": np.s_[500:1500, 500:2000],
    }
    for name, region in holes.items():
        seen, hole = [], np.zeros(photo.shape[:2], bool)
        hole[region] = True
        iz.inpaint(photo, hole, spy(seen, native_size=256))
        spreads = [image[:, :1][mask == 0].std() for image, mask in seen]
        assert (min(spreads) > 0.25) == (name != "large")
        assert (len(seen) > 1) == (name == "wire")


def test_the_fill_is_opaque_in_the_mask_and_fades_only_in_the_dilation():
    result = iz.inpaint(np.zeros(HOLE.shape), HOLE, spy([]), dilate=10)
    distance = ndimage.distance_transform_edt(~HOLE)
    assert result[distance <= 5] == pytest.approx(0.5)
    assert ((result > 0) == (distance <= 10)).all()
    assert result[distance > 9].max() < 0.2
    assert default_dilation((6000, 8000)) == 2 * default_dilation((3000, 4000)) == 28


def test_alternatives_are_seeded(run, finished_run):
    model = tiny_inpainter("comodgan")
    first, second = iz.inpaint(PHOTO, HOLE, model, alternatives=2, seed=4)
    assert not np.array_equal(first, second)
    assert np.array_equal(second, iz.inpaint(PHOTO, HOLE, model, seed=5))
    Image.fromarray(PHOTO).save("a.png")
    Image.fromarray(~HOLE).save("m.png")
    options = ("--mask=m.png", "--invert-mask", "--alternatives=2", "--out=out/")
    assert "draws no noise" in run("inpaint", "a.png", "--model=telea", *options)
    assert names("out") == ["a-1.png", "a-2.png"]
    assert np.array_equal(Image.open("out/a-2.png"), iz.inpaint(PHOTO, HOLE, "telea"))


def test_each_kind_of_argument_comes_back_as_its_kind():
    expected = iz.inpaint(PHOTO, HOLE, "pyramid")
    Image.fromarray(PHOTO).save("a.png")
    assert isinstance(
        image := iz.inpaint(Image.open("a.png"), Image.fromarray(HOLE), "pyramid"), Image.Image
    )
    assert isinstance(picture := iz.inpaint("a.png", HOLE.astype(int), "pyramid"), iz.Picture)
    assert np.array_equal(image, expected)
    assert np.array_equal(picture, expected)
    assert picture._repr_png_().startswith(b"\x89PNG")
    floats = iz.inpaint(PHOTO / 255, HOLE.astype(float), "pyramid")
    assert floats.dtype == np.float64
    assert np.abs(255 * floats - expected).max() < 1.1
    assert iz.inpaint(PHOTO[..., :1], HOLE, "pyramid").shape == (203, 301, 1)
    for wrong, message in (
        (PHOTO.T, r"must be \(H, W\)"),
        (PHOTO * 1.0, r"lie in \[0, 1\]"),
        (3, "must be a path"),
    ):
        with pytest.raises(iz.UserError, match=message):
            iz.inpaint(wrong, HOLE, "pyramid")


def write(files):
    for name in files:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        is_mask = "mask" in name.lower()
        Image.fromarray(HOLE * np.uint8(255) if is_mask else PHOTO).save(name, "PNG")


def names(folder):
    return sorted(
        f.relative_to(folder).as_posix()
        for f in Path(folder).rglob("*")
        if f.is_file() and f.name not in (MARKER, RESULT_LIST, JOURNAL_NAME)
    )


@pytest.mark.parametrize(
    ("files", "masks", "expected"),
    [
        (
            ["in/A.JPG", "in/sub/b.png", "masks/a.png", "masks/sub/B.bmp"],
            "masks",
            ["A.JPG", "sub/b.png"],
        ),
        (["in/a.jpg", "in/a_mask.png", "in/b.png", "in/b_mask000.png"], "in", ["a.jpg", "b.png"]),
        (
            ["in/a.jpg", "in/a_mask000.png", "in/a_mask001.png"],
            "in",
            ["a_mask000.jpg", "a_mask001.jpg"],
        ),
        (["in/a.jpg", "in/masks/a.jpg.png", "in/.hidden.jpg", "in/._a.jpg"], "in/masks", ["a.jpg"]),
        (["in/a.jpg", "in/b.webp", "in/mask.png"], "in/mask.png", ["a.jpg", "b.webp"]),
        (["in/\u00e9.png", "masks/e\u0301_mask.png"], "masks", ["\u00e9.png"]),
    ],
)
def test_folders_are_paired(files, masks, expected, run):
    write(files)
    for _ in range(2):  # The second time, the results lie among the photos.
        printed = run(
            "inpaint", "in", "--mask", masks, "--model=pyramid", "--out=in/out", "--overwrite"
        )
        assert names("in/out") == expected
        assert "could not be done" not in printed


def test_a_bad_file_is_named_and_the_rest_are_done(capsys):
    from inpaint_zoo.cli import main

    write(
        ["in/a.png", "in/lonely.png", "in/z.png", "masks/a.png", "masks/broken.png", "masks/z.png"]
    )
    Path("in/broken.png").write_text("not a photo")
    assert main(["inpaint", "in", "--mask=masks", "--model=pyramid", "--out=out"]) == 1
    printed = capsys.readouterr()
    assert "broken.png" in printed.err
    assert "lonely.png has no mask" in printed.err
    assert "Wrote 2 files. 2 could not be done." in printed.out
    assert names("out") == ["a.png", "z.png"]


def test_nothing_is_overwritten_by_default_and_a_mask_never(refused, run):
    write(["in/a.png", "masks/a.png", "other_masks/b.png"])
    shutil.copy("in/a.png", "before.png")
    fill = ("inpaint", "--model=pyramid")
    assert "--overwrite" in refused(*fill, "in/a.png", "--mask=masks", "--out=in/a.png")
    assert "--overwrite" in refused(*fill, "in", "--mask=masks", "--out=in")
    assert "replace the mask" in refused(*fill, "in", "--mask=masks", "--out=masks", "--overwrite")
    assert "No photo in in can be paired" in refused(*fill, "in", "--mask=other_masks", "--out=o")
    assert "must be one too" in refused(*fill, "in", "--mask=masks", "--out=o.png")
    assert "'dilate' cannot be -1" in refused(*fill, "in", "--mask=masks", "--out=o", "--dilate=-1")
    assert "recipe has no weights" in refused(
        "inpaint", "--model=lama", "in", "--mask=masks", "--out=o"
    )
    assert Path("in/a.png").read_bytes() == Path("before.png").read_bytes()
    assert not Path("o").exists()
    run(*fill, "in", "--mask=masks", "--out=in", "--overwrite")
    assert Path("in/a.png").read_bytes() != Path("before.png").read_bytes()


def test_a_write_that_dies_leaves_no_half_file(monkeypatch):
    def die(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        assert not Path("out.png").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", die)
    with pytest.raises(KeyboardInterrupt):
        iz.inpaint(PHOTO, HOLE, "pyramid", out="out.png")
    assert names(".") == []


def test_a_wire_does_not_share_the_coarse_scale_of_what_it_hangs_from():
    photo = np.random.default_rng(0).integers(0, 256, (1500, 3000, 3), np.uint8)
    seen, hole = [], np.zeros(photo.shape[:2], bool)
    hole[300:1100, 100:900] = hole[700:708] = True
    result = iz.inpaint(photo, hole, spy(seen, native_size=256), dilate=0)
    assert [bool(image[:, :1][mask == 0].std() > 0.2) for image, mask in seen] == [
        False,
        True,
        True,
        True,
    ]
    assert (result[700:708, 1200:] == 128).all()
