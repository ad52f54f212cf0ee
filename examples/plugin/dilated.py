"""A new generator and a new loss. `dilated.yaml` names them, and the library is not changed."""

import torch
from torch import Tensor, nn

import inpaint_zoo as iz


class DilatedGenerator(iz.Generator):
    """Residual convolutions at half size, each of which reaches twice as far as the last."""

    # The zoo pads any photo to these sizes, and blanks and composites it.
    sizes = iz.Sizes(multiple=2)

    def __init__(self, width: int = 16, blocks: int = 4) -> None:
        super().__init__()
        self.down = nn.Conv2d(4, width, 4, stride=2, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=2**level, dilation=2**level)
            for level in range(blocks)
        )
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(width, 3, 3, padding=1))

    def forward(self, image: Tensor, mask: Tensor, noise: iz.Noise) -> Tensor:
        x = self.down(torch.cat([image, mask], dim=1) - 0.5)
        for block in self.blocks:
            x = x + block(x.relu())
        return self.up(x.relu()).sigmoid()


class EdgeLoss(iz.Loss):
    """The L1 distance between the gradients of fill and photo, which a seam raises."""

    def forward(self, step: iz.Step) -> Tensor:
        error = step.composite - step.real
        return error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
