"""A mask is decoded as its author meant it, or refused as ambiguous."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import inpaint_zoo as iz
from inpaint_zoo.photos import AmbiguousMask, read_mask
from tests.helpers import coffee

SHAPE = (120, 160)
WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def make_box(rows, columns):
    box = np.zeros(SHAPE, bool)
    box[slice(*rows), slice(*columns)] = True
    return box


LARGE, SMALL = make_box((8, 112), (6, 100)), make_box((20, 50), (115, 145))
LABELS = (LARGE + 2 * SMALL).astype(np.uint8)
# Label 1 covers most of the frame's border.
BORDER_LABELS = np.where(make_box((0, 120), (0, 110)), 1, 2 * SMALL).astype(np.uint8)
LINES = (np.indices(SHAPE).sum(0) % 12 < 2).astype(np.uint8)


def colorize_labels(labels, *colors):
    return Image.fromarray(np.array(colors, np.uint8)[labels])


def make_palette_image(labels, *colors):
    image = Image.fromarray(labels).convert("P")
    image.putpalette(np.ravel(colors).tolist())
    return image


def erase_region(image, region):
    pixels = np.array(image.convert("RGBA"))
    pixels[region] = 0
    return Image.fromarray(pixels)


def decode_image(image, suffix="png", **options):
    image.save(f"mask.{suffix}")
    return read_mask(Path(f"mask.{suffix}"), **options)


@pytest.mark.parametrize("make_image", [colorize_labels, make_palette_image])
@pytest.mark.parametrize("labels", [LABELS, LABELS.clip(0, 1)], ids=["two labels", "one label"])
@pytest.mark.parametrize(
    "colors",
    [
        (BLACK, (0, 128, 0), (192, 128, 128)),
        (BLACK, (128, 128, 128), WHITE),
        (BLACK, (170, 170, 170), (85, 85, 85)),
        (BLACK, WHITE, (0, 0, 64)),
        ((68, 1, 84), (33, 145, 140), (253, 231, 37)),
        ((120, 120, 120), (180, 120, 120), (6, 230, 230)),
        (WHITE, (128, 0, 0), (0, 0, 255)),
    ],
)
def test_every_flat_label_is_part_of_the_hole(make_image, labels, colors):
    assert np.array_equal(decode_image(make_image(labels, *colors)), labels > 0)


def test_palette_entry_0_identifies_the_background():
    colors = ((128, 64, 128), (70, 70, 70), (220, 20, 60))
    assert np.array_equal(decode_image(make_palette_image(LABELS, *colors)), LABELS > 0)
    with pytest.raises(AmbiguousMask, match=r"mask\.png is ambiguous"):
        decode_image(colorize_labels(LABELS, *colors))
    image = make_palette_image(BORDER_LABELS, BLACK, (128, 128, 128), (128, 0, 0))
    assert np.array_equal(decode_image(image), BORDER_LABELS > 0)
    # An optimiser orders the palette of a binary mask as it likes.
    assert np.array_equal(
        decode_image(make_palette_image(LABELS.clip(0, 1), WHITE, BLACK)), LABELS == 0
    )


def test_levels_survive_compression_and_soft_edges():
    image = colorize_labels(LABELS, 0, 110, 255)
    assert (decode_image(image, "jpg") != (LABELS > 0)).mean() < 0.002
    soft_mask = decode_image(image.filter(ImageFilter.GaussianBlur(1)))
    assert soft_mask[9:111, 7:99].all()
    assert (soft_mask != (LABELS > 0)).mean() < 0.01


def test_a_bright_speck_does_not_hide_a_dim_label():
    labels = (LARGE + 2 * make_box((30, 32), (130, 132))).astype(np.uint8)
    assert decode_image(colorize_labels(labels, 0, 100, 255), "jpg")[LARGE].mean() > 0.99


def test_a_dim_line_is_a_label():
    labels = (make_box((60, 61), (0, 160)) + 2 * SMALL).astype(np.uint8)
    assert np.array_equal(decode_image(colorize_labels(labels, 0, 100, 255)), labels > 0)


def test_many_labels_on_a_clear_layer_are_the_hole():
    labels = (np.indices(SHAPE)[0] // 30 * 4 + np.indices(SHAPE)[1] // 25).astype(np.uint8)
    colors = np.random.default_rng(0).integers(0, 256, (32, 3))
    assert np.array_equal(
        decode_image(erase_region(colorize_labels(labels, *colors), ~LARGE)), LARGE
    )


@pytest.mark.parametrize("background", [255, 128])
def test_levels_on_a_bright_background_need_a_polarity(background):
    image = colorize_labels(LABELS, background, 383 - background, 0)
    with pytest.raises(AmbiguousMask, match="3 flat colours"):
        decode_image(image)
    assert np.array_equal(decode_image(image, polarity="white"), ~SMALL)
    expected = LABELS > 0 if background == 255 else SMALL
    assert np.array_equal(decode_image(image, polarity="black"), expected)
    result = iz.inpaint(coffee(SHAPE), image, "pyramid", invert_mask=True, dilate=0)
    assert np.array_equal(result, iz.inpaint(coffee(SHAPE), expected, "pyramid", dilate=0))


@pytest.mark.parametrize("ink", [BLACK, (120, 120, 120), (20, 40, 200)])
@pytest.mark.parametrize("blur_radius", [0, 0.7])
def test_the_erased_part_of_line_art_is_the_hole(ink, blur_radius):
    page = colorize_labels(LINES, WHITE, ink).filter(ImageFilter.GaussianBlur(blur_radius))
    assert np.array_equal(decode_image(erase_region(page, SMALL)), SMALL)


@pytest.mark.parametrize("colors", [(BLACK, WHITE), ((200, 30, 30), (20, 200, 90))])
@pytest.mark.parametrize("region", [SMALL, LARGE | SMALL, make_box((0, 120), (130, 160))])
def test_an_erased_copy_of_the_image_is_recognised(colors, region):
    page = colorize_labels(LINES, *colors)
    erased = erase_region(page, region)
    buffer = io.BytesIO()
    page.save(buffer, "JPEG", quality=95, subsampling=0)
    for image in (page, erased, Image.open(buffer)):
        expected = iz.inpaint(image, region, "pyramid", dilate=0)
        assert np.array_equal(iz.inpaint(image, erased, "pyramid", dilate=0), expected)


@pytest.mark.parametrize("colors", [(BLACK, WHITE), (WHITE, WHITE), ((200, 30, 30), (20, 200, 90))])
def test_a_painted_sheet_with_a_clear_part_is_ambiguous_without_its_image(colors):
    with pytest.raises(AmbiguousMask, match="transparent part"):
        decode_image(erase_region(colorize_labels(LINES, *colors), SMALL))


@pytest.mark.parametrize(
    "image",
    [
        colorize_labels(SMALL.view(np.uint8), 255, 0),
        colorize_labels(SMALL.view(np.uint8), 1, 0),
        colorize_labels(SMALL.view(np.uint8), 255, 0).filter(ImageFilter.GaussianBlur(0.5)),
        colorize_labels(SMALL.view(np.uint8), WHITE, (255, 0, 0)),
        erase_region(Image.new("RGB", SHAPE[::-1], BLACK), ~SMALL),
        erase_region(Image.new("RGB", SHAPE[::-1], WHITE), SMALL),
    ],
)
def test_black_polarity_selects_the_dark_part(image):
    assert np.array_equal(decode_image(image, polarity="black"), SMALL)


@pytest.mark.parametrize(
    "colors",
    [
        ((255, 0, 0, 255), (255, 0, 0, 100)),
        ((255, 0, 0, 255), (0, 0, 255, 60)),
        ((255, 0, 0, 255), (0, 0, 0, 255)),
    ],
)
def test_every_stroke_on_a_clear_layer_is_part_of_the_hole(colors):
    image = colorize_labels(LABELS, (0, 0, 0, 0), *colors)
    assert np.array_equal(decode_image(image), LABELS > 0)


def test_white_on_a_color_is_not_taken_for_a_stroke_on_white():
    labels = SMALL.view(np.uint8)
    assert np.array_equal(decode_image(colorize_labels(labels, (20, 30, 70), WHITE)), SMALL)
    image = colorize_labels(labels, (0, 255, 0), WHITE)
    with pytest.raises(AmbiguousMask, match="its white part"):
        decode_image(image)
    assert np.array_equal(decode_image(image, polarity="white"), SMALL)
    assert np.array_equal(decode_image(image, polarity="black"), ~SMALL)


def test_a_trimap_whose_background_is_not_the_lowest_id_is_ambiguous():
    assert np.array_equal(decode_image(colorize_labels(LABELS, 1, 2, 3)), LABELS > 0)
    trimap = colorize_labels(LABELS, 2, 1, 3)
    with pytest.raises(AmbiguousMask, match="labels start at 1"):
        decode_image(trimap)
    assert np.array_equal(decode_image(trimap, polarity="black"), LARGE)


def write_masks(directory, masks):
    Path(directory).mkdir()
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(f"{directory}/{index}.png")


def test_a_mostly_white_mask_directory_needs_a_polarity():
    write_masks("strokes", [~SMALL] * 3)
    write_masks("mixed", [SMALL] * 3 + [~SMALL])
    rng = np.random.default_rng(0)
    with pytest.raises(AmbiguousMask, match=r"95% .* black:strokes or white:strokes"):
        iz.create_mask("strokes")(SHAPE, rng)
    with pytest.raises(AmbiguousMask, match="Of 4 masks in mixed, 1 would hide"):
        iz.create_mask("mixed")(SHAPE, rng)
    assert np.array_equal(iz.create_mask("black:strokes")(SHAPE, rng), SMALL)
    assert np.array_equal(iz.create_mask("white:strokes")(SHAPE, rng), ~SMALL)
    with pytest.raises(iz.UserError, match="must precede a directory"):
        iz.create_mask("black:wide")


def test_freeze_train_and_benchmark_take_a_polarity(photos, held_out, run, refused):
    write_masks("strokes", [~SMALL] * 3)
    commands = [
        ("freeze", held_out, "--size=64", "--out=set"),
        ("benchmark", "--test", held_out, "--size=64", "--metrics=psnr", "--out=report"),
        (
            *("train", "--model=context-encoder-rec-tiny", "--data", photos, "--steps=1"),
            *("--set=validation_metrics=[psnr]", "--out=run"),
        ),
    ]
    for command in commands:
        assert "black:strokes" in refused(*command, "--masks=strokes")
        run(*command, "--masks=black:strokes")
    fractions = [read_mask(file).mean() for file in Path("set/masks/strokes").iterdir()]
    assert fractions == pytest.approx([SMALL.mean()] * 4, abs=0.005)
    run("train", "--out=run", "--resume", "--steps=2")
