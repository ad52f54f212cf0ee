"""Networks that give one feature vector for a photo, for the metrics that compare whole sets."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from pytorch_fid import inception
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.transforms.functional import normalize

from inpaint_zoo.pretrained.hub import OTHER_METRICS
from inpaint_zoo.pretrained.torch_hub import checked_file
from inpaint_zoo.pretrained.transformers_models import load_model


class Inception(nn.Module):
    """The 2,048 pooled features of pytorch-fid's network, which resizes bilinearly to 299 px."""

    def __init__(self) -> None:
        super().__init__()
        # pytorch-fid takes this file from torch's hub folder, and would take any file of that name.
        checked_file("FID's Inception", inception.FID_WEIGHTS_URL, OTHER_METRICS)
        self.network = inception.InceptionV3().to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images.contiguous(memory_format=torch.channels_last))[0].flatten(1)


class DinoV2(nn.Module):
    """The 384 features of DINOv2-small's class token. The whole frame is resized to 224 px."""

    repository = "facebook/dinov2-small"

    def __init__(self) -> None:
        super().__init__()
        self.network = load_model("AutoModel", self.repository, OTHER_METRICS)

    def forward(self, images: Tensor) -> Tensor:
        resized = F.interpolate(images, (224, 224), mode="bicubic", antialias=True).clamp(0, 1)
        inputs = normalize(resized, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        return self.network(pixel_values=inputs).pooler_output


EMBEDDERS: dict[str, Callable[[], nn.Module]] = {"inception": Inception, "dinov2": DinoV2}
