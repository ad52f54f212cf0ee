"""`export`: one ONNX file that blanks, fills and composites."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike, require_free, write_atomically
from inpaint_zoo.generators import TeleaFill
from inpaint_zoo.inpainter import Inpainter, blank, composite
from inpaint_zoo.parts import checked
from inpaint_zoo.randomness import Noise
from inpaint_zoo.sizes import Side
from inpaint_zoo.weights.loading import Weights, load
from inpaint_zoo.weights.onnx_fourier import replace_inverse_real_dfts
from inpaint_zoo.weights.onnx_pyramid import TRANSLATIONS

OPSET = 20
USUAL_SIZE = 256
# The tracer takes equal sides to be one size, and a map of one cell to be always so.
FREE_EXAMPLE = (768, 512)


@dataclass(frozen=True)
class Exported:
    """`size` is the side that the file takes, or None if its height and width are free."""

    file: Path
    size: int | None

    def __fspath__(self) -> str:
        return str(self.file)

    def __str__(self) -> str:
        sides = f"{self.size}, {self.size}" if self.size else "H, W"
        return (
            f"Wrote {self.file}. It takes image (1, 3, {sides}) in [0, 1] and mask "
            f"(1, 1, {sides}), where 1 is the hole, and returns filled. All are float32."
        )


def export(
    weights: Weights,
    out: PathLike,
    *,
    size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Exported:
    """Write a network as ONNX, in float32.

    Height and width are free unless `size` is given, the network is built for one size, or it
    draws noise. Its noise is stored in the file, and is that of `seeds=[seed]`.
    """
    file, size = Path(out), checked(size, Side | None, "size")
    seed = checked(seed, Annotated[int, Field(ge=-(2**63))], "seed")
    if file.suffix.lower() != ".onnx":
        raise UserError(f"Cannot write {file}. End its name in .onnx.")
    require_free([file], overwrite)
    inpainter = load(weights, "cpu", 32)
    if not isinstance(inpainter.fill, nn.Module) or isinstance(inpainter.fill, TeleaFill):
        raise UserError("Only a network can be exported. Name a run folder or released weights.")
    if (fixed := inpainter.sizes.fixed) and size not in (None, fixed):
        raise UserError(f"This network works at {fixed} px only. Leave out --size.")

    side = size or inpainter.native_size or USUAL_SIZE
    graph = _Graph(inpainter, side, seed).eval()
    size = side if size or fixed or graph.noise.draws else None
    shape = (side, side) if size else FREE_EXAMPLE
    example = (torch.empty(1, 3, *shape), torch.empty(1, 1, *shape))
    file.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(file) as partial:
        _trace(graph, example, free=size is None).save(partial, external_data=False)
    return Exported(file, size)


def _trace(graph: nn.Module, example: tuple[Tensor, Tensor], free: bool) -> torch.onnx.ONNXProgram:
    sides = {2: "height", 3: "width"}
    chatty = logging.getLogger("torch.onnx")
    level = chatty.level
    chatty.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                example,
                input_names=["image", "mask"],
                output_names=["filled"],
                dynamic_shapes=(sides, sides) if free else None,
                custom_translation_table=TRANSLATIONS,
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        remedy = "Give --size, to fix its height and width." if free else "Change that operation."
        raise UserError(f"PyTorch cannot export this network ({cause}). {remedy}") from error
    finally:
        chatty.setLevel(level)
    assert program is not None
    replace_inverse_real_dfts(program.model)
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
        # ONNX Runtime reuses buffers by these shapes, which are wrong after a Fourier transform.
        for value in node.outputs:
            if not value.is_graph_output():
                value.shape = None
    program.model.graph.outputs[0].shape = program.model.graph.inputs[0].shape
    return program


class _StoredNoise(Noise):
    """Draws during the first pass, and repeats those draws in every later one."""

    def __init__(self, like: Tensor, seed: int) -> None:
        super().__init__(like, [seed])
        self.draws: list[Tensor] = []
        self.position = 0

    def _draw(self, sampler: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        if self.position == len(self.draws):
            self.draws.append(super()._draw(sampler, shape))
        self.position += 1
        return self.draws[self.position - 1]


class _Graph(nn.Module):
    def __init__(self, inpainter: Inpainter, side: int, seed: int) -> None:
        super().__init__()
        self.inpainter, self.network = inpainter, inpainter.fill
        image = torch.zeros(1, 3, side, side)
        self.noise = _StoredNoise(image, seed)
        self(image, image[:, :1])

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        self.noise.position = 0
        hole = mask > 0.5
        return composite(self.inpainter.frame(blank(image, hole), hole, self.noise), image, hole)
