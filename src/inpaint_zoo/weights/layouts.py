"""The authors' state dicts, renamed for the zoo's networks. The results load strictly."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

State = dict[str, Tensor]


def from_lama(released: Mapping[str, Tensor]) -> State:
    """Convert the `model.N.*` entries of LaMa's generator, with any number of blocks."""
    blocks = len({key.split(".")[1] for key in released if ".conv1.ffc." in key})
    state: State = {}
    unused = set(released)

    def take(target: str, *sources: str, dim: int = 0) -> None:
        """Copy a layer, or join several along `dim`."""
        prefix = f"model.{sources[0]}."
        for name in (key.removeprefix(prefix) for key in released if key.startswith(prefix)):
            keys = [f"model.{source}.{name}" for source in sources]
            parts = [released[key] for key in keys]
            unused.difference_update(keys)
            state[f"{target}.{name}"] = torch.cat(parts, dim) if parts[0].ndim else parts[0]

    for level in range(3):
        take(f"encoder.{level}.0", f"{level + 1}.ffc.convl2l")
        take(f"encoder.{level}.1", f"{level + 1}.bn_l")
        take(f"decoder.{level}.layers.0", f"{6 + blocks + 3 * level}")
        take(f"decoder.{level}.layers.1", f"{7 + blocks + 3 * level}")
    take("encoder.3.0", "4.ffc.convl2l", "4.ffc.convl2g")
    take("encoder.3.1", "4.bn_l", "4.bn_g")
    take("to_rgb", f"{16 + blocks}")
    for block in range(blocks):
        for layer, their_layer in (("first", "conv1"), ("second", "conv2")):
            ours, theirs = f"blocks.{block}.{layer}", f"{5 + block}.{their_layer}"
            take(f"{ours}.to_local", f"{theirs}.ffc.convl2l", f"{theirs}.ffc.convg2l", dim=1)
            take(f"{ours}.local_to_global", f"{theirs}.ffc.convl2g")
            take(f"{ours}.norm", f"{theirs}.bn_l", f"{theirs}.bn_g")
            for part, their_part in _LAMA_SPECTRAL.items():
                take(f"{ours}.spectral.{part}", f"{theirs}.ffc.convg2g.{their_part}")
    if unused:
        raise ValueError(f"has tensors that do not fit, such as {min(unused)}")
    return state


_LAMA_SPECTRAL = {"reduce": "conv1", "mix.0": "fu.conv_layer", "mix.1": "fu.bn", "expand": "conv2"}


def comodgan_size(released: Mapping[str, Tensor]) -> int:
    return max(int(match[1]) for key in released if (match := re.match(r"encoder\.b(\d+)", key)))


def from_comodgan(released: Mapping[str, Tensor]) -> State:
    """Convert MI-GAN's PyTorch port of CoModGAN, of any size."""
    top = comodgan_size(released)
    levels = top.bit_length() - 3
    layers = {
        f"encoder.b{top}.fromrgb": "from_rgb",
        "encoder.b4.conv": f"encoder.{levels}.conv",
        "encoder.b4.fc": "to_style",
        "synthesis.b4.fc": "starts.0",
        "synthesis.b4.torgb": "to_rgb.0",
    } | {f"mapping.fc{index}": f"mapping.{index}" for index in range(8)}
    modulated = {"synthesis.b4.conv": "first_conv"}
    for level in range(levels):
        layers[f"encoder.b{top >> level}.conv0"] = f"encoder.{level}.conv"
        layers[f"encoder.b{top >> level}.conv1"] = f"encoder.{level}.down.1"
        layers[f"synthesis.b{8 << level}.torgb"] = f"to_rgb.{level + 1}"
        modulated[f"synthesis.b{8 << level}.conv0"] = f"decoder.{level}.up"
        modulated[f"synthesis.b{8 << level}.conv1"] = f"decoder.{level}.modulation.conv"

    state: State = {}
    for key, tensor in released.items():
        if key.endswith(("resample_filter", "noise_const", "w_avg")):
            continue
        layer, name = re.split(r"\.(?=affine\.|\w+$)", key, maxsplit=1)
        if layer in modulated:
            transposed = name == "weight" and layer.endswith("conv0")
            target = f"{modulated[layer]}.{_MODULATED_PARTS.get(name, '')}{name}"
            state[target] = tensor.transpose(0, 1) if transposed else tensor
        else:
            is_rgb_kernel = name == "weight" and layer.endswith("torgb")
            state[f"{layers.get(layer, layer)}.{name}"] = (
                tensor.flatten(1) if is_rgb_kernel else tensor
            )
    return state


_MODULATED_PARTS = {"weight": "kernel.", "bias": "finish.", "noise_strength": "finish."}
