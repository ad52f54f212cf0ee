"""Mapping samples of any type and range to the [0, 1] that a model takes, and back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from inpaint_zoo.editing.windows import Box, bounds, depth
from inpaint_zoo.errors import UserError
from inpaint_zoo.photos.raster import Raster

# Samples that span less than this fraction of their type's range are stretched.
MIN_SPAN_FRACTION = 0.5
# The span is multiplied by this, so that a prediction may exceed the known samples.
HEADROOM = 1.2
# In pixels. No sample this close to the region to fill is clipped as an outlier.
CONTEXT_WIDTH = 8
SAMPLE_SIDE = 512


@dataclass(frozen=True)
class Scaling:
    """An affine map of the samples of `original`. Only predicted samples are ever mapped back.

    Attributes:
        offset: for each channel, the sample that becomes 0.
        span: the difference that becomes 1. The channels share it, which keeps their contrasts.
        limits: the lowest and the highest sample that a prediction may have.
        missing: `(H, W)`, the pixels outside the mask that are NaN, infinite or the no-data value.
        normalized: the float32 raster that the model works on.
    """

    original: Raster
    offset: np.ndarray
    span: float
    limits: tuple[float, float]
    missing: np.ndarray
    normalized: Raster

    @classmethod
    def fit(
        cls,
        raster: Raster,
        name: str,
        nodata: float | None = None,
        mask: np.ndarray | None = None,
        dilation: int = 0,
    ) -> Self | None:
        """Return None if the model can take the samples as fractions of white.

        Samples under `mask` have no influence. Without a `mask`, the edges are to be extended.
        """
        samples = raster.colour
        if samples.dtype == np.uint8 and nodata is None:
            return None
        known = np.ones(raster.shape, bool) if mask is None else ~mask
        missing = known & _find_missing(samples, nodata)
        valid = known & ~missing
        if not valid.any():
            raise UserError(f"There is no valid sample in {name} to fill from. Check the file.")
        lowest = float(samples.min(where=valid[..., None], initial=_get_type_limits(samples)[1]))
        highest = float(samples.max(where=valid[..., None], initial=_get_type_limits(samples)[0]))
        is_float = samples.dtype.kind == "f"
        is_nominal = lowest >= 0 and highest <= raster.white

        visible = valid if raster.alpha is None else valid & (raster.alpha > 0)
        low, high = _estimate_range(samples, visible if visible.any() else valid, mask, dilation)
        span = HEADROOM * float((high - low).max())
        is_wide = span >= HEADROOM * MIN_SPAN_FRACTION * raster.white or (is_float and not span)
        if is_nominal and is_wide and raster.is_standard_type and not missing.any():
            return None

        if is_float:
            span = span or max(abs(highest), 1) / 2**16
            offset = (low + high - span) / 2
        else:  # A span of 255 is exact in 8 bits, so a smaller one would only amplify noise.
            span = max(span, 255)
            offset = np.floor((low + high - span) / 2)
        type_low, type_high = _get_type_limits(samples)
        limits = (
            0 if lowest >= 0 else type_low,
            min(raster.white, type_high) if is_nominal else type_high,
        )
        normalized = _normalize_raster(raster, offset, span, valid, missing)
        return cls(raster, offset, span, limits, missing, normalized)

    def restore_filled(self, filled: Raster, mask: np.ndarray) -> Raster:
        """Return the original, with the samples of `filled` in `mask`."""
        samples = self.original.colour.copy()
        changed = mask & ~self.missing
        samples[changed] = self._denormalize(filled.colour[changed])
        return replace(self.original, colour=samples)

    def restore_extended(self, canvas: Raster, known: Box) -> Raster:
        """Return `canvas` in the original's type. Pixels that it left alone are the original's."""
        samples = self._denormalize(canvas.colour)
        unchanged = self.missing | (canvas.colour[known] == self.normalized.colour).all(-1)
        np.copyto(samples[known], self.original.colour, where=unchanged[..., None])
        alpha = self.original.alpha
        if alpha is not None:
            spans = zip(known, canvas.shape, strict=True)
            alpha = np.pad(alpha, [(span.start, side - span.stop) for span, side in spans], "edge")
        return replace(self.original, colour=samples, alpha=alpha)

    def _denormalize(self, normalized: np.ndarray) -> np.ndarray:
        samples = np.empty(normalized.shape, self.original.colour.dtype)
        for channel, offset in enumerate(self.offset):
            plane = normalized[..., channel].astype(np.float64) * self.span + offset
            plane = plane if samples.dtype.kind == "f" else np.rint(plane)
            samples[..., channel] = plane.clip(*self.limits)
        return samples


def _get_type_limits(samples: np.ndarray) -> tuple[float, float]:
    if samples.dtype.kind == "f":
        return float(np.finfo(samples.dtype).min), float(np.finfo(samples.dtype).max)
    return np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max


def _find_missing(samples: np.ndarray, nodata: float | None) -> np.ndarray:
    missing = ~np.isfinite(samples).all(-1)
    if nodata is not None:
        with np.errstate(over="ignore"):
            missing |= (samples == nodata).all(-1)
    return missing


def _estimate_range(
    samples: np.ndarray, valid: np.ndarray, mask: np.ndarray | None, dilation: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's lowest and highest sample, without outliers far from the hole.

    Quantiles of the distinct values ignore hot pixels, and a sentinel value of any frequency.
    """
    if mask is None:
        box, is_near = (slice(None), slice(None)), np.ones(valid.shape, bool)
        is_near[CONTEXT_WIDTH:-CONTEXT_WIDTH, CONTEXT_WIDTH:-CONTEXT_WIDTH] = False
    else:
        box = bounds(mask, dilation + CONTEXT_WIDTH)
        is_near = depth(~mask[box]) <= dilation + CONTEXT_WIDTH
    context = samples[box][is_near & valid[box]]
    step = 1 + max(valid.shape) // SAMPLE_SIDE
    subset = samples[::step, ::step][valid[::step, ::step]]
    if not len(subset):
        subset = samples[valid]
    ranges = []
    for channel in range(samples.shape[2]):
        distinct = np.unique(subset[:, channel])
        trim_count = 1 + len(distinct) // 100 if len(distinct) > 16 else 0
        values = np.append(context[:, channel], distinct[[trim_count, -1 - trim_count]])
        ranges.append((values.min(), values.max()))
    low, high = np.array(ranges, np.float64).T
    return low, high


def _normalize_raster(
    raster: Raster, offset: np.ndarray, span: float, valid: np.ndarray, missing: np.ndarray
) -> Raster:
    """A missing pixel takes the value of the nearest valid one, as context for the model."""
    normalized = np.empty(raster.colour.shape, np.float32)
    for channel, channel_offset in enumerate(offset):
        plane = np.subtract(raster.colour[..., channel], channel_offset, dtype=np.float64)
        normalized[..., channel] = plane.clip(0, span, out=plane) / span
    if missing.any():
        box = bounds(missing, CONTEXT_WIDTH)
        if not valid[box].any():
            box = (slice(None), slice(None))
        rows, columns = ndimage.distance_transform_edt(
            ~valid[box], return_distances=False, return_indices=True
        )[:, missing[box]]
        normalized[box][missing[box]] = normalized[box][rows, columns]
    alpha = None if raster.alpha is None else raster.shares(raster.alpha)
    return Raster(normalized, alpha, 32)
