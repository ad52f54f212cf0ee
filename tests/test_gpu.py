"""What only a GPU can show. `make gpu` runs these and the speed table."""

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.layers.fourier import EqualizedFourierConv, NormalizedFourierConv
from tests.helpers import batch, coffee, ellipse
from tests.oracles import strengthen

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
RECIPES = ["cmgan-tiny", "comodgan-tiny", "lama-tiny", "context-encoder-tiny", "lama-small"]
RECIPES += ["lite-tiny", "cloning-tiny"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [(9, 13), (24, 50)])
@pytest.mark.parametrize(
    "make", [lambda: NormalizedFourierConv(16), lambda: EqualizedFourierConv(16, 16)]
)
def test_fourier_layers_in_reduced_precision_at_any_size(make, size, dtype):
    layer, x = strengthen(make()).eval(), torch.randn(2, 16, *size)
    expected, x = layer(x), x.cuda().requires_grad_()
    with torch.autocast("cuda", dtype):
        found = layer.cuda()(x)
    found.sum().backward()
    assert (found.cpu() - expected).abs().mean() < 0.02 * expected.abs().mean()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("recipe", ["lama-tiny", "context-encoder-tiny", "lite-tiny", "cloning"])
def test_a_gpu_fills_as_a_cpu_does(recipe):
    model = iz.create_model(recipe)
    strengthen(model.generator)
    image, mask = batch(2, 75, 130)
    on_cpu, on_gpu = (iz.load(model, device, 32)(image, mask) for device in ("cpu", "cuda"))
    torch.testing.assert_close(on_gpu, on_cpu, atol=5e-3, rtol=0)


@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize("recipe", RECIPES)
def test_training_resuming_and_fine_tuning(recipe, devices, photos):
    if devices > torch.cuda.device_count():
        pytest.skip("there is one GPU")
    terms = {"data": photos, "devices": devices, "batch_size": 8, "accumulate": 2}
    iz.train(recipe, steps=3, checkpoint_activations=True, out="run", **terms)
    run = iz.train(out="run", resume=True, steps=5, devices=devices)
    assert (run.progress.images, run.progress.skipped) == (40, 0)
    assert iz.train(init_from=run, steps=3, out="tuned", **terms).before
    assert iz.inpaint(coffee(), ellipse(), "tuned").shape == (203, 301, 3)


def test_singan():
    schedule = iz.SinGANSchedule(40, 20, iterations=2, updates=1, width=4)
    harmonizer = iz.SinGANHarmonizer(schedule, device="cuda", progress=False)
    assert iz.outpaint(coffee(), 9, "pyramid", harmonize=harmonizer).shape == (221, 319, 3)
