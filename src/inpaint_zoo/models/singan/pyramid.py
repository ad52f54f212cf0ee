"""SinGAN's networks, and the file that a trained pyramid is kept in."""

import json
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import write_bytes
from inpaint_zoo.layers.initialization import initialize_like_dcgan
from inpaint_zoo.migrations import SINGAN_FORMAT, migrate_singan_pyramid
from inpaint_zoo.models.singan.schedule import Shape, SinGANSchedule

# What five unpadded 3x3 convolutions take from each side.
HALO = 5


def five_convolutions(width: int, outputs: int, batch_norm: bool) -> nn.Sequential:
    """The body of a generator and of a critic."""
    widths = [3, *[width] * 4]
    network = nn.Sequential()
    for inputs, channels in pairwise(widths):
        norm = nn.BatchNorm2d(channels) if batch_norm else nn.Identity()
        network.extend([nn.Conv2d(inputs, channels, 3), norm, nn.LeakyReLU(0.2, inplace=True)])
    network.append(nn.Conv2d(widths[-1], outputs, 3))
    if batch_norm:  # Without normalisation, such small weights would let the signal die out.
        network.apply(initialize_like_dcgan)
    return network.to(memory_format=torch.channels_last)


def resize(image: Tensor, shape: tuple[int, ...]) -> Tensor:
    return F.interpolate(image, shape, mode="bicubic", antialias=True).clamp_(-1, 1)


def padded(image: Tensor) -> Tensor:
    """SinGAN pads with grey, which would frame a canvas."""
    return F.pad(image, (HALO,) * 4, "replicate")


class Level(nn.Module):
    """previous + tanh(net(previous + sigma noise)), in [-1, 1]. Its inputs include the halo."""

    sigma: Tensor

    def __init__(self, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.body = five_convolutions(width, 3, batch_norm)
        self.register_buffer("sigma", torch.ones(()))

    def forward(self, previous: Tensor, noise: Tensor) -> Tensor:
        x = (previous + self.sigma * noise).contiguous(memory_format=torch.channels_last)
        return previous[..., HALO:-HALO, HALO:-HALO] + self.body(x).tanh()


class Pyramid(nn.Module):
    """A generator for each level of a photo of `photo_shape`, coarsest first."""

    def __init__(self, schedule: SinGANSchedule, photo_shape: Shape, photo_digest: str) -> None:
        super().__init__()
        self.schedule, self.photo_shape, self.photo_digest = schedule, photo_shape, photo_digest
        self.shapes = schedule.shapes(photo_shape)
        self.levels = nn.ModuleList(
            Level(schedule.width_at(level), schedule.batch_norm)
            for level in range(len(self.shapes))
        )

    def save(self, file: Path) -> None:
        about = {"format": SINGAN_FORMAT, "schedule": asdict(self.schedule)}
        about |= {"photo_shape": self.photo_shape, "photo_digest": self.photo_digest}
        tensors = {key: tensor.cpu().contiguous() for key, tensor in self.state_dict().items()}
        write_bytes(file, save(tensors, {"singan": json.dumps(about)}))

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            with safe_open(file, "pt") as stored:
                about = migrate_singan_pyramid(json.loads(stored.metadata()["singan"]), file)
                schedule = SinGANSchedule(**about["schedule"])
                pyramid = cls(schedule, tuple(about["photo_shape"]), about["photo_digest"])
                pyramid.load_state_dict({key: stored.get_tensor(key) for key in stored.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, TypeError, RuntimeError) as error:
            raise UserError(f"{file} is not a whole SinGAN pyramid. Name another file.") from error
        return pyramid.eval()
