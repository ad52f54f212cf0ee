"""A photo's pixels at their own depth, and the colours that a network sees in them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from inpaint_zoo.errors import UserError

GREY, RGB, CMYK = 1, 3, 4
# Resampling and networks leave floats up to this far outside [0, 1].
MAX_OVERSHOOT = 0.25
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_MODES = {GREY: "L", RGB: "RGB", CMYK: "CMYK"}


@dataclass(frozen=True)
class Raster:
    """Upright pixels.

    Attributes:
        colour: `(H, W, C)` grey, RGB or CMYK, as floats or as integers of up to 32 bits.
        alpha: `(H, W)`, of the same type.
        bits: how many bits of an integer the file uses. White is `2**bits - 1`, up to 65,535.
    """

    colour: np.ndarray
    alpha: np.ndarray | None = None
    bits: int = 8

    @classmethod
    def of_array(cls, pixels: np.ndarray, cmyk: bool = False, bits: int | None = None) -> Self:
        """A second or a fourth channel is alpha. Booleans are one bit."""
        if pixels.dtype == bool:
            pixels, bits = pixels.astype(np.uint8), 1
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        planes = pixels[..., None] if pixels.ndim == 2 else pixels
        usable = pixels.dtype.kind == "f" or (pixels.dtype.kind in "iu" and pixels.itemsize <= 4)
        if planes.ndim != 3 or planes.shape[2] > 4 or not planes.size or not usable:
            raise UserError(
                "the pixels must be (H, W) or (H, W, 1 to 4), as floats or as integers of up to 32 "
                f"bits, not {pixels.dtype} {pixels.shape}"
            )
        if planes.dtype == np.float16:
            planes = planes.astype(np.float32)
        bits = bits or 8 * planes.itemsize
        if planes.shape[2] in (2, 4) and not cmyk:
            return cls(planes[..., :-1], planes[..., -1], bits)
        return cls(planes, None, bits)

    @classmethod
    def of_image(cls, image: Image.Image) -> Self:
        """A palette is expanded, since a fill needs colours that it lacks."""
        if image.mode == "LAB":
            raise UserError(
                "its colours are CIELAB, which cannot be written back. Convert it to RGB"
            )
        if image.mode.startswith(("I", "F")) or image.mode in ("1", "CMYK"):
            return cls.of_array(np.asarray(image), cmyk=image.mode == "CMYK")
        palette = np.reshape(image.getpalette() or (0, 0, 1), (-1, 3))
        is_grey = image.mode in ("L", "LA", "La") or (palette == palette[:, :1]).all()
        mode = ("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else "")
        return cls.of_array(np.asarray(image if image.mode == mode else image.convert(mode)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.colour.shape[0], self.colour.shape[1]

    @property
    def channels(self) -> int:
        return self.colour.shape[2]

    @property
    def white(self) -> int:
        """32-bit integers are on the scale of uint16, as they are in Pillow."""
        if self.colour.dtype.kind == "f":
            return 1
        return 2 ** min(self.bits, 16) - 1

    @property
    def is_standard_type(self) -> bool:
        """Whether the samples are uint8, uint16 or floats, which have a conventional range."""
        return self.colour.dtype.kind == "f" or self.colour.dtype in (np.uint8, np.uint16)

    def is_displayable(self) -> bool:
        """Return whether all samples lie from black to white. Floats may overshoot a little."""
        if self.colour.dtype in (np.uint8, np.uint16):
            return True
        margin = MAX_OVERSHOOT if self.colour.dtype.kind == "f" else 0
        return bool(self.colour.min() >= -margin and self.colour.max() <= self.white + margin)

    def to_standard_type(self) -> Self:
        """Cast signed and 32-bit integers to unsigned ones. It is exact if `is_displayable`."""
        if self.is_standard_type:
            return self
        dtype = np.uint8 if self.bits == 8 else np.uint16
        samples = self.to_array().astype(np.int64).clip(0, self.white).astype(dtype)
        return self.of_array(samples, cmyk=self.channels == CMYK)

    def stretch_for_display(self) -> Self:
        """Map samples that are not displayable from their lowest and highest to [0, 1]."""
        if self.is_displayable():
            return self
        is_finite = np.isfinite(self.colour)
        finite = self.colour[is_finite] if is_finite.any() else np.zeros(1)
        low, high = float(finite.min()), float(finite.max())
        samples = (np.where(is_finite, self.colour, low).astype(float) - low) / (high - low or 1)
        alpha = None if self.alpha is None else self.shares(self.alpha)
        return replace(self, colour=samples.astype(np.float32), alpha=alpha, bits=32)

    def to_array(self) -> np.ndarray:
        planes = self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])
        return planes[..., 0] if planes.shape[2] == 1 else planes

    def to_image(self) -> Image.Image:
        """Pillow holds more than 8 bits in plain grey alone. Anything else is rounded to 8."""
        is_plain = self.channels == GREY and self.alpha is None
        if is_plain and not self.is_standard_type:
            plane = self.colour[..., 0]
            return Image.fromarray(
                plane.astype(np.int32 if int(plane.max()) < 2**31 else np.float32)
            )
        if is_plain and self.bits in (1, 16, 32):
            plane = self.colour[..., 0]
            return Image.fromarray(plane > 0 if self.bits == 1 else plane)
        mode = _MODES[self.channels] + ("" if self.alpha is None else "A")
        pixels = np.ascontiguousarray(self.with_bits(8).to_array())
        return Image.frombytes(mode, self.shape[::-1], pixels.data)

    def with_bits(self, bits: int) -> Self:
        if not self.is_standard_type:
            return self.to_standard_type().with_bits(bits)
        if bits == self.bits:
            return self
        other = replace(self, colour=np.empty(0, np.uint8 if bits <= 8 else np.uint16), bits=bits)
        alpha = None if self.alpha is None else other.levels(self.shares(self.alpha))
        return replace(other, colour=other.levels(self.shares(self.colour)), alpha=alpha)

    def shares(self, levels: np.ndarray) -> np.ndarray:
        """Return values of this raster's type as float32 shares of white."""
        return np.divide(levels, self.white, dtype=np.float32)

    def levels(self, shares: np.ndarray) -> np.ndarray:
        if self.colour.dtype.kind != "f":
            shares = np.rint(shares.clip(0, 1) * self.white)
        return shares.astype(self.colour.dtype)


def to_rgb(colour: np.ndarray) -> np.ndarray:
    """Turn shares of grey, RGB or CMYK into RGB. No colour profile is applied."""
    if colour.shape[-1] == CMYK:
        return (1 - colour[..., :3]) * (1 - colour[..., 3:])
    return colour.repeat(RGB, -1) if colour.shape[-1] == GREY else colour


def from_rgb(rgb: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
    """Return `rgb` in the channels of `surroundings`, which is `(N, C)`.

    In CMYK, black ink takes the share of the darkness that it has there. With another share, the
    fill would print as a patch.
    """
    if surroundings.shape[-1] == CMYK:
        darkness = 1 - to_rgb(surroundings).max(-1)
        share = surroundings[:, 3].sum() / (darkness.sum() + 1e-6)
        black = share * (1 - rgb.clip(0, 1).max(-1, keepdims=True))
        return np.concatenate([1 - rgb / np.maximum(1 - black, 1e-6), black], -1).clip(0, 1)
    return (rgb @ _LUMA)[..., None] if surroundings.shape[-1] == GREY else rgb
