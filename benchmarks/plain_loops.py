"""Each paper's training step as its authors' code has it, on the literal networks, in float32.

Like the zoo's step that it is timed against, it leaves out the lazy regulariser of every 16th step.
"""

import copy

import torch
import torch.nn.functional as F
from spandrel.architectures.LaMa.__arch.LaMa import FFCResNetGenerator

import inpaint_zoo as iz
from inpaint_zoo.pretrained.ade20k import ade20k_encoder
from tests import oracles


def plain(network):
    """A copy with PyTorch's own layout and convolutions."""
    network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)
    for module in network.modules():
        for stock in (torch.nn.Conv2d, torch.nn.ConvTranspose2d):
            if isinstance(module, stock):
                module.__class__ = stock
    return network


def perceptual_loss(device):
    trunk = ade20k_encoder([1, 2, 3, 4], False, None).to(device).eval().requires_grad_(False)
    return lambda fake, real: sum(map(F.mse_loss, trunk(fake), trunk(real)))


def update(optimizer, loss, clip=None):
    optimizer.zero_grad()
    loss.backward()
    if clip:
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], clip)
    optimizer.step()


def adams(*networks):
    return [torch.optim.Adam(network.parameters(), 1e-4) for network in networks]


def comodulated(model, formulas, device):
    generator, discriminator = plain(model.generator), plain(model.discriminator)
    average, (for_generator, for_discriminator) = plain(generator), adams(generator, discriminator)
    perceptual = perceptual_loss(device) if "perceptual" in model.losses else lambda *_: 0

    def step(real, mask):
        def fill():
            return torch.lerp(real, formulas(generator, real, mask, iz.Noise(real)), mask)

        def judge(images):
            return oracles.stylegan2_discriminator(discriminator, images, mask)

        discriminator.requires_grad_(False)
        fake = fill()
        update(for_generator, F.softplus(-judge(fake)).mean() + 3 * perceptual(fake, real))
        discriminator.requires_grad_(True)
        with torch.no_grad():
            fake = fill()
        update(for_discriminator, (F.softplus(judge(fake)) + F.softplus(-judge(real))).mean())
        with torch.no_grad():
            for kept, weight in zip(average.parameters(), generator.parameters(), strict=True):
                kept.copy_(weight.lerp(kept, 0.99))

    return step


def judged(discriminator, x):
    features = [x := stage(x) for stage in discriminator.stages]
    return discriminator.head(x), features


def lama(model, device):
    generator = FFCResNetGenerator(4, 3, n_blocks=len(model.generator.blocks)).model.to(device)
    discriminator, perceptual = plain(model.discriminator), perceptual_loss(device)
    for_generator, for_discriminator = adams(generator, discriminator)

    def step(real, mask):
        given = torch.cat([real * (1 - mask), mask], 1)
        discriminator.requires_grad_(False)
        fake = generator(given)
        (_, of_real), (logits, of_fake) = judged(discriminator, real), judged(discriminator, fake)
        loss = 10 * ((fake - real).abs() * (1 - mask)).mean() + 10 * F.softplus(-logits).mean()
        loss += 20 * sum(map(F.mse_loss, of_fake, of_real)) + 30 * perceptual(fake, real)
        update(for_generator, loss, clip=1)
        discriminator.requires_grad_(True)
        with torch.no_grad():
            fake = generator(given)
        real = real.detach().requires_grad_()
        on_real, on_fake = judged(discriminator, real)[0], judged(discriminator, fake)[0]
        (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
        loss = (F.softplus(-on_real) + F.softplus(on_fake)).mean() + 1e-3 * slope.square().sum()
        update(for_discriminator, loss, clip=1)

    return step


def context_encoder(model, device):
    parts = (model.generator.encoder, *model.generator.decoder, model.generator.to_rgb)
    encoder, *decoder, last = (getattr(part, "layers", part) for part in parts)
    activated = (layer for each in decoder for layer in (each, torch.nn.ReLU()))
    generator = plain(torch.nn.Sequential(encoder, *activated, last, torch.nn.Tanh()))
    discriminator = plain(model.discriminator)
    for_generator, for_discriminator = adams(generator, discriminator)

    def step(real, mask):
        def error(images, target):
            return (judged(discriminator, images)[0] - target).square().mean()

        fake = generator(real * (1 - mask) + mask)
        update(for_generator, 0.96 * F.l1_loss(fake, real) + 0.04 * error(fake, 1))
        update(for_discriminator, error(real, 1) + error(fake.detach(), 0))

    return step


LOOPS = {
    "cmgan": lambda model, device: comodulated(model, oracles.cmgan, device),
    "comodgan": lambda model, device: comodulated(model, oracles.comodgan, device),
    "lama": lama,
    "context-encoder": context_encoder,
}
