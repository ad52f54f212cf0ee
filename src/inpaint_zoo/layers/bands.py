"""Running a local layer on a large map without large temporaries."""

from collections.abc import Callable

from torch import Tensor

from inpaint_zoo.layers import buffers


def in_bands(
    layer: Callable[[Tensor], Tensor], x: Tensor, halo: int, scale: float = 1, growth: float = 1
) -> Tensor:
    """Return `layer(x)`. Without gradients on a CPU, a large map goes through in bands.

    Args:
        layer: an output row may depend on `halo` rows above and below its place in `x`.
        scale: the output's height over the input's: 2, 1, or 1/2 with an even `halo`.
        growth: how much larger than `x` the output is.
    """
    if not buffers.is_large(x, growth):
        return layer(x)
    height, y = x.shape[2], None
    step = 16 * max(1, int(buffers.RECYCLED_BYTES / (16 * x[0, :, 0].nbytes * growth)))
    for photo in range(len(x)):
        for top in range(0, height, step):
            first = max(0, top - halo)
            band = layer(x[photo : photo + 1, :, first : top + step + halo])[0]
            if y is None:
                y = buffers.empty_map(
                    len(x), len(band), int(height * scale), band.shape[2], dtype=band.dtype
                )
            start, rows = int((top - first) * scale), int(step * scale)
            y[photo, :, int(top * scale) :][:, :rows] = band[:, start : start + rows]
    assert y is not None
    return y
