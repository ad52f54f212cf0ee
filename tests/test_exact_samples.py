"""Samples outside the dilated mask are identical, or the file is refused by name."""

import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import Image
from scipy import ndimage

import inpaint_zoo as iz
from inpaint_zoo.photos import UnreadablePhoto, read_photo, stored_layout


def write_tiff(path, samples, rng):
    channel_count = samples[0, 0].size
    is_integer = samples.dtype.kind in "iu" and samples.itemsize < 8
    compression = rng.choice([None, "zlib", "lzw"])
    tifffile.imwrite(
        path,
        samples,
        photometric="rgb" if channel_count > 2 else "minisblack",
        extrasamples=["unassalpha"] if channel_count in (2, 4) else None,
        compression=compression,
        predictor=bool(compression and is_integer and rng.integers(2)),
        # Pillow opens neither of these in big-endian order.
        byteorder="<" if samples.dtype in (np.uint32, bool) else rng.choice(["<", ">"]),
    )


def write_with_pillow(path, samples, rng):
    Image.fromarray(samples).save(path, lossless=True, exact=True)


def read_with_pillow(path):
    samples = np.asarray(Image.open(path))
    # Pillow stores True as 255.
    return samples.view(np.uint8) > 0 if samples.dtype == bool else samples


def write_cmyk(path, samples, rng):
    tifffile.imwrite(path, samples, photometric="separated")


def write_png(path, samples, rng):
    Path(path).write_bytes(imagecodecs.png_encode(samples))


def write_avif(path, samples, rng):
    bits = next(bits for bits in (8, 10, 12) if samples.max() < 2**bits)
    cv2.imwrite(path, samples, [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, 100])


def write_heic(path, samples, rng):
    lossless = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[samples[0, 0].size]
    pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), path, **lossless)


def read_with_opencv(path):
    return cv2.imread(path, cv2.IMREAD_UNCHANGED)


# The suffix, the writer, the reader, the sample type, the channel counts and the highest sample.
SAMPLE_FORMATS = [
    *(
        ("tif", write_tiff, tifffile.imread, t, (1,), None)
        for t in ("?", "i1", "i2", "i4", "u4", "f4")
    ),
    ("tif", write_tiff, tifffile.imread, "u1", (1, 2, 3, 4), None),
    ("tif", write_tiff, tifffile.imread, "u2", (1, 3, 4), None),
    ("tiff", write_cmyk, tifffile.imread, "u1", (4,), None),
    *(("png", write_png, imagecodecs.imread, t, (1, 2, 3, 4), None) for t in ("u1", "u2")),
    *((suffix, write_with_pillow, read_with_pillow, "?", (1,), None) for suffix in ("png", "bmp")),
    ("bmp", write_with_pillow, read_with_pillow, "u1", (1, 3), None),
    ("webp", write_with_pillow, read_with_pillow, "u1", (3, 4), None),
    ("avif", write_avif, read_with_opencv, "u1", (1, 3, 4), None),
    *(("avif", write_avif, read_with_opencv, "u2", (1, 3, 4), 2**bits - 1) for bits in (10, 12)),
    ("heic", write_heic, read_with_pillow, "u1", (1, 3, 4), None),
]
CASES = {
    f"{suffix}-{np.dtype(dtype)}x{count}-{highest or 'full'}": (
        suffix,
        write,
        read,
        dtype,
        count,
        highest,
    )
    for suffix, write, read, dtype, counts, highest in SAMPLE_FORMATS
    for count in counts
}


def draw_samples(rng, shape, dtype, highest, is_narrow):
    """Return noise over the type's whole range, or over a narrow part of it with outliers."""
    if dtype == "?":
        return rng.random(shape) < 0.5
    if dtype == "f4":
        scale = 10.0 ** rng.integers(-6, 30)
        samples = (rng.normal(100 * is_narrow, 1, shape) * scale).astype(dtype)
        samples.flat[rng.integers(samples.size, size=4)] = (np.nan, np.inf, -np.inf, -0.0)
        return samples
    lowest, highest = np.iinfo(dtype).min, highest or np.iinfo(dtype).max
    start = rng.integers(lowest, highest - 100) if is_narrow else lowest
    samples = rng.integers(start, start + 100 if is_narrow else highest, shape, endpoint=True)
    samples[0, 0], samples[-1, -1] = lowest, highest
    return samples.astype(dtype)


def fill_with_noise(image, mask):
    return torch.rand_like(image)


@pytest.mark.parametrize("case", CASES)
def test_samples_outside_the_dilated_mask_are_identical(case):
    suffix, write, read, dtype, channel_count, highest = CASES[case]
    for seed in range(4):
        rng = np.random.default_rng([seed, zlib.crc32(case.encode())])
        shape = tuple(rng.integers(24, 48, 2).tolist())
        samples = draw_samples(rng, (*shape, channel_count), dtype, highest, seed % 2).squeeze()
        source, target = f"in.{suffix}", f"out{seed}.{suffix}"
        write(source, samples, rng)
        assert read(source).astype(dtype).tobytes() == samples.tobytes()
        mask, dilation = np.zeros(shape, bool), int(rng.integers(4))
        top, left = rng.integers(0, 16, 2)
        mask[top : top + 8, left : left + 8] = mask[tuple(rng.integers(shape))] = True
        model = ("telea", "pyramid", fill_with_noise)[rng.integers(3)]

        iz.inpaint(source, mask, model, dilate=dilation, out=target)
        result, outside = read(target), ndimage.distance_transform_edt(~mask) > dilation
        assert (result.dtype, result.shape) == (samples.dtype, samples.shape)
        # Bytes, so that NaN and the sign of zero count too.
        assert result[outside].tobytes() == samples[outside].tobytes()
        assert np.isfinite(result[mask]).all()
        assert not np.array_equal(result[mask], samples[mask])

        iz.outpaint(source, left=3, top=5, model=model, out=target, overwrite=True)
        assert read(target)[5:, 3:].tobytes() == samples.tobytes()


ROWS, COLUMNS = np.indices((64, 80))
RAMP = 2 * COLUMNS + ROWS
MASK = (abs(ROWS - 30) < 6) & (abs(COLUMNS - 40) < 6)


@pytest.mark.parametrize(
    ("dtype", "channel_count"),
    [
        ("f2", 1),
        ("f8", 1),
        ("i8", 1),
        ("u8", 1),
        ("c8", 1),
        ("i2", 3),
        ("u4", 3),
        ("f4", 3),
        ("u2", 2),
    ],
)
def test_unsupported_sample_types_are_refused_by_name(dtype, channel_count):
    samples = np.dstack([RAMP] * channel_count).squeeze().astype(dtype)
    write_tiff("rare.tif", samples, np.random.default_rng(0))
    with pytest.raises(iz.UserError, match=r"Cannot read rare\.tif"):
        iz.inpaint("rare.tif", MASK, "pyramid", out="out.tif")


@pytest.mark.parametrize(
    ("samples", "suffix"),
    [
        (RAMP.astype("i2") - 50, "png"),
        (RAMP.astype("u4") + 70_000, "png"),
        (RAMP.astype("f4"), "jpg"),
        (RAMP.astype("f4") / 255, "png"),
        *((RAMP.astype("u2"), suffix) for suffix in ("bmp", "webp", "avif", "heic")),
    ],
)
def test_a_format_that_cannot_hold_the_samples_is_refused_by_name(samples, suffix):
    tifffile.imwrite("deep.tif", samples)
    for edit in (lambda **o: iz.inpaint(mask=MASK, **o), iz.outpaint):
        with pytest.raises(iz.UserError, match=rf"deep\.tif\. out\.{suffix} cannot hold"):
            edit(photo="deep.tif", model="pyramid", out=f"out.{suffix}")
    assert not Path(f"out.{suffix}").exists()


@pytest.mark.parametrize("suffix", ["tif", "ppm", "jp2"])
def test_a_conversion_to_png_keeps_16_bit_values(suffix):
    samples = (250 * RAMP + 1).astype(np.int32)
    if suffix != "tif":
        samples = np.dstack([samples, samples // 2, samples // 3]).astype(np.uint16)
    cv2.imwrite(
        f"in.{suffix}", samples, [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] * (suffix == "jp2")
    )
    iz.inpaint(f"in.{suffix}", MASK, "pyramid", dilate=0, out="out.png")
    assert np.array_equal(read_with_opencv("out.png")[~MASK], samples[~MASK])


def fill_in_8_bits(image, mask):
    mean = image.sum((2, 3), keepdim=True) / (1 - mask).sum()
    return (255 * mean).round().expand_as(image) / 255


@pytest.mark.parametrize("model", ["telea", fill_in_8_bits])
@pytest.mark.parametrize(
    ("dtype", "offset", "step"),
    [
        ("u2", 900, 1),
        ("u2", 40_000, 3),
        ("i2", -300, 2),
        ("i4", -(2**30), 1),
        ("u4", 2**32 - 999, 1),
        ("f4", 5000, 0.01),
        ("f4", 0.1, 1e-5),
    ],
)
def test_a_narrow_range_keeps_its_precision(model, dtype, offset, step):
    samples = (offset + step * RAMP).astype(dtype)
    if model == "telea":  # Far outliers, as a depth sensor leaves them, must not widen the range.
        samples[:, :12] = 0
    tifffile.imwrite("in.tif", samples)
    result = np.asarray(iz.inpaint("in.tif", MASK, model))
    assert np.abs(result[MASK] - samples[MASK].astype(float)).mean() < 8 * step


def test_channels_with_different_offsets_keep_their_precision():
    samples = (RAMP[..., None] + [1000, 30_000, 60_000]).astype(np.uint16)
    assert np.abs(iz.inpaint(samples, MASK, "telea") - samples.astype(int))[MASK].mean() < 8
    extended = iz.outpaint(samples, right=4, model="telea")
    assert np.abs(extended[:, -4:] - samples[:, -1:].astype(int)).mean() < 8


def test_the_samples_under_the_mask_do_not_set_the_range():
    samples = (900 + RAMP).astype(np.uint16)
    results = [iz.inpaint(np.where(MASK, np.uint16(v), samples), MASK, "telea") for v in (0, 65535)]
    assert np.array_equal(*results)


def test_no_data_samples_stay_and_are_no_context():
    heights = (100 + RAMP).astype(np.int16)
    heights[:, 46:60] = -9999
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    iz.inpaint("in.tif", MASK, "pyramid", out="out.tif")
    with tifffile.TiffFile("out.tif") as file:
        result = file.asarray()
        assert file.pages[0].tags[42113].value == "-9999"
    assert np.array_equal(result == -9999, heights == -9999)
    assert np.abs(result - heights)[MASK].mean() < 8


def test_alpha_changes_only_in_the_dilated_mask():
    image = np.full((*MASK.shape, 4), 255, np.uint8)
    image[MASK, 3], image[30, 52, 3] = 0, 200
    result = iz.inpaint(image, MASK, "pyramid", dilate=2)
    assert (result[MASK, 3].min(), result[30, 52, 3]) == (255, 200)


@pytest.mark.parametrize("variant", ["rgba", "palette", "gray16", "rgb16"])
def test_the_data_reader_composites_transparent_pixels_on_white(variant):
    for hidden in (0, 200):
        gray = np.where(MASK, hidden, 100).astype(np.uint8)
        if variant == "rgba":
            Image.fromarray(np.dstack([gray] * 3 + [~MASK * np.uint8(255)])).save("a.png")
        elif variant == "palette":
            Image.fromarray(gray).convert("P").save("a.png", transparency=hidden)
        elif variant == "gray16":
            Image.fromarray(gray * np.uint16(257)).save("a.png", transparency=257 * hidden)
        else:
            content = imagecodecs.png_encode(np.dstack([gray * np.uint16(257)] * 3))
            chunk = b"tRNS" + bytes([hidden] * 6)
            chunk = b"\0\0\0\6" + chunk + zlib.crc32(chunk).to_bytes(4)
            Path("a.png").write_bytes(content[:33] + chunk + content[33:])
        assert np.array_equal(read_photo(Path("a.png")), np.dstack([np.where(MASK, 255, 100)] * 3))


def test_the_data_reader_refuses_files_without_one_displayable_image():
    frames = [Image.new("RGB", (32, 32), color) for color in ("red", "blue")]
    for name in ("frames.png", "frames.webp", "frames.tif"):
        frames[0].save(name, save_all=True, append_images=frames[1:])
        for read in (read_photo, stored_layout):
            with pytest.raises(UnreadablePhoto, match=f"{name}: it holds 2 frames"):
                read(Path(name))
    for dtype in ("i1", "i2", "f4"):
        tifffile.imwrite("signed.tif", (RAMP // 2 - 50).astype(dtype))
        with pytest.raises(UnreadablePhoto, match=r"signed\.tif: .* span \[-50, 60\]"):
            read_photo(Path("signed.tif"))
    Image.new("RGBA", (32, 32), (9, 9, 9, 0)).save("clear.png")
    with pytest.raises(UnreadablePhoto, match=r"clear\.png: all of its pixels are transparent"):
        read_photo(Path("clear.png"))


def test_an_extreme_aspect_ratio_is_not_enlarged():
    Image.new("RGB", (4000, 2), "red").save("thin.png")
    with pytest.raises(UnreadablePhoto, match=r"thin\.png: at 4000x2 px it is too narrow"):
        read_photo(Path("thin.png"), 16)
    assert read_photo(Path("thin.png"), 2).shape == (2, 4000, 3)
    with pytest.raises(iz.UserError, match=r"thin\.png is too narrow"):
        iz.outpaint("thin.png", model="pyramid", blend="paper", working_size=16)
    assert iz.outpaint("thin.png", model="pyramid", zoom_out=True).frames[-1].size == (512, 1)
