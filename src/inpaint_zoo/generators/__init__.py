"""Networks that fill a hole."""

from inpaint_zoo.generators.base import Generator
from inpaint_zoo.generators.cloning import CloningGenerator
from inpaint_zoo.generators.cmgan import CMGANGenerator
from inpaint_zoo.generators.comodgan import CoModGANGenerator
from inpaint_zoo.generators.context_encoder import ContextEncoderGenerator
from inpaint_zoo.generators.lama import LaMaGenerator
from inpaint_zoo.generators.released_outpainter import ReleasedOutpainter
from inpaint_zoo.generators.unet import UNetGenerator
from inpaint_zoo.generators.untrained import PyramidFill, TeleaFill
from inpaint_zoo.generators.warm_start import WarmStart

__all__ = [
    "CMGANGenerator",
    "CloningGenerator",
    "CoModGANGenerator",
    "ContextEncoderGenerator",
    "Generator",
    "LaMaGenerator",
    "PyramidFill",
    "ReleasedOutpainter",
    "TeleaFill",
    "UNetGenerator",
    "WarmStart",
]
