"""From pixels and metadata to the bytes of a file."""

import io
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageCms, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import Base

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos import geotiff
from inpaint_zoo.photos.metadata import (
    AVIF_COLOUR_SPACE,
    NODATA_TAG,
    PREMULTIPLIED,
    STRAIGHT,
    Metadata,
    png_chunks,
)
from inpaint_zoo.photos.raster import CMYK, GREY, RGB, Raster

FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), "JPEG"),
    ".png": "PNG",
    ".webp": "WEBP",
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    ".bmp": "BMP",
    ".avif": "AVIF",
    **dict.fromkeys((".heic", ".heif"), "HEIF"),
}
LONGEST_SIDE = {"JPEG": 65_500, "WEBP": 16_383, "AVIF": 16_384, "HEIF": 16_384}
# The most bits for a sample that each format stores without loss.
MAX_LOSSLESS_BITS = {"PNG": 16, "AVIF": 12, "WEBP": 8, "BMP": 8, "HEIF": 8}
# For lossy formats, other than a JPEG that brings its own tables.
QUALITY = 95


def format_of(path: Path) -> str:
    """Return the format that a file of this name is written in."""
    format = FORMATS.get(path.suffix.lower())
    if format is None:
        raise UserError(f"Cannot write {path}. End its name in one of {' '.join(FORMATS)}.")
    if format == "HEIF" and not find_spec("pillow_heif"):
        raise UserError(
            f"Writing {path} needs an HEVC encoder, which is under the GPL and so is not installed "
            "by default. Run `pip install pillow-heif`, or choose another format with --format."
        )
    return format


def require_fit(path: Path, raster: Raster, metadata: Metadata, shape: tuple[int, int]) -> None:
    """Refuse a format that would lose the raster's samples or alpha, or cannot hold `shape`."""
    format = format_of(path)
    if format != "TIFF" and not raster.is_displayable():
        raise UserError(
            f"{path} cannot hold {raster.colour.dtype} samples outside [0, {raster.white}]. "
            "Write a .tif."
        )
    is_float = raster.colour.dtype.kind == "f"
    # A float array in [0, 1] has no stored depth to keep. JPEG is a request for lossy output.
    has_exact_samples = metadata.lossless and not (is_float and metadata.format is None)
    bits = raster.bits if is_float else min(raster.bits, 16)
    if has_exact_samples and bits > MAX_LOSSLESS_BITS.get(format, bits):
        raise UserError(
            f"{path} cannot hold {raster.bits}-bit {'float ' * is_float}samples exactly. "
            f"Write a {'.tif' if is_float else '.png or a .tif'}."
        )
    if max(shape) > LONGEST_SIDE.get(format, 2**31):
        raise UserError(f"{path} cannot be over {LONGEST_SIDE[format]:,} px long. Write a .png.")
    if format == "JPEG" and raster.alpha is not None and raster.alpha.min() < raster.white:
        raise UserError(f"{path} cannot hold the photo's transparency. Write a .png.")


def encode(raster: Raster, metadata: Metadata, format: str) -> bytes:
    if format != metadata.format:
        metadata = replace(metadata, settings={})
    if format != "TIFF":
        raster = raster.to_standard_type()
    if raster.channels == CMYK and format not in ("JPEG", "TIFF"):
        raster, metadata = _as_rgb(raster, metadata.profile), replace(metadata, profile=None)
    if raster.channels == GREY and format == "WEBP":  # It has no grey, so a grey profile misfits.
        metadata = replace(metadata, profile=None)
    return _ENCODERS[format](raster, metadata)


def _as_rgb(raster: Raster, profile: bytes | None) -> Raster:
    image = raster.to_image()
    if profile is None:
        return Raster.of_image(image.convert("RGB"))
    srgb = ImageCms.createProfile("sRGB")
    converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    assert converted is not None
    return Raster.of_image(converted)


def by_pillow(image: Image.Image, format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def _jpeg(raster: Raster, metadata: Metadata) -> bytes:
    image = replace(raster, alpha=None).with_bits(8).to_image()
    settings = metadata.settings or {"quality": QUALITY, "subsampling": 0}
    return by_pillow(image, "JPEG", **settings, **metadata.options(raster.shape))


def _bmp(raster: Raster, metadata: Metadata) -> bytes:
    if raster.alpha is not None:  # Pillow's header would not declare it.
        return cv2.imencode(".bmp", _blue_first(raster.with_bits(8)))[1].tobytes()
    image = replace(raster, alpha=None).with_bits(1 if raster.bits == 1 else 8).to_image()
    return by_pillow(image, "BMP", **metadata.options(raster.shape))


def _webp(raster: Raster, metadata: Metadata) -> bytes:
    # Without `exact`, the colours under transparent pixels would be dropped.
    settings = {"lossless": True, "exact": True} if metadata.lossless else {"quality": QUALITY}
    image = raster.with_bits(8).to_image()
    return by_pillow(image, "WEBP", **settings, **metadata.options(raster.shape))


def _png(raster: Raster, metadata: Metadata) -> bytes:
    """Pillow cannot write 16-bit colour, so it writes the metadata, and libpng the pixels."""
    extras = PngImagePlugin.PngInfo()
    for chunk in metadata.settings.get("chunks", ()):
        extras.add(*chunk)
    if metadata.xmp:
        extras.add(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp)
    options = {"pnginfo": extras, **metadata.options(raster.shape)}
    if raster.bits == 1:
        return by_pillow(raster.to_image(), "PNG", **options)
    pixels = np.ascontiguousarray(raster.with_bits(8 if raster.bits == 8 else 16).to_array())
    content = bytes(imagecodecs.png_encode(pixels, level=2, filter=imagecodecs.PNG.FILTER.SUB))
    header_end = 33
    buffer = io.BytesIO()
    buffer.write(content[:header_end])
    for kind, data in png_chunks(by_pillow(Image.new("RGB", (1, 1)), "PNG", **options)):
        if kind not in (b"IHDR", b"IDAT", b"IEND"):
            PngImagePlugin.putchunk(buffer, kind, data)
    buffer.write(content[header_end:])
    return buffer.getvalue()


def _tiff(raster: Raster, metadata: Metadata) -> bytes:
    """Pillow writes neither 16-bit colour nor compressed files with EXIF, but it writes tags."""
    raster = raster.with_bits(16) if raster.bits in (10, 12) else raster
    alpha_type = PREMULTIPLIED if metadata.settings.get("is_premultiplied") else STRAIGHT
    raster = _premultiply_colors(raster) if alpha_type == PREMULTIPLIED else raster
    (height, width), pixels = raster.shape, np.ascontiguousarray(raster.to_array())
    samples = pixels.size // (height * width)
    strip = (np.packbits(pixels, 1) if raster.bits == 1 else pixels).tobytes()
    code, compress = _TIFF_COMPRESSIONS.get(metadata.settings.get("compression", ""), _DEFLATE)
    strip = bytes(compress(strip))
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    across, down = metadata.dpi or (None, None)
    described: dict[int, Any] = {
        Base.XResolution: across,
        Base.YResolution: down,
        Base.ResolutionUnit: across and 2,
        **metadata.exif(raster.shape),
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (raster.bits,) * samples,
        Base.SamplesPerPixel: samples,
        Base.SampleFormat: ({"u": 1, "i": 2, "f": 3}[pixels.dtype.kind],) * samples,
        Base.PhotometricInterpretation: {GREY: 1, RGB: 2, CMYK: 5}[raster.channels],
        Base.ExtraSamples: None if raster.alpha is None else (alpha_type,),
        Base.Compression: code,
        Base.RowsPerStrip: height,
        Base.StripOffsets: 0,  # Pillow counts this from the end of the tags.
        Base.StripByteCounts: len(strip),
        Base.InterColorProfile: metadata.profile,
        Base.XMLPacket: metadata.xmp,
        NODATA_TAG: metadata.settings.get("nodata"),
        **metadata.settings.get("geotiff", {}),
    }
    tags.tagtype.update(geotiff.TAG_TYPES)
    tags.update({tag: value for tag, value in described.items() if value is not None})
    buffer = io.BytesIO()
    tags.save(buffer)
    return buffer.getvalue() + strip


def _premultiply_colors(raster: Raster) -> Raster:
    """Invert the reader's division, which rounds down at 8 bits and to nearest at 16."""
    if raster.alpha is None:
        return raster
    bias = raster.white - 1 if raster.bits == 8 else raster.white // 2
    products = raster.colour.astype(np.uint32) * raster.alpha[..., None] + bias
    return replace(raster, colour=(products // raster.white).astype(raster.colour.dtype))


_DEFLATE: tuple[int, Callable[..., Any]] = (8, lambda data: imagecodecs.deflate_encode(data))
_TIFF_COMPRESSIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "raw": (1, bytes),
    "tiff_lzw": (5, lambda data: imagecodecs.lzw_encode(data)),
}


def _avif(raster: Raster, metadata: Metadata) -> bytes:
    """OpenCV's encoder has 10 and 12 bits and a lossless mode, and Pillow's has neither."""
    raster = raster.with_bits(min(max(raster.bits, 8), 12))
    planes = _blue_first(raster)
    described = metadata.options(raster.shape)
    blocks = {
        cv2.IMAGE_METADATA_EXIF: described.get("exif", b"").removeprefix(b"Exif\0\0"),
        cv2.IMAGE_METADATA_ICCP: metadata.profile,
        cv2.IMAGE_METADATA_XMP: metadata.xmp,
    }
    given = {kind: np.frombuffer(block, np.uint8) for kind, block in blocks.items() if block}
    settings = [cv2.IMWRITE_AVIF_DEPTH, raster.bits, cv2.IMWRITE_AVIF_QUALITY]
    settings.append(100 if metadata.lossless else QUALITY)
    encoded = cv2.imencodeWithMetadata(".avif", planes, list(given), list(given.values()), settings)
    content, space = encoded[1].tobytes(), metadata.settings.get("colour_space")
    return AVIF_COLOUR_SPACE.sub(lambda _: space, content, count=1) if space else content


def _blue_first(raster: Raster) -> np.ndarray:
    planes = raster.colour[..., ::-1]
    if raster.alpha is None:
        return planes
    return np.dstack([np.broadcast_to(planes, (*raster.shape, RGB)), raster.alpha])


def _heif(raster: Raster, metadata: Metadata) -> bytes:
    import pillow_heif

    deep = raster.bits > 8
    mode = ("L" if raster.channels == GREY else "RGB") + ("" if raster.alpha is None else "A")
    pixels = raster.with_bits(16 if deep else 8).to_array().tobytes()
    settings = metadata.options(raster.shape) | metadata.settings
    settings |= {"bit_depth": min(raster.bits, 12)} if deep else {}
    # x265 is all but lossless, and very large, from 90 up.
    exact = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    settings |= exact if metadata.lossless and not deep else {"quality": 80}
    buffer = io.BytesIO()
    pillow_heif.encode(
        mode + (";16" if deep else ""), raster.shape[::-1], pixels, buffer, **settings
    )
    return buffer.getvalue()


_ENCODERS: dict[str, Callable[[Raster, Metadata], bytes]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "WEBP": _webp,
    "TIFF": _tiff,
    "BMP": _bmp,
    "AVIF": _avif,
    "HEIF": _heif,
}
