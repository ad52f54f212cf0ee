"""`outpaint`, the harmonizers, and the outpainting paper's report."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import inpaint_zoo as iz
from inpaint_zoo.editing.harmonizers import patches, singan
from inpaint_zoo.models.singan import SCHEDULES, Pyramid
from inpaint_zoo.models.singan.pyramid import five_convolutions
from inpaint_zoo.photos import to_tensor
from inpaint_zoo.weights.checkpoint import network_tensors, read_checkpoint
from inpaint_zoo.weights.loading import read_generator
from tests.helpers import FAMILIES, coffee, displayed, plain_trainer, tiny_inpainter

PHOTO = coffee((67, 101))
BRIEF = iz.SinGANSchedule(40, 20, iterations=2, updates=1, width=4, crop=16, from_photo=True)


def constant(value, seen=None, **facts):
    def fill(image, mask, noise):
        [] if seen is None else seen.append(mask)
        return torch.full_like(image, value)

    return iz.Inpainter(fill, **facts)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("masks", [None, {"border": 1.0}])
def test_the_size_is_exact_and_the_original_is_untouched(family, masks):
    model = tiny_inpainter(family, training_mask_weights=masks)
    for photo in (PHOTO, PHOTO[:5, :7]):
        height, width = photo.shape[:2]
        for sides in (
            {"left": 9},
            {"right": 40},
            {"top": 1},
            {"bottom": 23},
            {"top": 3, "left": 17, "right": 0},
        ):
            top, bottom, left, right = (sides.get(s, 0) for s in ("top", "bottom", "left", "right"))
            result = iz.outpaint(photo, model=model, **sides)
            assert result.shape == (height + top + bottom, width + left + right, 3)
            assert np.array_equal(result[top : top + height, left : left + width], photo)


@pytest.mark.parametrize("seed", range(20))
def test_a_flat_photo_stays_flat_whatever_is_asked(seed):
    rng = np.random.default_rng(seed)
    photo = np.full((*rng.integers(1, 200, 2), 3), 12_345, np.uint16)
    sides = dict(
        zip(
            ("top", "bottom", "left", "right"),
            (rng.integers(0, 2, 4) * rng.integers(1, 400, 4)).tolist(),
            strict=True,
        )
    )
    sides["left"] += 1
    mask_weights = {("border", "wide")[seed % 2]: 1.0}
    model = tiny_inpainter("pyramid", training_mask_weights=mask_weights, native_size=64)
    result = iz.outpaint(photo, model=model, blend=("exact", "paper")[seed // 10], **sides)
    assert np.abs(result.astype(int) - 12_345).max() < 150


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"aspect": "1:1"}, (101, 101)),
        ({"aspect": "16:9"}, (67, 119)),
        ({"aspect": (9, 16)}, (180, 101)),
        ({"aspect": 2}, (67, 134)),
        ({"border": 5, "times": 3}, (97, 131)),
        ({}, (101, 135)),
    ],
)
def test_the_ways_to_name_an_extension(options, shape):
    result = iz.outpaint(PHOTO, model="pyramid", **options)
    top, left = (shape[0] - 67) // 2, (shape[1] - 101) // 2
    assert result.shape[:2] == shape
    assert np.array_equal(result[top : top + 67, left : left + 101], PHOTO)


def test_a_large_extension_is_made_in_steps_that_the_model_knows():
    seen = []
    model = constant(0.5, seen, native_size=96, training_mask_weights={"border": 1.0})
    iz.outpaint(PHOTO, right=300, model=model)
    paper = torch.from_numpy(iz.create_mask("border")((96, 96), np.random.default_rng(0)))
    assert len(seen) >= 300 / 17
    assert all(torch.equal(mask[0, 0] > 0, paper) for mask in seen)
    seen.clear()
    iz.outpaint(PHOTO, right=300, model=constant(0.5, seen, native_size=96))
    assert max(mask[0, 0].sum(1).max() for mask in seen) == 17


def test_the_default_smooths_the_new_side_and_the_paper_s_gradient_reaches_16_px_in():
    black = np.zeros((80, 80), np.uint8)
    row = iz.outpaint(black, right=20, model=constant(1.0))[40].astype(int)
    assert not row[:80].any()
    assert row[-1] == 255
    assert 0 <= np.diff(row).min() <= np.diff(row).max() < 64
    row = iz.outpaint(black, right=20, model=constant(1.0), blend="paper")[40]
    np.testing.assert_allclose(row, 255 * np.clip((np.arange(100) - 63.5) / 16, 0, 1), atol=1)


def test_files_stay_intact_through_the_command(run, finished_run):
    Path("in").mkdir()
    exif = Image.Exif()
    exif.update({274: 6, 271: "Obscura"})
    Image.fromarray(np.rot90(PHOTO)).save("in/phone.png", exif=exif)
    deep = np.dstack([PHOTO, PHOTO[..., 0]]).astype(np.uint16) * 256 + 7
    cv2.imwrite("in/deep.png", deep)
    printed = run(
        "outpaint", "in", "--border=9", "--model", finished_run, "--harmonize=patches", "--out=out"
    )
    assert "never saw a border" not in printed
    assert np.array_equal(np.asarray(displayed("out/phone.png"))[9:-9, 9:-9], PHOTO)
    assert displayed("out/phone.png").getexif()[271] == "Obscura"
    assert np.array_equal(cv2.imread("out/deep.png", -1)[9:-9, 9:-9], deep)


def test_weights_that_never_saw_a_border_are_named(caplog):
    iz.outpaint(PHOTO, 4, constant(0.5, training_mask_weights={"wide": 0.5, "thin": 0.5}))
    assert "never saw a border" in caplog.text


def test_a_zoom_out_keeps_its_size_and_shrinks_the_photo(run):
    white = np.full((64, 96, 3), 255, np.uint8)
    animation = iz.outpaint(white, 24, constant(0.0), times=2, zoom_out=True)
    assert {frame.size for frame in animation.frames} == {(96, 64)}
    shares = [(np.asarray(frame) > 250).mean() for frame in animation.rounds]
    assert shares == pytest.approx([1, 1 / 1.5**2, 1 / 1.5**4], abs=0.04)
    Image.fromarray(PHOTO).save("a.png")
    run("outpaint", "a.png", "--times=2", "--model=pyramid", "--out=zoom.gif")
    assert (Image.open("zoom.gif").n_frames, Image.open("zoom.gif").size) == (17, (101, 67))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--border=0"], "--border cannot be 0"),
        (["--border=-3"], "--border cannot be -3"),
        (["--left=4", "--top=-1"], "--top cannot be -1"),
        (["--aspect=101:67"], "already has that aspect ratio"),
        (["--aspect=wide"], "as in 16:9"),
        (["--aspect=0:9"], "as in 16:9"),
        (["--border=4", "--left=4"], "contradict"),
        (["--right=4", "--aspect=2:1"], "contradict"),
        (["--times=2", "--aspect=2:1"], "contradicts"),
        (["--times=0"], "'times' cannot be 0"),
        (["--border=7000"], "past the limit of 178,956,970"),
        (["--border=70", "--times=100"], "past the limit"),
        (["--left=1", "--times=100000"], "limit of 1,000 steps"),
        (["--aspect=5000:1"], "limit of 1,000 steps"),
        (["--aspect=1e300:1"], "1e300:1 needs a canvas past the limit"),
        (["--left=4", "--zoom-out"], "both directions"),
        (["--zoom-out"], ".gif or .webp"),
        (["--pyramid=p.safetensors"], "--harmonize singan"),
    ],
)
def test_a_mistake_is_refused_before_the_weights_are_opened(arguments, message, refused):
    Image.fromarray(PHOTO).save("a.png")
    assert message in refused("outpaint", "a.png", "--model=missing", "--out=out.png", *arguments)


def sharpness(pixels, rim):
    border = np.ones(pixels.shape[:2], bool)
    border[rim:-rim, rim:-rim] = False
    return np.abs(cv2.Laplacian(pixels.astype(np.float32), -1))[border].mean()


@pytest.mark.parametrize("most_pixels", [80_000, 3_000])
def test_patches_give_the_border_the_photo_s_sharpness(most_pixels, monkeypatch):
    monkeypatch.setattr(patches, "MOST_SOURCE_PIXELS", most_pixels)
    truth = data.gravel()[:181, :200]
    photo = truth[30:-30, 30:-30]
    plain, harmonized = (iz.outpaint(photo, 30, "pyramid", harmonize=h) for h in (None, "patches"))
    assert np.array_equal(harmonized[30:-30, 30:-30], photo)
    assert sharpness(plain, 30) < 0.3 * sharpness(truth, 30)
    assert sharpness(harmonized, 30) == pytest.approx(sharpness(truth, 30), rel=0.25)
    broad = [cv2.blur(each, (31, 31)).astype(int) for each in (plain, harmonized)]
    assert np.abs(broad[0] - broad[1]).mean() < 5


def test_the_patch_search_is_exact(monkeypatch):
    monkeypatch.setattr(patches, "REUSE", 0.0)
    queries, keys = torch.rand(300, 20), torch.rand(17, 19, 20)
    assert torch.equal(
        patches._nearest(queries, keys), torch.cdist(queries, keys.flatten(0, 1)).argmin(1)
    )


def test_the_published_pyramid_has_singan_s_levels_and_sizes():
    published = SCHEDULES["published"]
    for photo, levels, ratio in (((250, 250), 11, 0.794), ((188, 250), 10, 0.799)):
        shapes = published.shapes(photo)
        assert (len(shapes), shapes[-1], min(shapes[0])) == (levels, photo, 25)
        assert shapes[-2][1] / shapes[-1][1] == pytest.approx(ratio, abs=0.005)
    counts = [
        sum(map(torch.numel, five_convolutions(32, outputs, True).parameters()))
        for outputs in (3, 1)
    ]
    assert counts == [29_763, 29_185]
    widths = (published.width_at(level) for level in (4, 8))
    assert [sum(map(torch.numel, five_convolutions(w, 3, True).parameters())) for w in widths] == [
        114_819,
        450_819,
    ]


def test_singan_trains_each_level_in_turn_under_a_plain_trainer():
    schedule = iz.SinGANSchedule(24, 16, iterations=12, updates=2, width=8, learning_rate=3e-3)
    model = iz.SinGAN(to_tensor(PHOTO)[None], schedule)
    errors, coarsest = [], []
    model.on_train_batch_end = lambda *_: (
        errors.append(float(model.trainer.callback_metrics["loss/reconstruction"])),
        coarsest.append(
            torch.cat([t.flatten() for t in model.pyramid.levels[0].state_dict().values()])
        ),
    )
    plain_trainer(max_epochs=1).fit(model)
    assert len(errors) == 12 * len(model.pyramid.levels) == 36
    assert errors[11] < 0.7 * errors[0]
    assert torch.equal(coarsest[11], coarsest[-1])
    assert not torch.equal(coarsest[10], coarsest[11])


def test_the_critic_s_loss_is_wgan_gp():
    model = iz.SinGAN(to_tensor(PHOTO)[None], BRIEF)
    critic = torch.nn.Conv2d(3, 1, 1, bias=False)
    critic.weight.data = torch.tensor([1.0, 2.0, 2.0]).view(1, 3, 1, 1)
    loss = model._critic_loss(critic, torch.ones(1, 3, 4, 4), torch.zeros(1, 3, 4, 4))
    assert loss.item() == pytest.approx(-5 + 0.1 * (3 - 1) ** 2)


def test_a_pyramid_is_saved_reused_and_run_in_seamless_tiles(monkeypatch, refused):
    def harmonized(photo=PHOTO):
        harmonizer = iz.SinGANHarmonizer(BRIEF, "pyramid.safetensors", progress=False)
        return iz.outpaint(photo, 11, "pyramid", harmonize=harmonizer)

    first = harmonized()
    assert np.array_equal(first[11:-11, 11:-11], PHOTO)
    assert not np.array_equal(first, iz.outpaint(PHOTO, 11, "pyramid"))
    monkeypatch.setattr(singan, "Trainer", None)
    monkeypatch.setattr(singan, "TILE", 17)
    assert np.abs(harmonized().astype(int) - first).max() <= 1
    with pytest.raises(iz.UserError, match="another photo"):
        harmonized(PHOTO[::-1])
    with pytest.raises(iz.UserError, match="at least 32 px"):
        harmonized(PHOTO[:9])
    Path("pyramid.safetensors").write_bytes(b"broken")
    with pytest.raises(iz.UserError, match="not a whole SinGAN"):
        Pyramid.load(Path("pyramid.safetensors"))


def test_the_report_gives_table_3_and_the_figures(photos, frozen_set, run, open_page):
    options = (
        "--data",
        photos,
        "--test",
        frozen_set,
        "--steps=2",
        "--precision=32",
        "--harmonize=patches",
    )
    printed = run("outpainting-report", "--models=table3-tiny", *options, "--out=out")
    assert "mean output of context-encoder-tiny's discriminator" in printed
    assert printed.count("The paper's finding") == 2
    rows = csv.DictReader(Path("out/table3.csv").read_text().splitlines())
    table = {(row["model"], row["measure"][:4]): float(row["value"]) for row in rows}

    files = sorted((frozen_set / "images").iterdir())
    image = to_tensor(np.stack([np.asarray(Image.open(file)) for file in files]))
    mask = torch.from_numpy(np.array(Image.open(frozen_set / "masks/border" / files[0].name)) > 0)
    mask = mask.float().expand(len(image), 1, -1, -1)
    judge = iz.create_model("context-encoder-tiny").discriminator
    checkpoint = read_checkpoint(Path("out/runs/context-encoder-tiny/last.ckpt"))
    judge.load_state_dict(network_tensors(checkpoint, "discriminator"))
    for name in ("context-encoder-rec-tiny", "context-encoder-tiny"):
        raw = iz.load(f"out/runs/{name}", precision=32).raw(image, mask)
        assert table[name, "MSE "] == pytest.approx((raw - image).square().mean().item(), rel=1e-4)
        assert table[name, "mean"] == pytest.approx(judge(raw, mask).logits.mean().item(), abs=1e-5)
    page = open_page(Path("out/outpainting.html").absolute())
    assert all(f"Figure {number})" in page.content() for number in (7, 9, 11))
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 4 * (
        4 + 4 + 2
    )

    # Without its checkpoint, nothing shows that a model had no discriminator.
    iz.save(read_generator("out/runs/context-encoder-tiny").generator, "bare")
    models = ["bare", "out/runs/context-encoder-tiny"]
    report = iz.outpainting_report(models, test=frozen_set, harmonized=0, out="again")
    assert report.findings == []
    Path("cell.html").write_text(report._repr_html_(), encoding="utf-8")
    cell = open_page(Path("cell.html").absolute()).frame_locator("iframe")
    assert "bare" in cell.locator(".scores").inner_text()
