"""The lpips package's networks, with trunks that the zoo fetches."""

import warnings
from collections.abc import Iterable
from importlib.resources import files
from typing import Literal

import lpips
import torch
from safetensors import safe_open
from torch import Tensor

from inpaint_zoo.layers.winograd import keep_transforms
from inpaint_zoo.pretrained.hub import OTHER_METRICS, download_hub_file
from inpaint_zoo.pretrained.torch_hub import checked_file

# torchvision's ImageNet weights, which LPIPS was calibrated on. timm republishes those of VGG-16.
VGG_REPOSITORY = "timm/vgg16.tv_in1k"
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"

TrunkName = Literal["vgg", "alex"]


def lpips_network(trunk: TrunkName) -> lpips.LPIPS:
    """Return LPIPS v0.1, frozen and in eval mode."""
    # The meta device saves initialising the trunk's classifier, which is large and unused.
    with torch.device("meta"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # lpips calls torchvision in an old way
        network = lpips.LPIPS(net=trunk, pretrained=False, pnet_rand=True, verbose=False)
    network.scaling_layer = lpips.ScalingLayer()
    heads = torch.load(str(files(lpips) / f"weights/v0.1/{trunk}.pth"), "cpu", weights_only=True)
    network.load_state_dict(heads, strict=False, assign=True)
    keys = {key: "features." + key.split(".", 1)[1] for key in network.net.state_dict()}
    stored = _vgg(keys.values()) if trunk == "vgg" else _alexnet()
    network.net.load_state_dict({key: stored[keys[key]] for key in keys}, assign=True)
    keep_transforms(network.eval().requires_grad_(False).to(memory_format=torch.channels_last))
    return network


def _vgg(keys: Iterable[str]) -> dict[str, Tensor]:
    file = download_hub_file(VGG_REPOSITORY, ["model.safetensors"], OTHER_METRICS)
    with safe_open(file, "pt") as stored:
        return {key: stored.get_tensor(key) for key in keys}


def _alexnet() -> dict[str, Tensor]:
    file = checked_file("LPIPS's AlexNet", ALEXNET_URL, OTHER_METRICS)
    return torch.load(file, "cpu", weights_only=True)
