"""MIT CSAIL's dilated ResNet-50 encoder for ADE20K, the trunk of LaMa's perceptual loss."""

import pickle
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import cache_folder
from inpaint_zoo.pretrained.http_download import download_file

FILE = "encoder_epoch_20.pth"
URL = f"http://sceneparsing.csail.mit.edu/model/pytorch/ade20k-resnet50dilated-ppm_deepsup/{FILE}"
# No hash is published. The file holds 23,631,808 float32 parameters and under 2% of anything else.
SIZES = range(23_631_808 * 4, 96_500_000)

_STEM = {
    "conv1": "conv1.0",
    "bn1": "conv1.1",
    "conv2": "conv1.3",
    "bn2": "conv1.4",
    "conv3": "conv1.6",
    "bn3": "bn1",
}


def ade20k_encoder(stages: list[int], pretrained: bool, weights: Path | None) -> nn.Module:
    """Return the feature network, from the file `weights` or else from the cached download."""
    if not stages or not set(stages) <= set(range(5)):
        raise UserError(f"The ADE20K trunk has the stages 0 to 4, not {stages}.")
    network = timm.create_model(
        "resnet50",
        stem_width=64,
        stem_type="deep",
        output_stride=8,
        features_only=True,
        out_indices=stages,
    )
    if pretrained:
        _load(network, weights or _downloaded())
    return network


def _load(network: nn.Module, file: Path) -> None:
    try:
        stored: dict[str, Tensor] = {}
        for key, tensor in torch.load(file, "cpu", weights_only=True).items():
            layer, _, rest = key.partition(".")
            stored[f"{_STEM.get(layer, layer)}.{rest}"] = tensor
        # The release has extra statistics from its synchronised batch norm, and no batch counts.
        state = network.state_dict()
        state |= {key: stored[key] for key in state if not key.endswith("num_batches_tracked")}
        network.load_state_dict(state)
    except (pickle.UnpicklingError, EOFError, RuntimeError, KeyError, AttributeError) as error:
        raise UserError(f"{file} is not the ADE20K encoder. Replace it with {URL}.") from error


def _downloaded() -> Path:
    file = cache_folder() / "ade20k" / FILE
    if not file.exists():
        hint = "Or pass --set losses.perceptual.weights=FILE."
        download_file("the perceptual loss's ADE20K encoder", URL, file, hint, _has_expected_size)
    return file


def _has_expected_size(file: Path) -> bool:
    return file.stat().st_size in SIZES
