"""The U-Net generator and the projected discriminator, which build on timm backbones."""

import copy

import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import inpaint_zoo as iz
from inpaint_zoo.discriminators import ProjectedDiscriminator
from inpaint_zoo.generators import UNetGenerator, WarmStart
from inpaint_zoo.losses import R1, L1Loss, MaskAwareLoss
from inpaint_zoo.pretrained import timm_models
from inpaint_zoo.weights import read_generator
from tests.helpers import batch, fit
from tests.oracles import strengthen

CPU = torch.device("cpu")


@pytest.fixture
def backbone(tmp_path):
    """Return a timm classifier, and the options that make it a U-Net's pretrained encoder."""
    classifier = strengthen(timm.create_model("test_resnet"), seed=5).eval()
    save_file(classifier.state_dict(), file := tmp_path / "backbone.safetensors")
    return classifier, {"backbone": "test_resnet", "weights": file, "width": 2, "blocks": 1}


def create_discriminator(*backbones):
    return ProjectedDiscriminator(backbones, pretrained=False, width=8)


def test_the_loaded_encoder_computes_the_classifier_s_features_for_any_mask(backbone):
    classifier, options = backbone
    generator = UNetGenerator(**options).eval()
    image, mask = batch()
    expected = classifier.forward_intermediates(image, [0, 1, 2, 3], intermediates_only=True)
    assert not torch.allclose(generator.encoder(torch.cat([image, mask], 1))[-1], expected[-1])
    generator.load_backbone(CPU)
    actual = generator.encoder(torch.cat([image, mask], 1))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_training_starts_from_the_backbone_also_in_a_wrapper_and_in_the_ema(backbone, photos):
    classifier, options = backbone
    generator = WarmStart(UNetGenerator(**options))
    model = iz.InpaintingGAN(generator, None, [L1Loss()], average_half_life=1e9)
    fit(model, photos, max_steps=1)
    expected = classifier.layer1[0].conv1.weight
    for network in (model.generator, model.average):
        actual = network.generator.encoder.layer1[0].conv1.weight
        # Adam's first step moves a weight by at most the learning rate.
        assert 0 < (actual - expected).abs().max() < 1.01e-3


def test_resuming_and_fine_tuning_keep_the_trained_encoder(backbone, photos):
    classifier, options = backbone
    overrides = {"generator": options | {"pretrained": True}}
    iz.train("lite-tiny", data=photos, overrides=overrides, steps=2, out="run")
    save_file(timm.create_model("test_resnet").state_dict(), options["weights"])
    iz.train(out="run", resume=True, steps=3)
    options["weights"].unlink()
    iz.train(init_from="run", data=photos, steps=1, out="tuned")
    for run in ("run", "tuned"):
        actual = read_generator(run).generator.generator.encoder.layer1[0].conv1.weight
        assert 0 < (actual - classifier.layer1[0].conv1.weight).abs().max() < 0.01


def test_creating_saving_and_loading_download_nothing(monkeypatch):
    def fail(repository, *_, **__):
        pytest.fail(f"{repository} was requested")

    monkeypatch.setattr(timm_models, "download_hub_file", fail)
    iz.save(iz.create_model("lite", generator={"blocks": 0}), "saved")
    assert iz.load("saved")(*batch(1)).isfinite().all()


@pytest.mark.parametrize(
    ("name", "stages"), [("test_convnext", (0, 1, 2)), ("test_efficientnet", (1, 3))]
)
def test_other_encoders_take_any_size(name, stages):
    inpainter = iz.load(UNetGenerator(name, stages, pretrained=False, width=2, blocks=1))
    assert inpainter(*batch(1, 37, 70)).shape == (1, 3, 37, 70)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "test_vit"}, "cannot be a U-Net's encoder"),
        ({"backbone": "resnet19"}, "timm cannot build the trunk 'resnet19'"),
        ({"stages": [1, 9]}, r"stages \[1, 9\]"),
        ({"stages": []}, "generator.stages"),
        ({"max_channels": 2}, "generator.max_channels"),
    ],
)
def test_an_unsuitable_encoder_is_refused(options, message):
    with pytest.raises(iz.UserError, match=message):
        iz.create_model("lite-tiny", generator=options)


@pytest.mark.parametrize("recipe", ["cmgan-tiny", "lama-tiny", "context-encoder-tiny"])
def test_both_parts_train_in_other_recipes(recipe, photos):
    overrides = {
        "generator": {"class": "UNetGenerator", "backbone": "test_resnet", "width": 2},
        "generator.pretrained": False,
        "discriminator": {"class": "ProjectedDiscriminator", "backbones": ["test_vit"]},
        "discriminator.pretrained": False,
    }
    run = iz.train(recipe, overrides=overrides, data=photos, steps=2, out="run")
    assert (run.progress.steps, run.progress.skipped) == (2, 0)


def test_training_changes_only_the_heads_of_the_discriminator(photos):
    discriminator = create_discriminator("test_resnet")
    discriminator.branches[0].load_backbone(CPU)
    initial = copy.deepcopy(discriminator)
    generator = iz.create_model("lama-tiny").generator
    fit(iz.InpaintingGAN(generator, discriminator, [MaskAwareLoss()]), photos, max_steps=2)
    before, after = initial.state_dict(), discriminator.state_dict()
    changed = {key.split(".")[2] for key in after if not torch.equal(before[key], after[key])}
    assert changed == {"heads"}
    assert not any("trunk" in key for key in after)
    trunks = (network.branches[0].trunk.state_dict() for network in (initial, discriminator))
    torch.testing.assert_close(*trunks, atol=0, rtol=0)


def test_a_logit_lies_over_its_patch_and_ignores_other_images():
    discriminator = create_discriminator("test_resnet").eval()
    image, mask = batch(2, 64, 768)
    edited = image.clone()
    edited[0, :, :, 704:] = 0
    difference = (discriminator(image, mask).logits - discriminator(edited, mask).logits).abs()
    assert difference.shape == (2, 1, 4, 4 * 48)
    per_column = F.interpolate(difference, (1, 768), mode="area")[:, 0, 0]
    assert per_column[0, 704:].min() > 1e-4 > per_column[0, :384].max()
    assert per_column[1].max() < 1e-6


def test_r1_through_a_vit_equals_a_finite_difference():
    torch.manual_seed(0)
    discriminator = create_discriminator("test_vit").eval()
    image, mask = batch(1)
    step = iz.Step(image, image, mask, iz.Noise(image), discriminator)
    weight = discriminator.branches[0].heads[0].to_logit.weight
    (gradient,) = torch.autograd.grad(R1()(step, discriminator), weight)
    # The penalty is quadratic in the last layer's weights, so a central difference is exact.
    direction, penalties = gradient / gradient.norm(), []
    for offset in (0.1, -0.2):
        weight.data += offset * direction
        penalties.append(R1()(step, discriminator).item())
    assert (penalties[0] - penalties[1]) / 0.2 == pytest.approx(gradient.norm().item(), rel=1e-2)
