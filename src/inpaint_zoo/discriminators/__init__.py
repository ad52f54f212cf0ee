"""Networks that tell a photo from a fill."""

from inpaint_zoo.discriminators.augmentation import AdaptiveAugmentation
from inpaint_zoo.discriminators.base import Discriminator
from inpaint_zoo.discriminators.context_encoder import ContextEncoderDiscriminator
from inpaint_zoo.discriminators.global_local import GlobalLocalDiscriminator
from inpaint_zoo.discriminators.patch import PatchDiscriminator
from inpaint_zoo.discriminators.projected import ProjectedDiscriminator
from inpaint_zoo.discriminators.stylegan2 import StyleGAN2Discriminator
from inpaint_zoo.judgement import Judgement

__all__ = [
    "AdaptiveAugmentation",
    "ContextEncoderDiscriminator",
    "Discriminator",
    "GlobalLocalDiscriminator",
    "Judgement",
    "PatchDiscriminator",
    "ProjectedDiscriminator",
    "StyleGAN2Discriminator",
]
