"""CM-GAN's Figure 3: what the encoder and the two streams of the decoder hold."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from inpaint_zoo.errors import UserError
from inpaint_zoo.generators.comodulated import CoModulatedGenerator
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.photos import to_pixels, with_hole_shown
from inpaint_zoo.weights import Weights, load


def feature_pictures(
    weights: Weights, image: Tensor, mask: Tensor, resolution: int | None = None, seed: int = 0
) -> dict[str, Image.Image]:
    """Return the `input`, `encoder`, `global`, `spatial` and `output` pictures of one photo.

    A feature map shows its three principal components as RGB, enlarged to the photo's size.
    `global` is the globally modulated X of Figure 2, and `spatial` is the spatial block's output.

    Args:
        weights: a CM-GAN, one of its ablations or a CoModGAN, as `load` takes it.
        image: `(1, 3, H, W)`.
        mask: `(1, 1, H, W)`.
        resolution: the level's side, from 8 up. By default half the network's, as in the paper.
    """
    inpainter = weights if isinstance(weights, Inpainter) else load(weights, precision=32)
    modules = inpainter.fill.modules() if isinstance(inpainter.fill, torch.nn.Module) else ()
    generator = next((m for m in modules if isinstance(m, CoModulatedGenerator)), None)
    if generator is None:
        raise UserError("Only CM-GAN, its ablations and CoModGAN have these features. Name one.")
    sides = [8 << level for level in range(len(generator.decoder))]
    resolution = resolution or max(8, sides[-1] // 2)
    if resolution not in sides:
        raise UserError(f"This network has no level of {resolution} px. Choose from {sides}.")
    level: Any = generator.decoder[sides.index(resolution)]

    features: dict[str, Tensor] = {}

    def keep_streams(_: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        upsampled, guide = inputs[:2]
        features.update({"global": guide if level.streams == 2 else upsampled, "spatial": output})

    with (
        level.register_forward_pre_hook(lambda _, inputs: features.update(encoder=inputs[1])),
        level.modulation.register_forward_hook(keep_streams),
    ):
        output = inpainter(image, mask, [seed])
    maps = {name: _principal_colours(feature[0]) for name, feature in features.items()}
    pictures = {"input": with_hole_shown(image, mask)[0], **maps, "output": output[0]}
    size = (image.shape[3], image.shape[2])
    return {
        name: Image.fromarray(to_pixels(picture)).resize(size, Image.Resampling.NEAREST)
        for name, picture in pictures.items()
    }


def _principal_colours(features: Tensor) -> Tensor:
    pixels = features.float().flatten(1)
    pixels = pixels - pixels.mean(1, keepdim=True)
    axes = torch.linalg.eigh(pixels @ pixels.T).eigenvectors[:, -3:].flip(1)
    colours = axes.T @ pixels
    spread = colours.std(1, keepdim=True).clamp_min(1e-12)
    return (0.5 + colours / (5 * spread)).unflatten(1, features.shape[1:])
