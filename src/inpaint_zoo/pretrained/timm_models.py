"""Creation of timm models, with weights from a file or from their pinned Hub revision."""

from pathlib import Path
from typing import Any

import timm
from torch import nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.pretrained.http_download import download_file
from inpaint_zoo.pretrained.hub import download_hub_file
from inpaint_zoo.pretrained.torch_hub import get_checkpoint_path

# The safetensors equivalents of pickled files, which timm also prefers.
SAFETENSORS_FILENAMES = {
    "pytorch_model.bin": "model.safetensors",
    "open_clip_pytorch_model.bin": "open_clip_model.safetensors",
}


def create_timm_model(
    name: str, pretrained: bool, weights: Path | None, hint: str, **arguments: Any
) -> nn.Module:
    """Return `timm.create_model(name, **arguments)`.

    If `pretrained`, it loads the file `weights`, or else the published weights, which take no
    request once cached. A failed download raises a `UserError` that ends with `hint`. timm's own
    errors for an unknown `name` or invalid `arguments` propagate.
    """
    if weights is not None and not weights.is_file():
        raise UserError(f"The weights file {weights} for {name} does not exist. Check the path.")
    source, identifier = timm.models.parse_model_name(name)
    if source == "hf-hub":
        repository, _, revision = identifier.partition("@")
        config_file = download_hub_file(repository, ["config.json"], hint, revision)
        name = f"local-dir:{config_file.parent}"
        if pretrained and weights is None:
            weights = _download_hub_weights(identifier, None, hint)
    elif source is None and pretrained and weights is None:
        weights = _download_registered_weights(name, hint)
    overlay = None
    if weights is not None:
        # `custom_load` selects the loader of JAX's .npz files, which is the default of some ViTs.
        overlay = {"file": str(weights), "source": None, "custom_load": weights.suffix == ".npz"}
    return timm.create_model(name, pretrained, pretrained_cfg_overlay=overlay, **arguments)


def _download_registered_weights(name: str, hint: str) -> Path | None:
    """Return the weights that timm's registry lists for `name`, or None if it lists none."""
    config = timm.models.get_pretrained_cfg(name)
    if config and config.hf_hub_id:
        return _download_hub_weights(config.hf_hub_id, config.hf_hub_filename, hint)
    if config and isinstance(config.url, str) and config.url:
        file = get_checkpoint_path(config.url)
        if not file.exists():
            download_file(name, config.url, file, hint, is_valid=None)
        return file
    return None


def _download_hub_weights(identifier: str, filename: str | None, hint: str) -> Path:
    """`identifier` is `repository` or `repository@revision`."""
    repository, _, revision = identifier.partition("@")
    filenames = [filename or "pytorch_model.bin"]
    if filenames[0] in SAFETENSORS_FILENAMES:
        filenames.insert(0, SAFETENSORS_FILENAMES[filenames[0]])
    return download_hub_file(repository, filenames, hint, revision)
