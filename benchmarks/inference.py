"""Filling one photo: the zoo against spandrel's LaMa and the literal formulas, on equal weights."""

import numpy as np
import torch
from spandrel.architectures.LaMa import LaMa
from torch.utils.flop_counter import FlopCounterMode

import inpaint_zoo as iz
from benchmarks.timing import Stopwatch
from inpaint_zoo.generators import CMGANGenerator, CoModGANGenerator, LaMaGenerator
from inpaint_zoo.weights.layouts import from_lama
from tests import oracles


def big_lama(size, device):
    peer = oracles.strengthen(LaMa(in_nc=4)).eval().to(device)
    generator = LaMaGenerator(blocks=18)
    generator.load_state_dict(from_lama(peer.model.state_dict()))
    return peer, generator


def literal(network, formulas):
    def make(size, device):
        generator = oracles.strengthen(network(size)).eval().to(device)

        def peer(image, mask):
            return torch.lerp(image, formulas(generator, image, mask, iz.Noise(image, [0])), mask)

        return peer, generator

    return make


NETWORKS = {
    "big-lama": big_lama,
    "cmgan": literal(CMGANGenerator, oracles.cmgan),
    "comodgan": literal(CoModGANGenerator, oracles.comodgan),
}


def random_batch(count, size, device):
    holes = [iz.create_mask("wide")((size, size), np.random.default_rng(n)) for n in range(count)]
    image = torch.rand(count, 3, size, size, device=device)
    return image, torch.from_numpy(np.stack(holes))[:, None].to(image)


@torch.no_grad()
def measure(name, size, precision, rounds, device):
    """Return a stopwatch with the turns of `peer` and `zoo`, and the zoo's published FLOP."""
    image, mask = random_batch(1, size, device)
    peer, generator = NETWORKS[name](size, device)
    inpainter = iz.load(generator, device, precision)
    with FlopCounterMode(display=False) as counter:
        inpainter(image, mask, [0])
    inpainter(image, mask, [0])  # It keeps what it has worked out from its second call on.
    contenders = {"peer": lambda: peer(image, mask), "zoo": lambda: inpainter(image, mask, [0])}
    return Stopwatch().take_turns(contenders, rounds + 1), counter.get_total_flops()
