"""Table 2 of the outpainting paper."""

from pydantic import PositiveInt
from torch import Tensor, nn

from inpaint_zoo.discriminators.base import Discriminator, judge
from inpaint_zoo.judgement import Judgement
from inpaint_zoo.layers.initialization import initialize_like_dcgan
from inpaint_zoo.layers.winograd import Conv3x3
from inpaint_zoo.sizes import Sizes


class ContextEncoderDiscriminator(Discriminator):
    """Five 3x3 convolutions that score each 8x8 cell. It does not see the mask."""

    sizes = Sizes(minimum=16)

    def __init__(self, width: PositiveInt = 64) -> None:
        super().__init__()

        def stage(inputs: int, outputs: int, stride: int, norm: type[nn.Module]) -> nn.Sequential:
            conv = Conv3x3(inputs, outputs, 3, stride, 1)
            return nn.Sequential(conv, norm(outputs), nn.LeakyReLU(0.2))

        self.stages = nn.Sequential(
            stage(3, width, 2, nn.Identity),
            stage(width, 2 * width, 2, nn.InstanceNorm2d),
            stage(2 * width, 4 * width, 2, nn.InstanceNorm2d),
            stage(4 * width, 8 * width, 1, nn.InstanceNorm2d),
        )
        self.head = nn.Conv2d(8 * width, 1, 3, 1, 1)
        self.apply(initialize_like_dcgan)

    def forward(self, image: Tensor, mask: Tensor) -> Judgement:
        return judge(2 * image - 1, self.stages, self.head)
