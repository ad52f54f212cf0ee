"""A U-Net (Ronneberger et al., 2015) whose encoder is a pretrained timm model."""

from pathlib import Path
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.generators.base import Generator
from inpaint_zoo.generators.lama import FourierResidualBlock
from inpaint_zoo.layers.modulation import per_channel
from inpaint_zoo.pretrained.backbone_user import BackboneUser
from inpaint_zoo.pretrained.trunks import Trunk, create_timm_features
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Sizes

INPUT_CHANNELS = 4
INITIAL_NOISE_STRENGTH = 0.1
DOWNLOAD_HINT = "Or give the file: --set generator.weights=FILE."


class UNetGenerator(Generator, BackboneUser):
    """A timm encoder, LaMa's Fourier blocks at its coarsest map, and a decoder with skips.

    Args:
        backbone: a convolutional timm model. It is fine-tuned with the rest.
        stages: timm's `out_indices`. The encoder ends at the last of them.
        pretrained: if false, the encoder starts at random and nothing is downloaded.
        weights: a file to read the backbone from, instead of downloading it.
        width: the decoder's channels at full resolution. They double at each coarser level.
        max_channels: the limit of that doubling.
        blocks: the number of Fourier blocks, which give every output a global receptive field.
    """

    mean: Tensor
    std: Tensor
    is_backbone_loaded: Tensor

    def __init__(
        self,
        backbone: str = "resnet18.tv_in1k",
        stages: Annotated[tuple[int, ...], Field(min_length=1)] = (0, 1, 2, 3),
        pretrained: bool = True,
        weights: Path | None = None,
        width: Annotated[int, Field(ge=2)] = 16,
        max_channels: Annotated[int, Field(ge=4)] = 256,
        blocks: NonNegativeInt = 8,
    ) -> None:
        super().__init__()
        self.weights = None if weights is None else Path(weights)
        self.trunk_arguments = (backbone, list(stages), True, self.weights)
        self.encoder = create_timm_features(backbone, list(stages), in_chans=INPUT_CHANNELS)
        settings, features = self.encoder.pretrained_cfg, self.encoder.feature_info
        self.strides = [1, *features.reduction()]
        if settings.get("fixed_input_size") or self.strides != sorted(set(self.strides)):
            raise UserError(
                f"backbone '{backbone}' with stages {list(stages)} cannot be a U-Net's encoder, "
                "which must take any input size and have a larger stride at each stage. "
                "Name a convolutional model such as resnet18.tv_in1k."
            )
        # The Fourier blocks' reflection padding needs two samples on each side.
        self.sizes = Sizes(multiple=self.strides[-1], minimum=2 * self.strides[-1])
        for key, default in (("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD)):
            self.register_buffer(key, torch.tensor(settings.get(key, default))[:, None, None])
        # It is saved with the weights, so that resuming or fine-tuning keeps a trained encoder.
        self.register_buffer("is_backbone_loaded", torch.tensor(int(not pretrained)))

        skip_channels = dict(zip(self.strides, [INPUT_CHANNELS, *features.channels()], strict=True))
        levels = range(self.strides[-1].bit_length())
        widths = [min(width << level, max_channels) for level in levels]
        self.bottleneck = nn.Sequential(
            build_conv_norm(skip_channels[self.strides[-1]], widths[-1], 1),
            *(FourierResidualBlock(widths[-1]) for _ in range(blocks)),
        )
        self.decoder = nn.ModuleList(
            UNetDecoderLevel(widths[level + 1], skip_channels.get(1 << level), widths[level])
            for level in reversed(levels[:-1])
        )
        self.to_rgb = nn.Conv2d(width, 3, 3, padding=1, padding_mode="replicate")
        with torch.no_grad():  # The output starts near 0.5, which `WarmStart` reads as no change.
            for parameter in self.to_rgb.parameters():
                parameter.mul_(0.1)

    def load_backbone(self, device: torch.device) -> None:
        if self.is_backbone_loaded:
            return
        state = Trunk(*self.trunk_arguments, hint=DOWNLOAD_HINT).network.state_dict()
        for key, tensor in self.encoder.state_dict().items():
            # Only the first convolution differs in shape. Its mask channel starts at zero.
            tensor.zero_()[tuple(map(slice, state[key].shape))] = state[key]
        self.is_backbone_loaded.fill_(1)

    def forward(self, image: Tensor, mask: Tensor, noise: Noise) -> Tensor:
        x = torch.cat([(image - self.mean) / self.std, mask], dim=1)
        x = x.contiguous(memory_format=torch.channels_last)
        skips = dict(zip(self.strides, [x, *self.encoder(x)], strict=True))
        stride = self.strides[-1]
        x = self.bottleneck(skips[stride])
        for level in self.decoder:
            stride //= 2
            x = level(x, skips.get(stride), noise)
        return 0.5 + self.to_rgb(x).float()


class UNetDecoderLevel(nn.Module):
    """y = upsample(W x) + W' skip + s noise, followed by a residual block.

    Bilinear upsampling cannot paint the grid of a transposed convolution (Odena et al., 2016).
    """

    def __init__(self, in_channels: int, skip_channels: int | None, out_channels: int) -> None:
        super().__init__()
        self.reduce = build_conv_norm(in_channels, out_channels, 1)
        self.lateral = build_conv_norm(skip_channels, out_channels, 1) if skip_channels else None
        self.noise_strength = nn.Parameter(INITIAL_NOISE_STRENGTH * torch.randn(out_channels))
        self.residual = nn.Sequential(
            build_conv_norm(out_channels, out_channels, 3),
            nn.ReLU(inplace=True),
            build_conv_norm(out_channels, out_channels, 3),
        )

    def forward(self, x: Tensor, skip: Tensor | None, noise: Noise) -> Tensor:
        x = self.reduce(x)
        with torch.autocast(x.device.type, enabled=False):  # It would upsample in float32.
            x = F.interpolate(x, scale_factor=2, mode="bilinear")
        if self.lateral is not None:
            x = x.add_(self.lateral(skip))
        x = x.addcmul_(noise.normal(1, *x.shape[2:]).to(x), per_channel(self.noise_strength, x))
        return self.residual(x).add_(x).relu_()


def build_conv_norm(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))
