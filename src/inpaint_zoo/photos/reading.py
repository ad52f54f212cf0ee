"""The one reader of image files. It goes by their content, not by their names."""

import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pi_heif
from PIL import Image, ImageOps, ImageSequence
from PIL.ExifTags import Base

from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.metadata import PREMULTIPLIED, Metadata, avif_colour
from inpaint_zoo.photos.picture import Picture
from inpaint_zoo.photos.raster import Raster

pi_heif.register_heif_opener()

# Pillow's own limit.
MOST_PIXELS = 178_956_970
# An image that is longer than this many short sides is not enlarged.
MAX_ENLARGED_ASPECT_RATIO = 32
# The colour on which training and test images with transparency are composited.
BACKGROUND = "white"
UPRIGHT = 1
QUARTER_TURNS = (5, 6, 7, 8)
# A value of a TIFF's ExtraSamples.
UNNAMED_CHANNEL = 0
# Values of its SampleFormat and its PhotometricInterpretation.
UNSIGNED, BLACK_IS_ZERO = 1, 1
_TOO_LARGE = f"it has more than the limit of {MOST_PIXELS:,} pixels. Shrink it or cut it up"
# What the decoders raise for a damaged file.
DAMAGE = (OSError, SyntaxError, ValueError, RuntimeError, EOFError, struct.error)


class UnreadablePhoto(UserError):
    """A file that cannot be decoded. The message names it."""

    @property
    def remark(self) -> str:
        return f"{self} The photo is left out."


def read_picture(path: Path) -> Picture:
    """Return all that is needed to write the file again."""
    with _opened(path) as image:
        extras = (
            np.ravel(image.getexif().get(Base.ExtraSamples, ())) if image.format == "TIFF" else ()
        )
        if UNNAMED_CHANNEL in extras:
            raise UserError("it has a saved selection as a further channel. Save it without")
        metadata = Metadata.of(image, path)
        raster = _deep_raster(image, path, path.read_bytes) or Raster.of_image(_upright(image))
        return Picture(raster, metadata)


def read_photo(
    path: Path, short_side: int | None = None, draft: bool = False, content: bytes | None = None
) -> np.ndarray:
    """Return upright `(H, W, 3)` 8-bit RGB, with the short side resized (bicubic) if one is given.

    `draft` lets the JPEG decoder do most of the shrinking, which is several times faster. Given
    `content`, `path` only names it. Transparent pixels are composited on white.
    """
    with _opened(path, content) as file:
        if short_side:
            _require_enlargeable(file.size, short_side)
        if draft and short_side:
            file.draft(None, (short_side, short_side))
        image = _decode_8_bits(
            file, path, lambda: path.read_bytes() if content is None else content
        )
        image = _remove_transparency(image)
    if short_side:
        scale = short_side / min(image.size)
        size = (round(image.width * scale), round(image.height * scale))
        image = image.resize(size, Image.Resampling.BICUBIC)
    return np.array(image)


def stored_layout(path: Path) -> tuple[tuple[int, int], int]:
    """Return a file's (height, width) before its EXIF orientation is applied, and that tag."""
    with _opened(path) as image:
        return (image.height, image.width), image.getexif().get(Base.Orientation, UPRIGHT)


def require_within_limit(sides: tuple[int, int]) -> None:
    if sides[0] * sides[1] > MOST_PIXELS:
        raise UserError(_TOO_LARGE)


def _require_enlargeable(size: tuple[int, int], short_side: int) -> None:
    aspect_ratio = max(size) / min(size)
    is_too_long = (
        aspect_ratio > MAX_ENLARGED_ASPECT_RATIO or aspect_ratio * short_side**2 > MOST_PIXELS
    )
    if min(size) < short_side and is_too_long:
        raise UserError(
            f"at {size[0]}x{size[1]} px it is too narrow to enlarge to a short side of "
            f"{short_side} px. Crop it"
        )


def _decode_8_bits(
    image: Image.Image, path: Path, read_content: Callable[[], bytes]
) -> Image.Image:
    """Pillow's `convert` would clip deep grey, wrap signed bytes, and miss a 16-bit colour key."""
    has_color_key = image.format == "PNG" and "transparency" in image.info
    raster = None
    if has_color_key or _has_wide_samples(image) or _is_inverted(image):
        raster = _deep_raster(image, path, read_content)
    if raster is None and image.mode.startswith(("I", "F")):
        raster = Raster.of_image(_upright(image))
    if raster is None:
        return _upright(image)
    if not raster.is_displayable():
        raise UserError(
            f"its {raster.colour.dtype} samples span [{raster.colour.min():g}, "
            f"{raster.colour.max():g}], but black to white is [0, {raster.white}]. Rescale it"
        )
    return raster.with_bits(8).to_image()


def _remove_transparency(image: Image.Image) -> Image.Image:
    """The colour under a transparent pixel is arbitrary, and no viewer shows it."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    if image.getchannel("A").getbbox() is None:
        raise UserError("all of its pixels are transparent")
    return Image.alpha_composite(Image.new("RGBA", image.size, BACKGROUND), image).convert("RGB")


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    """Yield the file, not yet decoded. Whatever goes wrong in the block gets a message."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path if content is None else io.BytesIO(content)) as image:
                require_within_limit(image.size)
                if (frame_count := _count_frames(image)) > 1:
                    raise UserError(
                        f"it holds {frame_count} frames or pages. Save one as a file of its own"
                    )
                yield image
                return
    except Image.UnidentifiedImageError:
        length = path.stat().st_size if content is None else len(content)
        reason = "it is not in a known image format" if length else "it is empty"
        reason += ", or is a rare kind of TIFF" * (bool(length) and ".tif" in path.suffix.lower())
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
    raise UnreadablePhoto(f"Cannot read {path}: {reason}.")


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _deep_raster(
    image: Image.Image, path: Path, read_content: Callable[[], bytes]
) -> Raster | None:
    """Decode the sample types that Pillow would silently cut to 8 bits or reinterpret."""
    if image.format == "PNG" and (content := read_content())[24] == 16:
        pixels, bits = imagecodecs.png_decode(content), 16
    elif image.format == "AVIF" and (bits := avif_colour(path)[0]) > 8:
        pixels = imagecodecs.avif_decode(path.read_bytes())
    elif image.format == "HEIF" and (bits := image.info["bit_depth"]) > 8:
        if Metadata.of(image, path).lossless:  # The decoder would smear its colours.
            raise UserError(f"it is a lossless HEIC of {bits} bits. Convert it to PNG")
        pixels = np.asarray(pi_heif.open_heif(path, convert_hdr_to_8bit=False)) >> (16 - bits)
    elif image.format in ("PPM", "JPEG2000"):
        decoded = cv2.imdecode(np.frombuffer(read_content(), np.uint8), cv2.IMREAD_UNCHANGED)
        if decoded is None or decoded.dtype == np.uint8:
            return None
        order = [2, 1, 0, 3][: decoded.shape[-1]]
        pixels, bits = decoded if decoded.ndim == 2 else decoded[..., order], 8 * decoded.itemsize
    elif _has_wide_samples(image):
        if image.getexif().get(Base.PhotometricInterpretation) != BLACK_IS_ZERO:
            raise UserError("it stores white as zero, in signed, 32-bit or float samples")
        pixels = imagecodecs.tiff_decode(read_content())
        bits = 8 * pixels.itemsize
    elif image.format == "TIFF" and _is_deep_colour(image):
        if image.mode == "CMYK":
            raise UserError("it is CMYK of 16 bits. Convert it to RGB or to 8 bits")
        pixels, bits = imagecodecs.tiff_decode(read_content()), 16
        if image.getexif().get(Base.PlanarConfiguration) == 2:
            pixels = np.moveaxis(pixels, 0, -1)
        if PREMULTIPLIED in np.ravel(image.getexif().get(Base.ExtraSamples, ())):
            straight = pixels[..., :-1] * (65535 / pixels[..., -1:].clip(1))
            pixels[..., :-1] = straight.round().clip(0, 65535)
    elif _is_inverted(image):
        return Raster.of_array(~np.asarray(_upright(image)))
    else:
        return None
    orientation = image.getexif().get(Base.Orientation, UPRIGHT)
    if orientation in QUARTER_TURNS:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return Raster.of_array(pixels[::rows, ::columns], bits=bits)


def _has_wide_samples(image: Image.Image) -> bool:
    """Return whether it is a TIFF of signed integers, 32-bit integers or floats."""
    if image.format != "TIFF":
        return False
    tags = image.getexif()
    is_unsigned = np.max(tags.get(Base.SampleFormat, UNSIGNED)) == UNSIGNED
    return bool(not is_unsigned or np.max(tags.get(Base.BitsPerSample, 1)) > 16)


def _is_deep_colour(tiff: Image.Image) -> bool:
    return len(tiff.getbands()) > 1 and np.max(tiff.getexif().get(Base.BitsPerSample, 1)) == 16


def _is_inverted(image: Image.Image) -> bool:
    """Pillow heeds a TIFF's "white is zero" at 8 bits, but not at 16."""
    is_deep_tiff = image.format == "TIFF" and image.mode.startswith("I;16")
    return is_deep_tiff and image.getexif().get(Base.PhotometricInterpretation) == 0


def _count_frames(image: Image.Image) -> int:
    """The further frames of a phone's MPO, and a TIFF's reduced copies, only serve the first."""
    try:
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    except TypeError as error:  # Pillow's error for a TIFF directory without a size
        raise UserError(f"one of its pages is damaged ({error})") from error
    if image.format == "TIFF" and count > 1:
        pages = ImageSequence.Iterator(image)
        count = sum(not page.getexif().get(Base.NewSubfileType, 0) & 1 for page in pages)
        image.seek(0)
    return count
