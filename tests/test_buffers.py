"""Working in bands, and on recycled memory, changes no result."""

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.generators import CMGANGenerator, CoModGANGenerator, LaMaGenerator
from inpaint_zoo.layers import buffers
from tests.helpers import batch
from tests.oracles import strengthen


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda: CMGANGenerator(64, 512, 16, 8, 1), (64, 64)),
        (lambda: CoModGANGenerator(64, 512, 16, 8, 1), (64, 64)),
        *((lambda: LaMaGenerator(4, 1), (height, 24)) for height in (24, 136, 264)),
    ],
)
def test_bands_give_what_the_whole_map_gives(make, size, monkeypatch):
    generator, (image, mask) = strengthen(make()).eval(), batch(2, *size)
    whole = generator(image, mask, iz.Noise(image, [1, 2]))
    made, empty_map = [], buffers.empty_map
    monkeypatch.setattr(buffers, "RECYCLED_BYTES", 16)
    monkeypatch.setattr(buffers, "empty_map", lambda *a, **k: made.append(a) or empty_map(*a, **k))
    with torch.no_grad():
        banded = generator(image, mask, iz.Noise(image, [1, 2]))
    assert made
    torch.testing.assert_close(banded, whole, atol=1e-4, rtol=0)


def test_memory_is_used_again_only_when_no_view_is_left():
    shape = (1, 7, 500, 501)
    first = buffers.empty_map(*shape).fill_(1)
    address, view = first.data_ptr(), first[0, 2].numpy()
    del first
    other = buffers.empty_map(*shape).fill_(2)
    assert other.data_ptr() != address
    assert (view == 1).all()
    del view
    assert buffers.empty_map(*shape).data_ptr() == address


def test_the_kept_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(buffers, "MOST_KEPT_BYTES", 20 << 20)
    for side in range(600, 620):
        buffers.empty_map(1, 4, side, side)
        assert sum(len(block) for some in buffers._freed.values() for block in some) <= 20 << 20
