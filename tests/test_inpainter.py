import cv2
import numpy as np
import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.generators import PyramidFill, WarmStart
from inpaint_zoo.photos import to_pixels, to_tensor
from tests.helpers import batch, crop
from tests.oracles import strengthen


def test_a_function_gets_a_blank_hole_and_is_composited():
    image, mask = batch()
    inpainter = iz.load(lambda image, mask: image / 2 + mask / 4)
    assert torch.equal(inpainter(image, mask), torch.where(mask > 0, 0.25, image))
    assert torch.equal(inpainter.raw(image, mask), torch.where(mask > 0, 0.25, image / 2))


def test_load_refuses_an_explicit_precision_or_device_that_it_cannot_apply():
    inpainter = iz.load("pyramid", "cpu", "bf16")
    assert iz.load(inpainter) is iz.load(inpainter, "cpu", "bf16") is inpainter
    with pytest.raises(iz.UserError, match=r"precision=32 does not match .* bfloat16"):
        iz.load(inpainter, precision=32)
    with pytest.raises(iz.UserError, match=r"device=cpu does not match .* meta"):
        iz.load(iz.Inpainter(inpainter.fill, device=torch.device("meta")), "cpu")
    with pytest.raises(iz.UserError, match="precision=bf16 cannot be applied to a function"):
        iz.load(lambda image, mask: image, precision="bf16")
    with pytest.raises(iz.UserError, match="no device 'tpu'"):
        iz.load(inpainter, "tpu")


def test_load_binds_a_copy_of_an_inpainter_without_a_device():
    inpainter = iz.load(lambda image, mask: image, precision=32)
    assert iz.load(inpainter, "cpu").device == torch.device("cpu")
    assert inpainter.device is None


def test_telea_is_opencv_s():
    pixels, hole = crop(0), np.zeros((80, 96), np.uint8)
    hole[20:40, 30:70] = 1
    filled = iz.load("telea")(to_tensor(pixels)[None], torch.from_numpy(hole)[None, None])
    assert np.array_equal(to_pixels(filled[0]), cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA))


def seen_by_network(sizes, image, mask):
    seen = []
    iz.Inpainter(lambda *inputs: seen.extend(inputs) or inputs[0], sizes)(image, mask)
    return seen[:2]


def test_padding_mirrors_as_numpy_does():
    image, mask = batch(1, 5, 19)
    padded, _ = seen_by_network(iz.Sizes(multiple=8, minimum=16), image, mask)
    expected = np.pad(image * (1 - mask), ((0, 0), (0, 0), (0, 11), (0, 5)), "symmetric")
    assert np.array_equal(padded, expected)


@pytest.mark.parametrize("size", [(20, 24), (131, 200)])
def test_resizing_leaves_no_dark_rim_among_the_known_pixels(size):
    image, mask = batch(1, *size)
    resized, hole = seen_by_network(iz.Sizes(fixed=64), torch.ones_like(image), mask)
    torch.testing.assert_close(resized, (1 - hole).expand(1, 3, 64, 64))


def test_seeds_choose_the_fill_and_default_to_torch_s_generator():
    inpainter = iz.load(strengthen(iz.create_model("cmgan-tiny")))
    image, mask = batch(1)
    assert not torch.equal(inpainter(image, mask, [1]), inpainter(image, mask, [2]))
    torch.manual_seed(3)
    first, second = inpainter(image, mask), inpainter(image, mask)
    torch.manual_seed(3)
    assert torch.equal(inpainter(image, mask), first)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("recipe", ["cmgan-tiny", "lama-tiny", "context-encoder-tiny"])
def test_calling_a_model_has_the_same_guarantees_and_leaves_it_as_it_was(recipe):
    model = iz.create_model(recipe)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    image, mask = batch(2, 50, 70)
    filled = model(image, mask, [1, 2])
    assert torch.equal(model(image.masked_fill(mask > 0, torch.nan), mask, [1, 2]), filled)
    torch.testing.assert_close(
        iz.load(model, precision=32)(image, mask, [1, 2]), filled, atol=1e-4, rtol=0
    )
    assert all(module.training for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image, mask: (image[0], mask[0]), r"\(B, 3, H, W\)"),
        (lambda image, mask: (image.byte(), mask), "float"),
        (lambda image, mask: (image * 255, mask), r"\[0, 1\]"),
        (lambda image, mask: (image * 2 - 1, mask), r"\[0, 1\]"),
        (lambda image, mask: (image, mask[..., 1:]), "mask must have the shape"),
        (lambda image, mask: (image, mask, [1]), "one seed for each"),
    ],
)
def test_wrong_input_is_explained(change, message):
    with pytest.raises(iz.UserError, match=message):
        iz.load("pyramid")(*change(*batch()))


def test_figure_3_shows_each_stage_of_a_level():
    model = strengthen(iz.create_model("cmgan-tiny"))
    image, mask = batch(1)
    pictures = iz.feature_pictures(model, image, mask, resolution=16)
    assert list(pictures) == ["input", "encoder", "global", "spatial", "output"]
    assert len({picture.tobytes() for picture in pictures.values()}) == 5
    expected = to_pixels(iz.load(model, precision=32)(image, mask, [0])[0])
    assert np.array_equal(pictures["output"], expected)
    cells = np.asarray(pictures["spatial"]).reshape(16, 4, 16, 4, 3)
    assert (cells == cells[:, :1, :, :1]).all()
    with pytest.raises(iz.UserError, match=r"\[8, 16, 32, 64\]"):
        iz.feature_pictures(model, image, mask, resolution=20)
    with pytest.raises(iz.UserError, match="Only CM-GAN"):
        iz.feature_pictures("telea", image, mask)


def test_a_loaded_generator_cannot_be_saved_or_exported_wrongly():
    model = iz.create_model("cmgan-tiny")
    with pytest.raises(iz.UserError, match="changed this generator for speed"):
        iz.save(iz.load(model).fill, "folded")
    with pytest.raises(iz.UserError, match="which runs in bfloat16"):
        iz.export(iz.load(model, precision="bf16"), "reduced.onnx")


def test_a_lama_with_synchronised_norms_loads():
    generator, (image, mask) = iz.create_model("lama-tiny").generator, batch()
    expected = iz.load(generator, precision=32)(image, mask)
    synchronised = torch.nn.SyncBatchNorm.convert_sync_batchnorm(generator)
    torch.testing.assert_close(iz.load(synchronised, precision=32)(image, mask), expected)


def test_cloning_continues_a_horizon_that_the_pyramid_blurs():
    image = torch.full((1, 3, 128, 128), 0.8)
    image[..., 64:, :] = 0.2
    mask = torch.zeros(1, 1, 128, 128)
    mask[..., 30:100, 44:84] = 1
    cloning = WarmStart(PyramidFill(), gain=1e-9, cloning_rate=1)
    smooth, cloned = ((iz.load(m)(image, mask) - image).abs().mean() for m in ("pyramid", cloning))
    assert cloned < smooth / 2
