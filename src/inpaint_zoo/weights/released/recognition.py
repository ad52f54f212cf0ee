"""Telling from its tensors which network a file holds."""

from collections.abc import Callable
from pathlib import Path

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.generators import CoModGANGenerator, LaMaGenerator, ReleasedOutpainter
from inpaint_zoo.parts import Spec, spec
from inpaint_zoo.weights import layouts
from inpaint_zoo.weights.layouts import State
from inpaint_zoo.weights.saved import Saved, rebuild

# The generator, its state in the zoo's names, its training size and its training masks.
Found = tuple[Spec, State, int, str]


def recognize(tensors: State, source: Path) -> Saved:
    """Every tensor of the generator must be there, and none may be left over."""
    for landmark, (family, convert) in _FAMILIES.items():
        prefixes = [key.removesuffix(landmark) for key in tensors if key.endswith(landmark)]
        # A LaMa checkpoint that has an average of its generator uses that one.
        if prefix := min(prefixes, key=lambda found: "average" not in found, default=None):
            tensors = {
                k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)
            }
        if not prefixes:
            continue
        try:
            generator, state, size, masks = convert(tensors)
        except (LookupError, ValueError, RuntimeError) as error:
            fault = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{source} is like {family}'s weights, but {fault}.") from error
        if broken := [key for key, tensor in tensors.items() if not tensor.isfinite().all()]:
            raise UserError(f"{source} is damaged: it has NaN or infinity in {listing(broken, 3)}.")
        return Saved(
            rebuild(generator, state, source),
            size,
            imported={"masks": masks},
            training_mask_weights={masks: 1.0},
        )
    families = ", ".join(family for family, _ in _FAMILIES.values())
    raise UserError(f"{source} holds none of the networks that can be imported: {families}.")


def _lama(tensors: State) -> Found:
    state = layouts.from_lama(tensors)
    generator = spec(
        LaMaGenerator,
        width=len(state["encoder.0.0.weight"]),
        max_channels=len(state["encoder.3.0.weight"]),
        blocks=len({key.split(".")[1] for key in state if key.startswith("blocks.")}),
    )
    return generator, state, 256, "wide"


def _comodgan(tensors: State) -> Found:
    size = layouts.comodgan_size(tensors)
    return spec(CoModGANGenerator, size=size), layouts.from_comodgan(tensors), size, "free-form"


def _outpainter(tensors: State) -> Found:
    widths = {"width": len(tensors["model.0.bias"]), "bottleneck": len(tensors["model.14.bias"])}
    return spec(ReleasedOutpainter, **widths), tensors, 192, "border"


_FAMILIES: dict[str, tuple[str, Callable[[State], Found]]] = {
    "model.1.ffc.convl2l.weight": ("LaMa", _lama),
    "synthesis.b4.fc.weight": ("CoModGAN", _comodgan),
    "model.28.running_var": ("the outpainting paper", _outpainter),
}
