"""The papers' formulas as they are written: a kernel per sample, and nothing merged or folded.

They read only the weights of the zoo's modules, and share no code with them.
"""

import math

import torch
import torch.nn.functional as F


def lrelu(x):
    return F.leaky_relu(x, 0.2) * math.sqrt(2)


def equalized(weight, rate=1.0):
    return weight * (rate / math.sqrt(weight[0].numel()))


def dense(layer, x, rate=1.0):
    return F.linear(x, equalized(layer.weight, rate), layer.bias * rate)


def conv(layer, x, stride=1):
    padding = layer.weight.shape[-1] // 2 if stride == 1 else 0
    return F.conv2d(x, equalized(layer.weight), layer.bias, stride, padding)


def blur(x, before, after, gain=1):
    taps = x.new_tensor([1.0, 3.0, 3.0, 1.0])
    kernel = (torch.outer(taps, taps) * gain / 64).repeat(x.shape[1], 1, 1, 1)
    return F.conv2d(F.pad(x, (before, after, before, after)), kernel, groups=x.shape[1])


def upsample(x):
    spread = x.new_zeros(*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
    spread[..., ::2, ::2] = x
    return blur(spread, 2, 1, gain=4)


def per_sample_conv(x, weight, style, demodulate=True, up=False):
    """StyleGAN2's equations 1 and 3, as one grouped convolution."""
    batch, (outputs, inputs, side, _) = len(x), weight.shape
    kernels = equalized(weight)[None] * style[:, None, :, None, None]
    if demodulate:
        kernels = kernels * (kernels.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
    x = x.reshape(1, batch * inputs, *x.shape[2:])
    if up:
        kernels = kernels.transpose(1, 2).reshape(batch * inputs, outputs, side, side)
        y = blur(F.conv_transpose2d(x, kernels, stride=2, groups=batch), 1, 1, gain=4)
    else:
        y = F.conv2d(x, kernels.flatten(0, 1), padding=side // 2, groups=batch)
    return y.reshape(batch, outputs, *y.shape[2:])


def add_noise_and_bias(finish, y, noise):
    if finish.noise_strength is not None:
        y = y + noise.normal(1, *y.shape[2:]) * finish.noise_strength
    return y + finish.bias[:, None, None]


def modulated_conv(layer, x, code, noise, up=False):
    weight = layer.kernel.weight.transpose(0, 1) if up else layer.kernel.weight
    y = per_sample_conv(x, weight, dense(layer.affine, code), up=up)
    return lrelu(add_noise_and_bias(layer.finish, y, noise))


def to_rgb(layer, x, code):
    y = per_sample_conv(x, layer.weight[..., None, None], dense(layer.affine, code), False)
    return y + layer.bias[:, None, None]


def spatial_modulation(layer, y, x, code, noise, demodulate=True):
    """CM-GAN's equations 1 to 4, with the APN of its appendix 0.E.1."""
    apn = layer.apn
    entered = conv(apn.entry, x)
    hidden = conv(apn.wide, entered) + conv(apn.narrow, entered)
    scale = conv(apn.scale, hidden) + dense(layer.affine, code)[..., None, None]
    kernel = equalized(layer.kernel.weight)
    y = F.conv2d(y * scale, kernel, padding=1)
    if demodulate:
        power = scale.square().mean((2, 3))[:, None, :, None, None]
        y = y * ((kernel[None].square() * power).sum((2, 3, 4)) + 1e-8).rsqrt()[..., None, None]
    return lrelu(add_noise_and_bias(layer.finish, y + conv(apn.shift, hidden), noise))


def fourier_conv(layer, x, down=False):
    local, wide = x.chunk(2, dim=1)
    spectral = layer.spectral
    reduced = lrelu(conv(spectral.reduce[1], F.avg_pool2d(wide, 2) if down else wide))
    spectrum = torch.fft.rfft2(reduced, norm="ortho")
    mixed = lrelu(conv(spectral.mix, torch.stack([spectrum.real, spectrum.imag], 2).flatten(1, 2)))
    spectrum = torch.complex(mixed[:, 0::2], mixed[:, 1::2])
    restored = torch.fft.irfft2(spectrum, s=reduced.shape[2:], norm="ortho")
    from_spectrum = conv(spectral.expand, (reduced + restored) / math.sqrt(2))

    stride, padding = (2, 0) if down else (1, 1)
    if down:
        local, wide = blur(local, 2, 2), blur(wide, 2, 2)
    from_local, from_wide = equalized(layer.to_local.weight).chunk(2, dim=1)
    new_local = F.conv2d(local, from_local, layer.to_local.bias, stride, padding)
    new_local = new_local + F.conv2d(wide, from_wide, None, stride, padding)
    new_wide = (conv(layer.local_to_global, local, stride) + from_spectrum) / math.sqrt(2)
    return torch.cat([lrelu(new_local), lrelu(new_wide)], dim=1)


def normalized(code):
    return F.normalize(code, dim=1) * math.sqrt(code.shape[1])


def cmgan(generator, image, mask, noise):
    """Figure 2 of the paper."""
    known = 1 - mask
    x = lrelu(conv(generator.from_rgb, torch.cat([known - 0.5, (2 * image - 1) * known], dim=1)))
    skips = []
    for level in generator.encoder:
        skips.append(x := fourier_conv(level.conv, x))
        if x.shape[-1] > 4:
            x = fourier_conv(level.down, x, down=True)
    style = normalized(lrelu(dense(generator.to_style, x.flatten(1))))
    w = normalized(noise.normal(generator.latent_size))
    for layer in generator.mapping:
        w = lrelu(dense(layer, w, rate=0.01))
    code = torch.cat([w, style], dim=1)

    coarse, fine = (lrelu(dense(start, style)).view(x.shape) for start in generator.starts)
    coarse = modulated_conv(generator.first_conv, coarse + skips.pop(), code, noise)
    rgb = to_rgb(generator.to_rgb[0], fine, code)
    for level, head in zip(generator.decoder, generator.to_rgb[1:], strict=True):
        x = modulated_conv(level.global_up, coarse, code, noise, up=True) + skips.pop()
        y = modulated_conv(level.up, fine, code, noise, up=True)
        if skips:
            coarse = modulated_conv(level.global_conv, x, code, noise)
        fine = spatial_modulation(level.modulation, y, x, code, noise)
        rgb = upsample(rgb) + to_rgb(head, fine, code)
    return (rgb + 1) / 2


def comodgan(generator, image, mask, noise):
    """Figure 2 of its paper, without dropout and style mixing."""
    known = 1 - mask
    x = lrelu(conv(generator.from_rgb, torch.cat([known - 0.5, (2 * image - 1) * known], dim=1)))
    skips = []
    for level in generator.encoder:
        skips.append(x := lrelu(conv(level.conv, x)))
        if x.shape[-1] > 4:
            x = lrelu(conv(level.down[1], blur(x, 2, 2), stride=2))
    style = lrelu(dense(generator.to_style, x.flatten(1)))
    w = normalized(noise.normal(generator.latent_size))
    for layer in generator.mapping:
        w = lrelu(dense(layer, w, rate=0.01))
    code = torch.cat([w, style], dim=1)

    x = lrelu(dense(generator.starts[0], style)).view(x.shape) + skips.pop()
    x = modulated_conv(generator.first_conv, x, code, noise)
    rgb = to_rgb(generator.to_rgb[0], x, code)
    for level, head in zip(generator.decoder, generator.to_rgb[1:], strict=True):
        x = modulated_conv(level.up, x, code, noise, up=True) + skips.pop()
        x = modulated_conv(level.modulation.conv, x, code, noise)
        rgb = upsample(rgb) + to_rgb(head, x, code)
    return (rgb + 1) / 2


def stylegan2_discriminator(network, image, mask):
    """For a batch that is a multiple of 4."""
    x = lrelu(conv(network.stages[0], torch.cat([(1 - mask) - 0.5, 2 * image - 1], dim=1)))
    for block in network.stages[1:]:
        shortcut = conv(block.shortcut[1], blur(x, 1, 1), stride=2)
        x = lrelu(conv(block.branch[0], x))
        x = (lrelu(conv(block.branch[2], blur(x, 2, 2), stride=2)) + shortcut) / math.sqrt(2)
    groups = x.reshape(4, -1, *x.shape[1:])
    deviation = ((groups - groups.mean(0)).square().mean(0) + 1e-8).sqrt().mean((1, 2, 3))
    x = torch.cat([x, deviation.repeat(4)[:, None, None, None].expand(-1, 1, 4, 4)], dim=1)
    x = lrelu(conv(network.head[1], x))
    return dense(network.head[4], lrelu(dense(network.head[3], x.flatten(1))))


@torch.no_grad()
def strengthen(network, seed=0):
    """Give every weight and statistic an effect. As initialised, a wrong network could pass."""
    torch.manual_seed(seed)
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            module.weight.normal_(0, 0.9 / math.sqrt(module.weight[0].numel()))
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.6, 1.4)
    for weight in network.parameters():
        if weight.ndim <= 1:
            weight.add_(0.2 * torch.randn(weight.shape))
    return network
