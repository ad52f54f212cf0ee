"""Training a pyramid on one photo, level by level."""

from collections.abc import Iterator
from typing import cast

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from inpaint_zoo.fingerprints import digest
from inpaint_zoo.layers.twice_differentiable import ForGradientPenalty
from inpaint_zoo.models.singan.pyramid import (
    HALO,
    Level,
    Pyramid,
    five_convolutions,
    padded,
    resize,
)
from inpaint_zoo.models.singan.schedule import SCHEDULES, SinGANSchedule

# Training on crops draws on this many samples of the coarser levels, made once.
POOL = 8
# The rate falls to a tenth after this share of a level's iterations.
DECAY_AT = 0.8
SLICES = 32


class SinGAN(LightningModule):
    """`Trainer(max_epochs=1).fit(SinGAN(photo))` trains all of `pyramid`.

    Args:
        photo: `(1, 3, H, W)` RGB in [0, 1].
    """

    def __init__(self, photo: Tensor, schedule: SinGANSchedule = SCHEDULES["fast"]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.schedule = schedule
        self.pyramid = Pyramid(schedule, (photo.shape[2], photo.shape[3]), photo_digest(photo))
        self.reals = [resize(2 * photo - 1, shape) for shape in self.pyramid.shapes]
        self.critics = nn.ModuleList(
            five_convolutions(schedule.width_at(level), 1, schedule.batch_norm)
            for level in range(len(self.reals))
        )
        self.first = int(schedule.from_photo)

    def train_dataloader(self) -> list[int]:
        """A batch is the number of an iteration, counted over all levels."""
        iterations = self.schedule.iterations
        return list(range(self.first * iterations, len(self.reals) * iterations))

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """Adam passes over the levels that have no gradient, so each level starts afresh."""
        rate = self.schedule.learning_rate
        players = (self.pyramid, self.critics)
        return [torch.optim.Adam(p.parameters(), rate, (0.5, 0.999), fused=True) for p in players]

    def training_step(self, batch: int) -> None:
        level, iteration = divmod(batch, self.schedule.iterations)
        if iteration == 0:
            self._begin(level)
        generator, critic = self._generator(level), self.critics[level]
        decayed = iteration >= DECAY_AT * self.schedule.iterations
        for optimizer in self.trainer.optimizers:
            optimizer.param_groups[0]["lr"] = self.schedule.learning_rate * (0.1 if decayed else 1)

        for _ in range(self.schedule.updates):
            real, previous = self._cropped(self.reals[level], self._previous(level))
            fake = generator(previous, self._noise(level, previous))
            self._update(1, self._critic_loss(critic, real, fake.detach()), critic)
        for update in range(self.schedule.updates):
            if update:
                fake = generator(previous, self._noise(level, previous))
            target, start, fixed = self._cropped(self.reals[level], self.start, self.fixed_noise)
            reconstruction = F.mse_loss(generator(start, fixed), target)
            loss = self.schedule.reconstruction_weight * reconstruction - critic(fake).mean()
            if self.schedule.patch_weight:
                loss = loss + self.schedule.patch_weight * patch_distance(fake, real)
            self._update(0, loss, generator)
        self.log("loss/reconstruction", reconstruction.detach(), batch_size=1)

    def on_train_end(self) -> None:
        self.pyramid.eval()

    def _critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """WGAN-GP. As in SinGAN's code, the gradient's norm is over the channels of each pixel."""
        between = torch.lerp(real, fake, torch.rand((), device=self.device)).requires_grad_()
        with ForGradientPenalty():
            score = critic(between).sum()
        (gradient,) = torch.autograd.grad(score, between, create_graph=True)
        penalty = ((gradient.square().sum(1) + 1e-12).sqrt() - 1).square().mean()
        return critic(fake).mean() - critic(real).mean() + self.schedule.penalty_weight * penalty

    def _update(self, player: int, loss: Tensor, network: nn.Module) -> None:
        self.manual_backward(loss, inputs=list(network.parameters()))
        self.trainer.optimizers[player].step()
        network.zero_grad()

    @torch.no_grad()
    def _begin(self, level: int) -> None:
        """Freeze the coarser levels, inherit their weights, and find this level's start."""
        real = self.reals[level] = self.reals[level].to(self.device)
        self.pyramid.eval()
        if level == 0:
            self.start = padded(torch.zeros_like(real))
            self.fixed_noise = self._noise(0, self.start)
        else:
            coarser = self.reals[0].to(real)
            if level > self.first:
                coarser = self._generator(level - 1)(self.start, self.fixed_noise)
            enlarged = resize(coarser, real.shape[2:])
            self.start = padded(enlarged)
            self.fixed_noise = torch.zeros_like(self.start)
            same_width = self.schedule.width_at(level) == self.schedule.width_at(level - 1)
            for networks in (self.pyramid.levels, self.critics):
                if level > self.first and same_width:
                    networks[level].load_state_dict(networks[level - 1].state_dict())
            error = F.mse_loss(enlarged, real).sqrt()
            self._generator(level).sigma.copy_(self.schedule.noise * error)
        self.pool = [self._sample(level) for _ in range(POOL if self.schedule.crop else 0)]
        self._generator(level).train()

    def _previous(self, level: int) -> Tensor:
        return self.pool[int(torch.randint(POOL, ()))] if self.pool else self._sample(level)

    @torch.no_grad()
    def _sample(self, level: int) -> Tensor:
        """Return a random picture from the coarser levels, as this level's input."""
        shapes, image = self.pyramid.shapes, self.reals[0].to(self.device)
        if self.schedule.from_photo:
            # An outpainted border is blurred even at this size, so the levels learn to mend that.
            share = 2 ** (-2 * float(torch.rand(())))
            image = resize(image, tuple(max(2, round(side * share)) for side in shapes[0]))
        else:
            image = torch.zeros_like(image)
        for coarser in range(self.first, level):
            previous = padded(resize(image, shapes[coarser]))
            image = self._generator(coarser)(previous, self._noise(coarser, previous))
        return padded(resize(image, shapes[level]))

    def _cropped(self, real: Tensor, *with_halo: Tensor) -> Iterator[Tensor]:
        height, width = (min(side, self.schedule.crop or side) for side in real.shape[2:])
        top, left = (
            int(torch.randint(n + 1, ())) for n in (real.shape[2] - height, real.shape[3] - width)
        )
        yield real[..., top : top + height, left : left + width]
        for image in with_halo:
            yield image[..., top : top + height + 2 * HALO, left : left + width + 2 * HALO]

    def _generator(self, level: int) -> Level:
        return cast(Level, self.pyramid.levels[level])

    @staticmethod
    def _noise(level: int, like: Tensor) -> Tensor:
        """The coarsest level has one map for all three channels."""
        return torch.randn_like(like if level else like[:, :1]).expand_as(like)


def patch_distance(fake: Tensor, real: Tensor) -> Tensor:
    """The sliced Wasserstein distance between two sets of 5x5 patches (Elnekave and Weiss, 2022).

    The slices ignore a patch's mean colour, which the coarser levels have settled.
    """
    slices = torch.randn(SLICES, 3, 5, 5, device=real.device)
    slices = slices - slices.mean((2, 3), keepdim=True)
    slices = F.normalize(slices.flatten(1)).view_as(slices)
    ours, theirs = (F.conv2d(x, slices).flatten(2).sort().values for x in (fake, real))
    return F.l1_loss(ours, theirs)


def photo_digest(photo: Tensor) -> str:
    return digest(photo.cpu().numpy())
