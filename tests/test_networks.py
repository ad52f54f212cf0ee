"""The networks against their papers' counts, the literal formulas and other implementations."""

import numpy as np
import pytest
import torch
from spandrel.architectures.LaMa import LaMa as SpandrelLaMa

import inpaint_zoo as iz
from inpaint_zoo.discriminators import StyleGAN2Discriminator
from inpaint_zoo.generators import (
    CMGANGenerator,
    CoModGANGenerator,
    LaMaGenerator,
    PyramidFill,
    WarmStart,
)
from inpaint_zoo.layers import small_maps
from inpaint_zoo.layers.doubling import NoisyDoubling, TransposedDoubling
from inpaint_zoo.layers.spatial_modulation import (
    PlainSpatialModulation,
    SpadeModulation,
    SpatialModulation,
    StyleMapModulation,
)
from inpaint_zoo.photos import to_tensor
from inpaint_zoo.weights.layouts import from_comodgan, from_lama
from tests import oracles
from tests.helpers import batch, reference, standin_weights
from tests.oracles import strengthen


def parameter_counts(recipe):
    with torch.device("meta"):
        model = iz.create_model(recipe)
    return [
        sum(map(torch.numel, net.parameters())) for net in (model.generator, model.discriminator)
    ]


@pytest.mark.parametrize(
    ("recipe", "published"),
    [
        ("comodgan", [79_792_231, 28_982_913]),
        ("lama", [27_048_835, 6_962_369]),
        ("big-lama", [50_975_875, 6_962_369]),
        ("context-encoder", [71_188_265, 1_555_585]),
    ],
)
def test_parameter_counts(recipe, published):
    assert parameter_counts(recipe) == published


def test_cmgan_has_the_size_of_table_4():
    assert parameter_counts("cmgan") == [pytest.approx(75.28e6, rel=0.02), 28_982_913]


def assert_same_with_gradients(ours, literal, inputs, tolerance=1e-4):
    probe = torch.randn_like(literal)
    pairs = zip(
        *(torch.autograd.grad((y * probe).sum(), inputs) for y in (ours, literal)), strict=True
    )
    for found, expected in ((ours, literal), *pairs):
        assert (found - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("cls", [SpatialModulation, PlainSpatialModulation])
def test_spatial_modulation_is_the_appendix_s_formula(cls):
    layer = strengthen(cls(12, 10))
    y, x = (torch.randn(3, 12, 9, 11, requires_grad=True) for _ in range(2))
    code = torch.randn(3, 10, requires_grad=True)
    ours = layer(y, x, code, iz.Noise(y, [1, 2, 3]))
    demodulate = cls is SpatialModulation
    literal = oracles.spatial_modulation(layer, y, x, code, iz.Noise(y, [1, 2, 3]), demodulate)
    assert_same_with_gradients(ours, literal, [y, x, code, *layer.parameters()])


def test_stylemap_normalises_each_photo_and_spade_the_batch():
    y, x, code = torch.randn(2, 8, 6, 6), torch.randn(2, 8, 6, 6), torch.randn(2, 4)
    one_louder = y * torch.tensor([1.0, 9.0]).view(2, 1, 1, 1)
    for cls, is_per_photo in ((StyleMapModulation, True), (SpadeModulation, False)):
        layer = cls(8, 4)
        plain, mixed, louder = (layer(v, x, code, iz.Noise(y)) for v in (y, one_louder, 9 * y))
        assert torch.allclose(plain, louder, atol=1e-3)
        assert torch.allclose(plain, mixed, atol=1e-3) == is_per_photo


def test_cmgan_is_figure_2():
    generator = strengthen(CMGANGenerator(32, 256, 16, latent_size=12, mapping_layers=2))
    image, mask = batch(2, 32, 32)
    ours = generator(image * (1 - mask), mask, iz.Noise(image, [1, 2]))
    literal = oracles.cmgan(generator, image, mask, iz.Noise(image, [1, 2]))
    assert_same_with_gradients(ours, literal, list(generator.parameters()), tolerance=1e-3)


def test_the_stylegan2_discriminator_and_its_second_derivative_are_the_published_ones():
    network = strengthen(StyleGAN2Discriminator(32, 256, 16))
    image, mask = batch(8, 32, 32)
    image.requires_grad_()
    ours = network(image, mask).logits.flatten(1)
    literal = oracles.stylegan2_discriminator(network, image, mask)
    torch.testing.assert_close(ours, literal, atol=1e-4, rtol=1e-4)
    slopes = (torch.autograd.grad(y.sum(), image, create_graph=True)[0] for y in (ours, literal))
    kernels = [weight for weight in network.parameters() if weight.ndim > 1]
    assert_same_with_gradients(*slopes, kernels, tolerance=1e-3)


def test_big_lama_equals_spandrel_and_a_wrong_one_does_not():
    peer = strengthen(SpandrelLaMa(in_nc=4)).eval()
    with torch.no_grad():  # Keep 18 residual blocks from saturating the sigmoid.
        peer.model.model[34].weight.mul_(0.02)
    generator = LaMaGenerator(blocks=18)
    generator.load_state_dict(from_lama(peer.model.state_dict()))
    image, mask = batch(1, 48, 72)
    with torch.no_grad():
        expected = peer(image, mask)

    def error():
        return (iz.load(generator, precision=32)(image, mask) - expected).abs().max()

    assert error() < 1e-4
    mix = generator.blocks[9].first.spectral.mix[0].weight
    mix.data = mix.data.unflatten(1, (-1, 2)).flip(2).flatten(1, 2)
    assert error() > 1e-3


@pytest.mark.parametrize(
    ("name", "make", "convert"),
    [
        ("big-lama", lambda: LaMaGenerator(blocks=18), from_lama),
        ("comodgan-256", lambda: CoModGANGenerator(256), from_comodgan),
    ],
)
def test_the_authors_layouts_load_and_give_their_networks_output(name, make, convert):
    recorded = np.load(reference(f"reference/{name}.npz"))
    generator = make()
    generator.load_state_dict(convert(standin_weights(name)))
    mask = torch.from_numpy(recorded["mask"]).float()[None, None]
    filled = iz.load(generator, precision=32)(to_tensor(recorded["image"])[None], mask)
    assert np.abs(filled[0].permute(1, 2, 0).numpy() - recorded["expected"]).max() < 2e-3


def test_comodgan_mixes_styles_at_one_cut_for_half_of_the_photos():
    generator = CoModGANGenerator(16, 64, 8, latent_size=8, mapping_layers=1)
    noise = iz.Noise(torch.zeros(400), range(400))
    cuts = torch.stack(generator.latents(6, noise)).diff(dim=0).any(2).sum(0)
    assert set(cuts.tolist()) == {0, 1}
    assert cuts.float().mean() == pytest.approx(0.5, abs=0.08)
    assert not torch.stack(generator.eval().latents(6, noise)).diff(dim=0).any()


def test_the_pyramid_continues_a_flat_colour_and_stays_between_two():
    image, mask = batch(1, 45, 70)
    image[:] = 0.3
    torch.testing.assert_close(iz.load("pyramid")(image, mask), image)
    image[..., 35:] = 0.9
    row = iz.load(PyramidFill())(image, mask)[0, 0, 16]
    assert row.min() > 0.3 - 1e-5
    assert row.max() < 0.9 + 1e-5
    assert row[24] < 0.5 < 0.7 < row[46]


def test_a_warm_start_begins_near_the_pyramid_fill():
    image, mask = batch()
    started = iz.load(WarmStart(LaMaGenerator(4, 1), gain=0.1))(image, mask)
    assert 0 < (started - iz.load("pyramid")(image, mask)).abs().max() <= 0.05


def test_a_correction_can_follow_the_contrast_around_the_hole():
    image, mask = batch(2)
    image[0] = 0.5
    started = iz.load(WarmStart(LaMaGenerator(4, 1), follow_contrast=True))(image, mask)
    flat, detailed = (started - iz.load("pyramid")(image, mask)).abs().mean((1, 2, 3))
    assert 0 < 20 * flat < detailed


def test_noisy_doubling_cannot_paint_a_grid_on_a_flat_input():
    flat = torch.ones(1, 4, 8, 8)
    noisy, transposed = NoisyDoubling(4, 4, 3).eval(), TransposedDoubling(4, 4, 3).eval()
    noisy.noise_strength.data.zero_()
    ripples = [
        d(flat, iz.Noise(flat))[..., 2:-2, 2:-2].std((2, 3)).max() for d in (noisy, transposed)
    ]
    assert ripples[0] < 1e-5 < 1e-2 < ripples[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_bottleneck_as_a_product_equals_the_convolution(seed, monkeypatch):
    torch.manual_seed(seed)
    monkeypatch.setattr(small_maps, "LEAST_WEIGHTS", 0)
    count, inputs, outputs, height, width = torch.randint(2, 8, (5,)).tolist()
    layers = (
        small_maps.HalvingConv(inputs, outputs),
        small_maps.DoublingConv(inputs, outputs, 3 + seed % 2),
    )
    for layer in layers:
        x = torch.randn(count, inputs, height, width, requires_grad=True)
        ours, stock = layer(x), super(type(layer), layer).forward(x)
        assert "Convolution" not in ours.grad_fn.name()
        found = [
            (y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()]))
            for y in (ours, stock)
        ]
        torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
