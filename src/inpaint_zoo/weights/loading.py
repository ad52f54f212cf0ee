"""From whatever names some weights to an `Inpainter` on the fast path."""

import copy
import os
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from inpaint_zoo.errors import UserError, suggestion
from inpaint_zoo.files import PathLike
from inpaint_zoo.generators import Generator, PyramidFill, TeleaFill
from inpaint_zoo.hardware import Device, Precision, choose_device, choose_dtype
from inpaint_zoo.inpainter import Inpainter
from inpaint_zoo.weights.catalogue import BUILTIN_WEIGHTS, RELEASES, resolve_weights_path
from inpaint_zoo.weights.checkpoint import generator_of_checkpoint, is_own_checkpoint
from inpaint_zoo.weights.fast_path import on_fast_path
from inpaint_zoo.weights.released.importing import import_file, import_release
from inpaint_zoo.weights.released.precision import tolerates_bfloat16
from inpaint_zoo.weights.saved import DESCRIPTION, TENSORS, Saved, read_saved

FLOORS: dict[str, Callable[[], Generator]] = {"telea": TeleaFill, "pyramid": PyramidFill}
_NAMES = (*BUILTIN_WEIGHTS, *RELEASES, *FLOORS)
_SUFFIXES = (".ckpt", ".safetensors", ".json", ".zip", ".pt", ".pth")

Weights = PathLike | Saved | nn.Module | Inpainter | Callable[[Tensor, Tensor], Tensor]


def load(weights: Weights, device: Device = "auto", precision: Precision = "auto") -> Inpainter:
    """Return an inpainter. A model is copied, so its further training does not reach the result.

    Args:
        weights: a run folder, a checkpoint, a built-in name, a released file or name, `telea`,
            `pyramid`, a model, a generator, or a function of a blanked image and its mask.
        precision: `32`, `bf16`, or `auto` for bfloat16 where the hardware has it and, if the
            weights are imported, where a probe finds it safe.

    An `Inpainter` cannot be converted, so an explicit `device` or `precision` must match its own.
    A function receives float32 tensors, so `precision="bf16"` is refused for it.
    """
    if isinstance(weights, Inpainter):
        return _match_inpainter(weights, device, precision)
    chosen = choose_device(device)
    if (saved := as_saved(weights)) is None:
        assert callable(weights)
        if precision != "auto" and choose_dtype(precision, chosen) != torch.float32:
            raise UserError(
                f"precision={precision} cannot be applied to a function, which receives float32 "
                "tensors. Use precision=auto, and call torch.autocast in the function."
            )
        where = None if device == "auto" else chosen
        return Inpainter(lambda image, mask, noise: weights(image, mask), device=where)
    return on_fast_path(
        saved.generator,
        chosen,
        safe_dtype(saved, precision, chosen),
        native_size=saved.size,
        training_mask_weights=saved.training_mask_weights,
    )


def _match_inpainter(inpainter: Inpainter, device: Device, precision: Precision) -> Inpainter:
    """Return `inpainter`, or a copy that is bound to `device` if it has no device of its own."""
    hint = "Pass the weights that it was loaded from, or use"
    if precision != "auto" and choose_dtype(precision, torch.device("cpu")) != inpainter.dtype:
        raise UserError(
            f"precision={precision} does not match this Inpainter, which runs in "
            f"{str(inpainter.dtype).removeprefix('torch.')}. {hint} precision=auto."
        )
    if device == "auto":
        return inpainter
    expected_device = choose_device(device)
    if inpainter.device is None:
        inpainter = copy.copy(inpainter)
        inpainter.device = expected_device
    elif _resolve_device_index(inpainter.device) != _resolve_device_index(expected_device):
        raise UserError(
            f"device={device} does not match this Inpainter, which runs on {inpainter.device}. "
            f"{hint} device=auto."
        )
    return inpainter


def _resolve_device_index(device: torch.device) -> torch.device:
    """Return the device that tensors are allocated on, so that `cuda` equals `cuda:0`."""
    return torch.empty(0, device=device).device


def as_saved(weights: Weights) -> Saved | None:
    """Return a generator of one's own, or None for a function."""
    if isinstance(weights, str | os.PathLike):
        return read_generator(weights)
    if isinstance(weights, Saved):
        return weights
    saved = Saved.from_model(weights)
    return copy.deepcopy(saved) if isinstance(saved.generator, Generator) else None


def safe_dtype(saved: Saved, precision: Precision, device: torch.device) -> torch.dtype:
    dtype = choose_dtype(precision, device)
    is_in_doubt = precision == "auto" and dtype != torch.float32 and saved.imported
    return torch.float32 if is_in_doubt and not tolerates_bfloat16(saved, device) else dtype


def is_weights(name: PathLike) -> bool:
    """Tell whether a name looks like WEIGHTS and not like a recipe."""
    return name in _NAMES or Path(name).is_dir() or Path(name).suffix in _SUFFIXES


def read_generator(name: PathLike) -> Saved:
    """Return a generator as it was trained, in float32."""
    if name in FLOORS:
        return Saved(FLOORS[str(name)]())
    if name in RELEASES:
        return import_release(str(name))
    path = resolve_weights_path(name)
    if path.is_file() and path.name not in (TENSORS, DESCRIPTION):
        return generator_of_checkpoint(path) if is_own_checkpoint(path) else import_file(path)
    folder = path.parent if path.name in (TENSORS, DESCRIPTION) else path
    if (unzipped := folder / "models" / "best.ckpt").is_file():
        return import_file(unzipped)
    if not (folder / DESCRIPTION).exists() and not (folder / TENSORS).exists():
        raise UserError(
            f"There are no weights at '{name}'.{suggestion(name, _NAMES)} Name a run folder, a "
            f"released file, or one of {', '.join(_NAMES)}. "
            "A recipe has no weights until `inpaint-zoo train` has made a run from it."
        )
    return read_saved(folder)
