"""Photos come back as they were, and masks are read as people save them."""

import io
import struct
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageDraw, ImageFilter, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

import inpaint_zoo as iz
from inpaint_zoo.photos import encoding, read_mask, read_photo, read_picture
from tests.helpers import coffee, displayed, ellipse, psnr, reference

PHOTO, HOLE = coffee(), ellipse()
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# What turns an upright photo into the pixels that a file of each orientation stores.
STORED = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


def edited(file, out=None):
    out = Path(out or f"out/{file}")
    iz.inpaint(file, HOLE, "pyramid", dilate=0, out=out)
    return out


def camera_tags(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: "Obscura", Base.Copyright: "CC0"})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2026:01:02 03:04:05", Base.ExifImageWidth: 1}
    exif[IFD.GPSInfo] = {1: "N"}
    return exif


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    subprocess.run([sys.executable, reference("awkward/make.py"), folder], check=True)
    return folder


def test_every_awkward_photo_gives_the_plain_fill_and_keeps_its_kind(awkward, run):
    mask = awkward / "masks/plain.png"
    printed = run("inpaint", awkward / "photos", "--mask", mask, "--model=telea", "--out=out")
    assert printed.count("The hole is 8.3%") == len(list((awkward / "photos").iterdir()))
    plain, hole = displayed("out/plain.png"), np.asarray(Image.open(mask)) > 0
    for file in (awkward / "photos").iterdir():
        before, after = displayed(file), displayed(Path("out", file.name))
        assert after.size == before.size
        assert after.mode == before.mode.replace("P", "RGB")
        assert after.info.get("icc_profile") == before.info.get("icc_profile")
        assert Image.open(Path("out", file.name)).format == encoding.FORMATS[file.suffix.lower()]
        expected = plain.convert("L").convert("RGB") if "grey" in file.name else plain
        colors = iz.Picture(replace(read_picture(Path("out", file.name)).raster, alpha=None))
        assert psnr(np.asarray(colors.preview())[hole], np.asarray(expected)[hole]) > 33, file
        iz.inpaint(file, mask, "telea", out=f"python/{file.name}")
        assert Path("python", file.name).read_bytes() == Path("out", file.name).read_bytes()


def test_every_awkward_mask_marks_the_ellipse_and_every_fault_is_named(awkward, refused):
    hole = np.asarray(Image.open(awkward / "masks/plain.png")) > 0
    for file in (awkward / "masks").iterdir():
        assert np.array_equal(read_mask(file), hole), file
    causes = {"truncated": "truncated", "empty": "it is empty", "html": "known image format"}
    causes |= {"sideways": "is sideways", "no-hole": "has no hole", "all-hole": "is all hole"}
    for file in (awkward / "refused").iterdir():
        is_mask = file.name.startswith("mask")
        photo = awkward / "photos/plain.png" if is_mask else file
        mask = file if is_mask else awkward / "masks/plain.png"
        message = refused("inpaint", photo, "--mask", mask, "--model=telea", "--out=out.png")
        assert file.name in message
        assert next(cause for key, cause in causes.items() if key in file.name) in message
        assert not Path("out.png").exists()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "webp", "tif", "avif", "heic", "16.png", "16.tif"]
)
def test_every_orientation_comes_back_upright(orientation, suffix):
    file, stored = f"photo.{suffix}", np.ascontiguousarray(STORED[orientation](PHOTO))
    exif = camera_tags(orientation)
    if suffix == "16.png":
        block = [np.frombuffer(exif.tobytes()[6:], np.uint8)]
        cv2.imwriteWithMetadata(
            file, stored[..., ::-1] * np.uint16(257), [cv2.IMAGE_METADATA_EXIF], block
        )
    elif suffix == "16.tif":
        tifffile.imwrite(file, stored * np.uint16(257), extratags=[(274, "H", 1, orientation)])
    elif suffix == "heic":
        fast = {"quality": 70, "enc_params": {"preset": "ultrafast"}}
        pillow_heif.encode(
            "RGB", stored.shape[1::-1], stored.tobytes(), file, exif=exif.tobytes(), **fast
        )
    else:
        quality = {} if suffix == "tif" else {"quality": 95, "speed": 10}
        Image.fromarray(stored).save(file, exif=exif.tobytes(), **quality)
    result = Image.open(edited(file, "out.png" if suffix in ("avif", "heic") else None))
    assert result.getexif().get(Base.Orientation, 1) == 1
    assert psnr(result.convert("RGB"), iz.inpaint(PHOTO, HOLE, "pyramid", dilate=0)) > 30


@pytest.mark.parametrize("source", ["jpg", "png", "tif"])
@pytest.mark.parametrize("target", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_the_profile_and_exif_are_kept_in_any_format(source, target):
    Image.fromarray(PHOTO).save(f"in.{source}", exif=camera_tags().tobytes(), icc_profile=PROFILE)
    result = Image.open(edited(f"in.{source}", f"out.{target}"))
    exif = result.getexif()
    assert result.format == encoding.FORMATS[f".{target}"]
    assert result.info["icc_profile"] == PROFILE
    assert (exif[Base.Make], exif[Base.Copyright]) == ("Obscura", "CC0")
    assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2026:01:02 03:04:05"
    assert exif.get_ifd(IFD.Exif)[Base.ExifImageWidth] == 301
    assert exif.get_ifd(IFD.GPSInfo)[1] == "N"
    if source != "jpg" and target != "jpg":
        assert np.array_equal(np.asarray(result)[~HOLE], PHOTO[~HOLE])


def test_no_preview_of_the_removed_object_survives():
    thumbnail = io.BytesIO()
    Image.fromarray(PHOTO[::8, ::8]).save(thumbnail, "JPEG")
    preview = thumbnail.getvalue()
    first = struct.pack("<HHHI4sI", 1, 271, 2, 4, b"Zoo\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(preview), 0)
    xmp = b'<x tiff:Orientation="1"><dc:title>Kept</dc:title>'
    xmp += b"<xmpGImg:image>/9j/4AAQ&#xA;SkZJ</xmpGImg:image></x>"
    Image.fromarray(PHOTO).save(
        "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + second + preview, xmp=xmp
    )
    exif = camera_tags()
    exif[IFD.Exif] = {Base.MakerNote: b"Maker" + preview, Base.LensModel: "Pinhole"}
    frames = {"save_all": True, "append_images": [Image.fromarray(PHOTO)]}
    Image.fromarray(PHOTO).save("b.jpg", "MPO", exif=exif, **frames)
    for file, kept in (("a.jpg", b"Kept"), ("a.jpg", b"Zoo"), ("b.jpg", b"Pinhole")):
        content = edited(file, f"{kept.decode()}.jpg").read_bytes()
        assert Path(file).read_bytes().count(b"\xff\xd8\xff") > 1
        assert content.count(b"\xff\xd8\xff") == 1
        assert kept in content
        assert b"/9j/" not in content


@pytest.mark.parametrize(("quality", "subsampling"), [(40, 2), (75, 2), (98, 0)])
def test_a_jpeg_keeps_its_quality(quality, subsampling):
    Image.fromarray(PHOTO).save("in.jpg", quality=quality, subsampling=subsampling, dpi=(300, 300))
    before, after = Image.open("in.jpg"), Image.open(edited("in.jpg"))
    assert (after.quantization, after.layer) == (before.quantization, before.layer)
    assert after.info["dpi"] == (300, 300)
    assert psnr(np.asarray(after)[:, 160:], np.asarray(before)[:, 160:]) > 45


def deep(channels, bits=16):
    rng = np.random.default_rng(0)
    planes = np.dstack([PHOTO, PHOTO[::-1, :, 0]])[..., :channels].astype(np.uint16) << bits - 8
    return (planes + rng.integers(0, 2 ** (bits - 8), planes.shape, np.uint16)).squeeze()


def test_a_10_bit_heic_keeps_its_depth():
    pixels = deep(3, 10) << 6
    pillow_heif.encode("RGB;16", (301, 203), pixels.tobytes(), "in.heic", quality=70, bit_depth=10)
    result = pillow_heif.open_heif(edited("in.heic"), convert_hdr_to_8bit=False)
    assert result.info["bit_depth"] == 10
    assert psnr(np.asarray(result)[~HOLE] / 257, pixels[~HOLE] / 257) > 30


PNG = ("png", lambda f, x: Path(f).write_bytes(imagecodecs.png_encode(x)), imagecodecs.imread)
TIFF = (
    "tif",
    lambda f, x: tifffile.imwrite(f, x, compression="lzw" if x.dtype.kind == "u" else None),
    tifffile.imread,
)
AVIF_10 = [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_QUALITY, 100]
LOSSLESS = {
    **{f"png-16x{channels}": (*PNG, deep(channels)) for channels in (1, 2, 3, 4)},
    **{f"tiff-16x{channels}": (*TIFF, deep(channels)) for channels in (1, 3, 4)},
    "tiff-float": (*TIFF, PHOTO[..., 0] / np.float32(255)),
    "tiff-big-endian": (
        "tif",
        lambda f, x: tifffile.imwrite(f, x, byteorder=">"),
        tifffile.imread,
        deep(1),
    ),
    "avif-10": (
        "avif",
        lambda f, x: cv2.imwrite(f, x, AVIF_10),
        lambda f: cv2.imread(str(f), -1),
        deep(3, 10),
    ),
    **{
        f"{suffix}-{pixels.dtype}x{pixels[0, 0].size}": (
            suffix,
            lambda f, x: Image.fromarray(x).save(f, lossless=True, exact=True),
            lambda f: np.asarray(Image.open(f)),
            pixels,
        )
        for suffix, pixels in [
            *((suffix, (deep(4) >> 8).astype(np.uint8)) for suffix in ("webp", "png", "tif")),
            *((suffix, (deep(2) >> 8).astype(np.uint8)) for suffix in ("png", "tif")),
            *((suffix, PHOTO[..., 1] > 99) for suffix in ("png", "tif", "bmp")),
            ("bmp", PHOTO[..., 1]),
        ]
    },
}


@pytest.mark.parametrize(("suffix", "write", "read", "pixels"), LOSSLESS.values(), ids=LOSSLESS)
def test_lossless_files_change_only_in_the_hole(suffix, write, read, pixels):
    write(f"in.{suffix}", pixels)
    result = read(edited(f"in.{suffix}"))
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    assert np.array_equal(result[~HOLE], pixels[~HOLE])
    assert not np.array_equal(result[HOLE], pixels[HOLE])
    assert result[HOLE].mean() == pytest.approx(pixels[HOLE].mean(), rel=0.5)
    if pixels.shape[2:] in ((2,), (4,)):
        assert np.array_equal(result[..., -1], pixels[..., -1])
    # Training reads the same file, and sees its colours on white.
    raster = read_picture(Path(f"in.{suffix}")).raster
    alpha = 1 if raster.alpha is None else raster.shares(raster.alpha)[..., None]
    expected = 255 * (alpha * raster.shares(raster.colour) + 1 - alpha)
    assert np.abs(read_photo(Path(f"in.{suffix}")) - expected).max() < 2.5


def test_a_fill_in_cmyk_takes_its_black_ink_from_its_surroundings():
    inks = np.full((203, 301, 4), (0, 60, 120, 100), np.uint8)
    Image.frombytes("CMYK", (301, 203), inks.tobytes()).save("in.tif")
    assert np.abs(np.asarray(Image.open(edited("in.tif")), int) - inks).max() <= 1


def test_a_png_keeps_its_text_and_gamma():
    extras = PngImagePlugin.PngInfo()
    extras.add_text("Title", "Café")
    extras.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(PHOTO).save("in.png", pnginfo=extras)
    assert Image.open(edited("in.png")).info == {"Title": "Café", "gamma": 1.0}


def test_what_a_format_cannot_hold_is_refused(monkeypatch):
    Image.fromarray((deep(4) >> 8).astype(np.uint8)).save("alpha.png")
    with pytest.raises(iz.UserError, match="transparency"):
        edited("alpha.png", "out.jpg")
    Image.fromarray(np.dstack([PHOTO, np.full_like(PHOTO[..., 0], 128)])).save("veil.png")
    with pytest.raises(iz.UserError, match="transparency"):
        edited("veil.png", "out.jpg")
    with pytest.raises(iz.UserError, match="End its name in"):
        edited("alpha.png", "out.txt")
    Image.fromarray(PHOTO).save("pages.tif", save_all=True, append_images=[Image.fromarray(PHOTO)])
    with pytest.raises(iz.UserError, match="2 frames or pages"):
        edited("pages.tif")
    monkeypatch.setattr(encoding, "find_spec", lambda name: None)
    with pytest.raises(iz.UserError, match="pip install pillow-heif"):
        edited("alpha.png", "out.heic")


def test_a_photo_past_the_limit_is_refused_from_its_header(monkeypatch):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 14_000, 14_000, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"no pixels"))
    for limit in (Image.MAX_IMAGE_PIXELS, None):
        monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
        with pytest.raises(iz.UserError, match=r"huge\.png.*limit of 178,956,970"):
            edited("huge.png")


def painted(mode, background, *colours):
    image = Image.new(mode, (301, 203), background)
    for index, colour in enumerate(colours):
        part = HOLE & (np.indices(HOLE.shape)[1] // 30 % len(colours) == index)
        ImageDraw.Draw(image).bitmap((0, 0), Image.fromarray(part), colour)
    return image


MASKS = {
    "segment ids": lambda: painted("L", 0, 1, 2, 7),
    "label colours": lambda: painted("RGB", 0, (64, 0, 0), (0, 128, 0), (224, 224, 192)),
    "16-bit 0/1": lambda: Image.fromarray(HOLE.astype(np.uint16)),
    "16-bit 0/255": lambda: Image.fromarray(HOLE * np.uint16(255)),
    "grey on dark grey": lambda: painted("L", 30, 100),
    "red on white": lambda: painted("RGB", "white", "red"),
    "faint strokes on clear": lambda: painted("RGBA", (255, 255, 255, 0), (255, 0, 0, 90)),
    "green on white": lambda: painted("RGB", "white", (34, 177, 76), "maroon"),
    "far-apart ids": lambda: painted("L", 0, 1, 100, 255),
    "white on black with a clear column": lambda: (
        painted("RGBA", "black", "white").crop((0, 0, 300, 203)).crop((0, 0, 301, 203))
    ),
    "a translucent brush": lambda: painted(
        "RGBA", 0, (9, 9, 200, 102), (9, 9, 200, 102), (9, 9, 200, 222)
    ),
    "erased from black": lambda: Image.fromarray(np.dstack([0 * PHOTO, ~HOLE * np.uint8(255)])),
    "pale strokes on white": lambda: painted("RGB", "white", (255, 200, 200)),
    "once a JPEG": lambda: Image.fromarray(
        cv2.imdecode(cv2.imencode(".jpg", HOLE * np.uint8(255), [1, 70])[1], 0)
    ),
    "an erased sky": lambda: Image.fromarray(
        np.dstack([PHOTO // 32 + np.uint8([90, 150, 230]), ~HOLE * np.uint8(255)])
    ),
    "soft edges": lambda: painted("L", 0, 255).filter(ImageFilter.GaussianBlur(1)),
    "an erased photo": lambda: Image.fromarray(np.dstack([PHOTO, ~HOLE * np.uint8(255)])),
}


@pytest.mark.parametrize("make", MASKS.values(), ids=MASKS)
def test_other_ordinary_masks(make):
    make().save("mask.png")
    assert (read_mask(Path("mask.png")) != HOLE).sum() < 20


def test_a_photo_is_not_taken_for_a_mask():
    with pytest.raises(iz.UserError, match="looks like a photo"):
        iz.inpaint(PHOTO, PHOTO, "telea")


def test_an_erased_hole_becomes_visible_and_a_removed_cut_out_leaves_no_shape():
    erased = np.dstack([PHOTO, ~HOLE * np.uint8(255)])
    assert iz.inpaint(erased, erased, "pyramid")[..., 3].min() == 255
    soft = np.dstack([PHOTO, cv2.GaussianBlur(erased[..., 3], (0, 0), 3)])
    assert iz.inpaint(soft, soft, "pyramid")[..., 3].min() == 255
    sticker = np.dstack([PHOTO, np.zeros_like(PHOTO[..., 0])])
    sticker[60:80, 80:100, 3] = sticker[150:, :, 3] = 255
    result = iz.inpaint(sticker, HOLE, "pyramid")[..., 3]
    assert (result[:150].max(), result[150:].min()) == (0, 255)
    half = np.zeros_like(erased)
    half[:, 90:] = (240, 240, 240, 255)
    assert iz.inpaint(half, HOLE, "pyramid")[:, 90:].min() == 240


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_premultiplied_samples_outside_the_mask_are_identical(dtype):
    rng = np.random.default_rng(0)
    alpha = rng.integers(0, np.iinfo(dtype).max, (*HOLE.shape, 1), endpoint=True)
    samples = np.dstack([rng.random((*HOLE.shape, 3)) * alpha, alpha]).astype(dtype)
    tifffile.imwrite("layer.tif", samples, extrasamples=["assocalpha"])
    with tifffile.TiffFile(edited("layer.tif")) as result:
        assert result.pages[0].extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,)
        assert np.array_equal(result.asarray()[~HOLE], samples[~HOLE])


def test_a_scanner_s_and_an_editor_s_tiffs_look_the_same_afterwards():
    tifffile.imwrite("negative.tif", ~deep(1), photometric="miniswhite")
    assert np.array_equal(tifffile.imread(edited("negative.tif"))[~HOLE], deep(1)[~HOLE])
    assert psnr(read_photo(Path("negative.tif"))[..., 0], PHOTO[..., 0]) > 45
    halved = np.dstack([deep(3) // 2, np.full(HOLE.shape, 32768, np.uint16)])
    tifffile.imwrite("premultiplied.tif", halved, extrasamples=["assocalpha"])
    result = edited("premultiplied.tif")
    assert np.array_equal(tifffile.imread(result)[~HOLE], halved[~HOLE])
    assert np.abs(read_picture(Path(result)).raster.colour - 1.0 * deep(3))[~HOLE].max() <= 2
    with tifffile.TiffWriter("thumbnail.tif") as writer:
        writer.write(PHOTO)
        writer.write(PHOTO[::8, ::8], subfiletype=1)
    assert np.array_equal(tifffile.imread(edited("thumbnail.tif"))[~HOLE], PHOTO[~HOLE])
    tifffile.imwrite("selection.tif", deep(4), extrasamples=["unspecified"])
    with pytest.raises(iz.UserError, match="saved selection"):
        edited("selection.tif")


def test_a_jpeg_keeps_its_caption_and_an_avif_its_colour_space():
    caption = b"\x1c\x02\x78\x00\x06A cafe"
    body = b"Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x0b" + caption + b"\0"
    Image.fromarray(PHOTO).save("in.jpg", extra=b"\xff\xed\0" + bytes([len(body) + 2]) + body)
    assert IptcImagePlugin.getiptcinfo(Image.open(edited("in.jpg"))) == {(2, 120): b"A cafe"}
    Path("in.avif").write_bytes(
        imagecodecs.avif_encode(
            deep(3, 10), 80, speed=10, bitspersample=10, primaries=9, transfer=16
        )
    )
    assert b"nclx\0\x09\0\x10" in edited("in.avif").read_bytes()


def test_an_extended_jpeg_loses_little_although_its_blocks_move():
    Image.fromarray(PHOTO).save("in.jpg", quality=75)
    iz.outpaint("in.jpg", 37, "pyramid", out="out.jpg")
    assert psnr(np.asarray(Image.open("out.jpg"))[37:-37, 37:-37], Image.open("in.jpg")) > 40
