"""The one way to run a network on a photo: blank, fit to size, fill, and composite."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.hardware import disable_tf32
from inpaint_zoo.randomness import Noise, Seeds
from inpaint_zoo.sizes import Sizes

Fill = Callable[[Tensor, Tensor, Noise], Tensor]


def blank(image: Tensor, hole: Tensor) -> Tensor:
    """Set a boolean hole to 0. Multiplying instead would let NaN through."""
    return torch.where(hole, 0, image)


def composite(raw: Tensor, image: Tensor, hole: Tensor) -> Tensor:
    return torch.where(hole, raw, image)


class Inpainter:
    """Fills holes in photos of any size.

    Known pixels come back exactly, and the values under the hole never affect the result.

    Args:
        fill: takes a blanked image of an accepted size, its mask and a source of noise.
        sizes: the sizes that `fill` accepts.
        native_size: the size that it was trained at, if any.
        device: where it runs. By default, wherever the image is.
        dtype: the format of its convolutions.
        training_mask_weights: the probability of each mask type in its training, if known.
    """

    def __init__(
        self,
        fill: Fill,
        sizes: Sizes = Sizes(),
        native_size: int | None = None,
        device: torch.device | None = None,
        dtype: torch.dtype = torch.float32,
        training_mask_weights: Mapping[str, float] | None = None,
    ) -> None:
        self.fill, self.sizes, self.device, self.dtype = fill, sizes, device, dtype
        self.native_size = sizes.fixed or native_size
        self.training_mask_weights = training_mask_weights

    def __call__(self, image: Tensor, mask: Tensor, seeds: Seeds | None = None) -> Tensor:
        """Return `image` with its hole filled.

        Args:
            image: float `(B, 3, H, W)` RGB in [0, 1].
            mask: `(B, 1, H, W)`, where 1 is the hole.
            seeds: one for each photo. Without them, noise comes from torch's global generator.
        """
        return composite(self.raw(image, mask, seeds), image, mask.to(image.device) > 0.5)

    @torch.no_grad()
    def raw(self, image: Tensor, mask: Tensor, seeds: Seeds | None = None) -> Tensor:
        """Return the network's own picture of the whole frame, in [0, 1], before compositing."""
        _check_shapes(image, mask, seeds)
        device = self.device or image.device
        hole = mask.to(device) > 0.5
        blanked = blank(image.to(device, torch.float32), hole)
        _check_range(blanked)
        with disable_tf32():
            return self.frame(blanked, hole, Noise(blanked, seeds)).to(image)

    def frame(self, blanked: Tensor, hole: Tensor, noise: Noise) -> Tensor:
        """Fit checked input to the network's sizes, run it, and undo the fitting."""
        height, width = blanked.shape[2:]
        size = (self.sizes.nearest(height), self.sizes.nearest(width))
        if not self.sizes.fixed:
            output = self._run(_mirror(blanked, size), _mirror(hole, size), noise)
        elif size == (height, width):
            output = self._run(blanked, hole, noise)
        else:
            output = self._run(*_resize_with_hole(blanked, hole, size), noise)
            output = _resize(output, (height, width))
        return output[..., :height, :width].clamp(0, 1)

    def _run(self, blanked: Tensor, hole: Tensor, noise: Noise) -> Tensor:
        reduced = self.dtype != torch.float32
        with torch.autocast(blanked.device.type, torch.bfloat16, enabled=reduced):
            output = self.fill(blanked, hole.float(), noise)
        if not isinstance(output, Tensor) or output.shape != blanked.shape:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise UserError(f"The model must return a {tuple(blanked.shape)} tensor, not {found}.")
        return output.float()


def _check_shapes(image: Tensor, mask: Tensor, seeds: Seeds | None) -> None:
    if image.ndim != 4 or image.shape[1] != 3 or not image.is_floating_point():
        raise UserError(
            f"The image must be float (B, 3, H, W), not {image.dtype} {tuple(image.shape)}."
        )
    expected = (len(image), 1, *image.shape[2:])
    if mask.shape != expected:
        raise UserError(f"The mask must have the shape {expected}, not {tuple(mask.shape)}.")
    if seeds is not None and len(seeds) != len(image):
        raise UserError(f"Give one seed for each of the {len(image)} photos, not {len(seeds)}.")


def _check_range(blanked: Tensor) -> None:
    """Catch 0-255, [-1, 1] and NaN, but let the overshoot of a bicubic resize pass."""
    low, high = blanked.aminmax()
    if not -0.5 < low <= high < 1.5:
        raise UserError(f"The image's known pixels must lie in [0, 1], not in [{low:g}, {high:g}].")


def _resize(image: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(image, size, mode="bilinear", antialias=True)


def _resize_with_hole(
    blanked: Tensor, hole: Tensor, size: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """Every pixel that draws on the hole joins it, so that no dark rim passes for known."""
    grown = _resize(hole.float(), size) > 0
    return blank(_resize(blanked, size), grown), grown


def _mirror(x: Tensor, size: tuple[int, int]) -> Tensor:
    """Extend to the bottom and the right by mirroring, edge included, as LaMa does."""
    for dim, target in zip((2, 3), size, strict=True):
        if not torch.compiler.is_exporting() and target == x.shape[dim]:
            continue
        period = 2 * x.shape[dim]
        places = torch.arange(target, device=x.device)
        phase = places - places // period * period  # ONNX has no remainder by a free size.
        x = x.index_select(dim, torch.minimum(phase, period - 1 - phase))
    return x
