"""What a file says besides its pixels, without anything that could still show a removed object."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, JpegImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from inpaint_zoo.photos import geotiff
from inpaint_zoo.photos.geometry import (
    Shape,
    is_geometry_name,
    remove_geometry_tags,
    update_xmp_geometry,
)

# In a TIFF the other tags describe the stored pixels, or hold previews and layers.
_TIFF_TAGS = {
    *(Base.Make, Base.Model, Base.Software, Base.HostComputer, Base.DateTime, Base.DocumentName),
    *(Base.Artist, Base.Copyright, Base.ImageDescription, Base.Rating),
    *(Base.XResolution, Base.YResolution, Base.ResolutionUnit),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
_JPEG_START = b"\xff\xd8\xff"
_BASE64_PICTURE = re.compile(rb"(?:/9j/|iVBORw0KGgo)(?:[\w+/=\s]|&#x[AD];)*")
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation="\d"|<tiff:Orientation>\d</tiff:Orientation>')
_PNG_COLOUR = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
_PNG_TEXT = (b"tEXt", b"zTXt", b"iTXt")
# ImageMagick's copies of EXIF and the like, and XMP, which is kept apart.
_PNG_EMBEDDED = (b"Raw profile type", b"XML:com.adobe.xmp")
# Of Photoshop's resources only the captions and credits are kept. Others hold previews.
_IPTC = 0x0404
# The primaries and the transfer curve. The matrix that follows them is the encoder's affair.
AVIF_COLOUR_SPACE = re.compile(rb"colrnclx.{4}", re.DOTALL)
# Pointers to a gain map, a depth map or a clip, which show the whole scene and are not kept.
_XMP_ATTACHMENTS = re.compile(
    rb'(?s)<(\w*Container):Directory>.*?</\1:Directory>|(?:hdrgm|GCamera):\w+="[^"]*"'
)
# GDAL_NODATA: the sample value that marks a missing pixel, as text.
NODATA_TAG = 42113
# The values of a TIFF's ExtraSamples for alpha.
PREMULTIPLIED, STRAIGHT = 1, 2
_XMP_POSITION = re.compile(rb"Gps(Latitude|Longitude)", re.IGNORECASE)
_DESCRIPTIVE_SETTINGS = ("comment", "extra", "geotiff")
_JPEG_COMPRESSED_TIFF = ("jpeg", "tiff_jpeg")


@dataclass(frozen=True)
class Metadata:
    """It can be written in any format that has a place for it.

    Attributes:
        format: Pillow's name for the file's format, if there was a file.
        settings: how that format stored the pixels, such as a JPEG's quantisation tables.
        first_palette_color: entry 0 of a palette, which in a label map is the background.
    """

    profile: bytes | None = None
    tags: dict[int, Any] = field(default_factory=dict)
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    lossless: bool = True
    format: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    first_palette_color: tuple[int, ...] | None = None

    @classmethod
    def of(cls, image: Image.Image, file: Path | None = None) -> Self:
        xmp = image.info.get("xmp")
        xmp = xmp.encode() if isinstance(xmp, str) else xmp
        for outdated in (_BASE64_PICTURE, _XMP_ORIENTATION, _XMP_ATTACHMENTS):
            xmp = xmp and outdated.sub(b"", xmp)
        dpi = image.info.get("dpi")
        is_reoriented = image.getexif().get(Base.Orientation, 1) in range(2, 9)
        palette = image.palette and image.getpalette()
        # A phone's MPO is a JPEG with further pictures of the scene appended.
        format = None if file is None else "JPEG" if image.format == "MPO" else image.format
        metadata = cls(
            profile=image.info.get("icc_profile") or None,
            tags=_tags(image),
            xmp=xmp or None,
            dpi=(float(dpi[0]), float(dpi[1])) if dpi and min(dpi) > 1 else None,
            lossless=file is None or _is_lossless(image, file),
            format=format,
            settings={} if file is None else _settings(image, file),
            first_palette_color=tuple(palette[:3]) if palette else None,
        )
        return metadata._remove_geometry() if is_reoriented else metadata

    @property
    def nodata(self) -> float | None:
        with suppress(KeyError, ValueError, TypeError):
            return float(self.settings["nodata"])
        return None

    @property
    def has_position(self) -> bool:
        has_tag = GPS.GPSLatitude in self.tags.get(IFD.GPSInfo, ())
        return has_tag or bool(_XMP_POSITION.search(self.xmp or b""))

    def strip_descriptions(self) -> Self:
        """Keep only what decides how the pixels look: colour tags, DPI and encoder settings."""
        settings = {k: v for k, v in self.settings.items() if k not in _DESCRIPTIVE_SETTINGS}
        if "chunks" in settings:
            settings["chunks"] = [chunk for chunk in settings["chunks"] if chunk[0] in _PNG_COLOUR]
        return replace(self, tags={}, xmp=None, settings=settings)

    def extend_frame(self, old_shape: Shape, new_shape: Shape, corner: Shape) -> Self:
        """Return the metadata of a canvas in which the image starts at the `(top, left)` corner."""
        return self.moved_by(*corner)._remove_geometry((old_shape, new_shape, corner))

    def _remove_geometry(self, extension: tuple[Shape, Shape, Shape] | None = None) -> Self:
        settings = dict(self.settings)
        if (georeferencing := settings.pop("geotiff", None)) and extension:
            settings["geotiff"] = geotiff.shift_georeferencing(georeferencing, *extension[2])
        if "chunks" in settings:
            settings["chunks"] = [
                (kind, data)
                for kind, data in settings["chunks"]
                if kind in _PNG_COLOUR
                or not is_geometry_name(data.partition(b"\0")[0].decode("latin-1"))
            ]
        xmp = update_xmp_geometry(self.xmp, extension)
        return replace(self, tags=remove_geometry_tags(self.tags), xmp=xmp, settings=settings)

    def moved_by(self, down: int, right: int) -> Self:
        """A JPEG's own tables lose little only while its blocks stay where they were."""
        if self.format != "JPEG" or (down % 16, right % 16) == (0, 0):
            return self
        tables = {
            key: [(step + 3) // 4 for step in table]
            for key, table in self.settings["qtables"].items()
        }
        return replace(self, settings=self.settings | {"qtables": tables, "subsampling": 0})

    def options(self, shape: tuple[int, int]) -> dict[str, Any]:
        """Return what there is of it, under Pillow's names."""
        exif = self.exif(shape).tobytes() if self.tags else None
        known = {"icc_profile": self.profile, "exif": exif, "xmp": self.xmp, "dpi": self.dpi}
        return {key: value for key, value in known.items() if value}

    def exif(self, shape: tuple[int, int]) -> Image.Exif:
        """Return the tags for upright pixels of this shape."""
        exif = Image.Exif()
        size: dict[int, int] = {Base.ImageLength: shape[0], Base.ImageWidth: shape[1]}
        exif.update({tag: size.get(tag, value) for tag, value in self.tags.items()})
        if details := self.tags.get(IFD.Exif):
            sides = {Base.ExifImageHeight: shape[0], Base.ExifImageWidth: shape[1]}
            exif[IFD.Exif] = {tag: sides.get(tag, value) for tag, value in details.items()}
        return exif


def png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = 8
    while position + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, position)
        yield kind, content[position + 8 : position + 8 + length]
        position += 12 + length


def avif_colour(file: Path) -> tuple[int, bool]:
    """Return an AVIF's bit depth, and whether it stores grey or RGB, as a lossless one must."""
    header = file.read_bytes().partition(b"mdat")[0]
    layout = re.search(rb"pixi.{4}(..)", header, re.DOTALL)
    channel_count, bits = layout[1] if layout else (3, 8)
    return bits, channel_count == 1 or bool(re.search(rb"colrnclx.{4}\0\0", header, re.DOTALL))


def _tags(image: Image.Image) -> dict[int, Any]:
    """The thumbnail lies in a directory of its own, which is not read."""
    exif = image.getexif()
    tags = {tag: exif[tag] for tag in exif if image.format != "TIFF" or tag in _TIFF_TAGS}
    for pointer in (Base.Orientation, Base.SubIFDs, IFD.Exif, IFD.GPSInfo):
        tags.pop(pointer, None)
    directories = {tag: exif.get_ifd(tag) for tag in (IFD.Exif, IFD.GPSInfo) if tag in exif}
    directories.get(IFD.Exif, {}).pop(IFD.Interop, None)
    return _kept(tags) | {tag: _kept(found) for tag, found in directories.items() if found}


def _kept(tags: dict[int, Any]) -> dict[int, Any]:
    """Leave out a tag with a preview in it, and one whose value breaks the standard's type."""
    kept = {}
    for tag, value in tags.items():
        if not (isinstance(value, bytes) and _JPEG_START in value):
            with suppress(TypeError, ValueError, struct.error, AttributeError):
                trial = Image.Exif()
                trial[tag] = value
                trial.tobytes()
                kept[tag] = value
    return kept


def _is_lossless(image: Image.Image, file: Path) -> bool:
    match image.format:
        case "JPEG" | "MPO":
            return False
        case "WEBP":
            return b"VP8L" in file.read_bytes().partition(b"VP8 ")[0]
        case "AVIF":
            return avif_colour(file)[1]
        case "HEIF":
            # Grey has no matrix that could tell a lossless file from a lossy one.
            matrix = image.info.get("nclx_profile", {}).get("matrix_coefficients")
            return matrix == 0 or image.mode in ("L", "LA")
    return image.info.get("compression") not in _JPEG_COMPRESSED_TIFF


def _settings(image: Image.Image, file: Path) -> dict[str, Any]:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # Of the usual schemes only 4:2:0 survives a quarter turn. The others become 4:4:4.
        halved = JpegImagePlugin.get_sampling(image) == 2
        return {
            "qtables": image.quantization,
            "subsampling": 2 if halved else 0,
            "progressive": "progressive" in image.info,
            "comment": image.info.get("comment"),
            "extra": _iptc_segment(image.info.get("photoshop", {}).get(_IPTC)),
        }
    if image.format == "PNG":
        chunks = [c for c in png_chunks(file.read_bytes()) if c[0] in _PNG_COLOUR + _PNG_TEXT]
        return {"chunks": [chunk for chunk in chunks if not chunk[1].startswith(_PNG_EMBEDDED)]}
    if image.format == "AVIF":
        found = AVIF_COLOUR_SPACE.search(file.read_bytes().partition(b"mdat")[0])
        return {"colour_space": found[0]} if found else {}
    settings: dict[str, Any] = {
        key: image.info[key] for key in ("compression", "nclx_profile") if key in image.info
    }
    if image.format == "TIFF" and (geotiff_tags := geotiff.TAG_TYPES.keys() & image.getexif()):
        settings["geotiff"] = {tag: image.getexif()[tag] for tag in geotiff_tags}
    if image.format == "TIFF" and NODATA_TAG in image.getexif():
        settings["nodata"] = image.getexif()[NODATA_TAG]
    if image.format == "TIFF" and PREMULTIPLIED in np.ravel(
        image.getexif().get(Base.ExtraSamples, ())
    ):
        settings["is_premultiplied"] = True
    return settings


def _iptc_segment(record: bytes | None) -> bytes:
    if not record:
        return b""
    resource = (
        struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(record)) + record + bytes(len(record) % 2)
    )
    body = b"Photoshop 3.0\0" + resource
    return struct.pack(">HH", 0xFFED, len(body) + 2) + body
