"""The float32 fast path against PyTorch's own convolution, in float64."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

import inpaint_zoo as iz
from inpaint_zoo.generators import CoModGANGenerator
from inpaint_zoo.layers import winograd
from tests import oracles
from tests.helpers import batch


def assert_near(ours, exact):
    assert ours.shape == exact.shape
    assert (ours - exact).abs().max() < 1e-4 * exact.std()


@pytest.mark.parametrize("seed", range(16))
def test_outputs_and_gradients(seed, monkeypatch):
    torch.manual_seed(seed)
    monkeypatch.setattr(winograd, "_pays", lambda *_: True)
    monkeypatch.setattr(winograd, "TILES_AT_ONCE", int(torch.randint(1, 99, ())))
    count, inputs, outputs, height, width = (
        int(torch.randint(3, most, ())) for most in (6, 9, 9, 30, 30)
    )
    layout = torch.channels_last if seed & 2 else torch.contiguous_format
    x = torch.randn(count, inputs, height, width).contiguous(memory_format=layout)
    tensors = [
        t.requires_grad_() for t in (x, torch.randn(outputs, inputs, 3, 3), torch.randn(outputs))
    ]
    exact = [tensor.detach().double().requires_grad_() for tensor in tensors]
    ours, theirs = winograd.conv2d(*tensors, 1, seed % 2), F.conv2d(*exact, 1, seed % 2)
    assert "Winograd" in ours.grad_fn.name()
    assert_near(ours, theirs)
    for y, given in ((ours, tensors), (theirs, exact)):
        loss = y.square().sum()
        if seed & 4:
            loss = torch.autograd.grad(loss, given[0], create_graph=True)[0].square().sum()
        loss.backward()
    for tensor, oracle in zip(tensors, exact, strict=True):
        assert_near(tensor.grad, oracle.grad)


def test_a_kept_transform_follows_its_weight_and_flops_are_counted_as_published():
    network = torch.nn.Sequential(torch.nn.Conv2d(96, 96, 3, padding=1)).requires_grad_(False)
    winograd.keep_transforms(network)
    x = torch.randn(1, 96, 32, 32, requires_grad=True)
    assert all("Winograd" in network(x).grad_fn.name() for _ in range(2))
    network[0].weight.mul_(-2)
    assert_near(network(x), F.conv2d(x, network[0].weight, network[0].bias, padding=1))
    with torch.inference_mode():
        assert_near(
            winograd.conv2d(torch.cat([x, x]), 1 * network[0].weight, network[0].bias, 1, 1)[:1],
            network(x),
        )
    with FlopCounterMode(display=False) as counter:
        network(x)
    assert counter.get_total_flops() == 2 * 9 * 96 * 96 * 32 * 32


def test_a_wide_comodgan_equals_the_literal_formulas():
    generator = oracles.strengthen(CoModGANGenerator(32, 4096, 96, 16, 2)).eval()
    image, mask = batch(2, 32, 32)
    literal = oracles.comodgan(generator, image, mask, iz.Noise(image, [1, 2])).clamp(0, 1)
    torch.testing.assert_close(
        iz.load(generator, precision=32).raw(image, mask, [1, 2]), literal, atol=2e-4, rtol=0
    )
