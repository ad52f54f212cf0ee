"""One suite for every generator, discriminator, loss and mask generator."""

import copy

import numpy as np
import pytest
import torch
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo import discriminators as D
from inpaint_zoo import generators as G
from inpaint_zoo import losses as L
from inpaint_zoo import masks as M
from inpaint_zoo.generators.decoder_levels import SingleStreamLevel
from inpaint_zoo.layers.doubling import NoisyDoubling
from inpaint_zoo.layers.spatial_modulation import Modulation
from inpaint_zoo.losses.base import Term
from tests.helpers import batch, fit, shipped, weights_of
from tests.oracles import strengthen

NARROW = {"size": 64, "channel_base": 512, "max_channels": 16}
CODES = {"latent_size": 16, "mapping_layers": 2}

TRAINABLE = {
    "cmgan": lambda: G.CMGANGenerator(**NARROW, **CODES),
    "comodgan": lambda: G.CoModGANGenerator(**NARROW, **CODES),
    "lama": lambda: G.LaMaGenerator(width=4, blocks=2),
    "context-encoder": lambda: G.ContextEncoderGenerator(4, 16),
    "warm-start": lambda: G.WarmStart(G.LaMaGenerator(4, 1, doubling=NoisyDoubling), 0.1, True),
    "released-outpainter": lambda: G.ReleasedOutpainter(64, 4, 16),
    "unet": lambda: G.UNetGenerator("test_resnet", pretrained=False, width=2, blocks=1),
    "borrowing": lambda: G.WarmStart(G.LaMaGenerator(4, 1), borrowing_rate=3),
    "cloning": lambda: G.WarmStart(G.LaMaGenerator(4, 1), cloning_rate=2),
    "steered": lambda: G.WarmStart(G.LaMaGenerator(4, 1), cloning_rate=2, steered=True),
    "single-stream": lambda: G.CMGANGenerator(**NARROW, **CODES, decoder_level=SingleStreamLevel),
} | {
    cls.__name__: lambda cls=cls: G.CMGANGenerator(**NARROW, **CODES, modulation=cls)
    for cls in sorted(shipped(Modulation), key=lambda cls: cls.__name__)
}
GENERATORS = TRAINABLE | {"telea": G.TeleaFill, "pyramid": G.PyramidFill}
GENERATORS["cloning-generator"] = G.CloningGenerator  # It always runs in float32.
DISCRIMINATORS = {
    "stylegan2": lambda: D.StyleGAN2Discriminator(**NARROW),
    "patch": lambda: D.PatchDiscriminator(4),
    "context-encoder": lambda: D.ContextEncoderDiscriminator(4),
    "global-local": lambda: D.GlobalLocalDiscriminator(4),
    "projected": lambda: D.ProjectedDiscriminator(["test_resnet"], pretrained=False, width=4),
}
LOSSES = {cls.__name__: cls for cls in sorted(shipped(Term), key=lambda cls: cls.__name__)} | {
    "PerceptualLoss": lambda: L.PerceptualLoss(trunk="test_resnet", pretrained=False, jitter=4)
}


def every(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table)


def test_the_tables_hold_every_shipped_part():
    assert {type(make()) for make in GENERATORS.values()} == shipped(G.Generator)
    assert {type(make()) for make in DISCRIMINATORS.values()} == shipped(D.Discriminator)


@every("make", GENERATORS)
@pytest.mark.parametrize("size", [(64, 64), (7, 5), (1, 1), (75, 130)])
def test_known_pixels_come_back_and_hidden_ones_change_nothing(make, size):
    inpainter = iz.load(strengthen(make()))
    image, mask = batch(2, *size)
    filled = inpainter(image, mask, [1, 2])
    hole = mask.bool().expand_as(image)
    assert torch.equal(filled[~hole], image[~hole])
    assert filled.shape == image.shape
    assert 0 <= filled.min() <= filled.max() <= 1
    for value in (0.0, 1.0, torch.nan, torch.inf):
        assert torch.equal(inpainter(image.masked_fill(hole, value), mask, [1, 2]), filled)


@every("make", GENERATORS)
def test_a_fill_depends_on_its_own_photo_and_seed_alone(make):
    inpainter = iz.load(strengthen(make()), precision=32)
    image, mask = batch(3)
    together = inpainter(image, mask, [5, 6, 7])
    torch.testing.assert_close(inpainter(image[2:], mask[2:], [7]), together[2:], atol=1e-4, rtol=0)
    assert not torch.equal(
        inpainter.raw(1 - image, mask, [5, 6, 7]), inpainter.raw(image, mask, [5, 6, 7])
    )


@every("make", TRAINABLE)
def test_saved_and_folded_weights_give_the_trained_network_s_output(make, tmp_path):
    generator = strengthen(make()).eval()
    image, mask = batch()
    expected = generator(image * (1 - mask), mask, iz.Noise(image, [1, 2])).clamp(0, 1)
    iz.save(generator, tmp_path / "saved")
    loaded = iz.load(tmp_path / "saved", precision=32).raw(image, mask, [1, 2])
    torch.testing.assert_close(loaded, expected, atol=1e-4, rtol=0)


@every("make", TRAINABLE)
def test_bfloat16_stays_close_to_float32(make):
    generator = strengthen(make())
    image, mask = batch(1)
    full, half = (iz.load(generator, precision=p).raw(image, mask, [1]) for p in ("32", "bf16"))
    assert half.dtype == torch.float32
    assert 0 < (full - half).abs().mean() < 0.03


@every("make", TRAINABLE)
def test_every_weight_of_a_generator_gets_a_gradient(make):
    generator = strengthen(make())
    image, mask = batch()
    generator(image * (1 - mask), mask, iz.Noise(image)).square().mean().backward()
    assert [name for name, weight in generator.named_parameters() if weight.grad is None] == []


@every("make", DISCRIMINATORS)
@pytest.mark.parametrize("count", [1, 3, 6])
def test_a_discriminator_gives_a_logit_map_and_features(make, count):
    discriminator = make()
    logits, features = discriminator(*batch(count))
    assert logits.shape[:2] == (count, 1)
    assert logits.ndim == 4
    assert len(features) > 1
    assert all(len(feature) == count for feature in features)
    logits.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in discriminator.parameters())


@every("make_loss", LOSSES)
@every("make_discriminator", DISCRIMINATORS)
def test_a_loss_is_a_scalar_that_reaches_its_player(make_loss, make_discriminator):
    loss, discriminator = make_loss(), make_discriminator()
    real, mask = batch()
    raw = torch.rand_like(real, requires_grad=True)
    step = L.Step(real, raw, mask, iz.Noise(real), discriminator)
    regularizes = isinstance(loss, L.Regularizer)
    value = loss(step, discriminator) if regularizes else loss(step)
    assert value.shape == ()
    first_kernel = next(weight for weight in discriminator.parameters() if weight.ndim > 1)
    (gradient,) = torch.autograd.grad(value, first_kernel if regularizes else raw)
    assert 0 < gradient.abs().sum() < torch.inf
    assert not loss.state_dict()


@every("make_generator", dict(list(TRAINABLE.items())[:8]))
@every("make_discriminator", DISCRIMINATORS | {"none": lambda: None})
def test_every_generator_trains_with_every_discriminator(
    make_generator, make_discriminator, photos
):
    discriminator = make_discriminator()
    losses = [make() for make in LOSSES.values()]
    losses = [loss for loss in losses if discriminator or not loss.needs_discriminator]
    model = iz.InpaintingGAN(make_generator(), discriminator, losses)
    before = copy.deepcopy(model)
    fit(model, photos, max_steps=1)
    for name in ("generator", "discriminator") if discriminator else ("generator",):
        after = weights_of(getattr(model, name))
        assert after.isfinite().all()
        assert not torch.equal(after, weights_of(getattr(before, name)))


@pytest.fixture
def mask_generators(tmp_path):
    Image.fromarray(np.tri(40, k=-4, dtype=bool)).save(tmp_path / "triangle.png")
    bank = M.SilhouetteBank.from_folder(tmp_path)
    others = [M.SilhouetteMask(bank), M.ObjectAwareMask(bank)]
    return [iz.create_mask(kind) for kind in (*M.KINDS, tmp_path, ["thin", "border"], *others)]


def test_the_fixture_holds_every_shipped_mask_generator(mask_generators):
    base = {M.lama.StrokesOrBoxesMask}
    assert set(map(type, mask_generators)) == shipped(M.MaskGenerator) - base


@pytest.mark.parametrize("size", [(8, 8), (64, 64), (37, 201), (600, 530)])
def test_a_mask_is_boolean_never_empty_and_decided_by_its_rng(mask_generators, size):
    labels = np.zeros(size, np.int32)
    labels[: size[0] // 2, : size[1] // 2] = 7
    for generator in mask_generators:
        for seed in range(12):
            instances = (None, labels, labels[None] > 0)[seed % 3]
            hole = generator(size, np.random.default_rng(seed), instances)
            assert (hole.shape, hole.dtype) == (size, bool)
            assert hole.any()
            assert np.array_equal(hole, generator(size, np.random.default_rng(seed), instances))
