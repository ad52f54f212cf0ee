"""Wide 3x3 convolutions in float32 on a CPU, with a quarter of the multiplications.

This is F(4x4, 3x3) of Lavin and Gray (2016): y = A [(G w) * (B x)] on 6x6 tiles, where the sum over
channels makes 36 matrix products. A direct convolution already runs at the CPU's arithmetic peak,
so doing less arithmetic is the only gain left. In bfloat16 the transforms would lose too much, and
a GPU's library makes this choice itself.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight
from torch.utils.weak import WeakIdKeyDictionary

from inpaint_zoo.layers.buffers import empty_map, is_watched, scratch

# Below these, the transforms cost what the products save.
LEAST_WIDTH, LEAST_TILES, LEAST_TILES_IF_KEPT = 30, 64, 32
# So many tiles are worked on at once, which keeps them in the cache.
TILES_AT_ONCE = 256


def _powers(count: int) -> np.ndarray:
    """Evaluate a polynomial at five points that round well, and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 0.5, -2], count, increasing=True), np.eye(count)[-1]])


_A, _G, _B = (
    torch.from_numpy(np.kron(matrix, matrix).astype(np.float32, order="C"))
    for matrix in (_powers(4).T, _powers(3), np.linalg.inv(_powers(6)).T)
)
# For each weight that will not change, its transform and that of its adjoint, once they are needed.
_kept = WeakIdKeyDictionary()


def conv2d(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    if stride == 1 and padding <= 1 and _pays(x, weight):
        return _Winograd.apply(x, weight, bias, padding)
    return F.conv2d(x, weight, bias, stride, padding)


class Conv3x3(nn.Conv2d):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return conv2d(input, weight, bias, self.stride[0], int(self.padding[0]))


def keep_transforms(network: nn.Module) -> None:
    """Speed up a network whose weights are final. A transform takes four times their memory."""
    plain = ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
    for module in network.modules():
        if type(module) is nn.Conv2d and plain == (
            *(module.kernel_size, module.stride, module.padding),
            *(module.dilation, module.groups, module.padding_mode),
        ):
            module.__class__ = Conv3x3
    for weight in network.parameters():
        _kept[weight] = {}


def _pays(x: Tensor, weight: Tensor) -> bool:
    if weight.shape[2:] != (3, 3) or not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return False
    # A gradient penalty, too, wants to see the convolution itself.
    if is_watched() or torch.overrides.has_torch_function((x,)):
        return False
    outputs, inputs = weight.shape[:2]
    least_tiles = LEAST_TILES_IF_KEPT if weight in _kept else LEAST_TILES
    is_wide = inputs * outputs >= LEAST_WIDTH * (inputs + outputs)
    return is_wide and x.dtype == torch.float32 and x.numel() >= 16 * least_tiles * inputs


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, padding: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        return _convolved(x, _transformed(weight, adjoint=False), bias, padding)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (x, weight), padding = gradients, ctx.saved_tensors, ctx.padding
        # One backward pass may serve one player's weights alone.
        needs_x, needs_weight, needs_bias = (_is_wanted(ctx, index) for index in range(3))
        of_x = of_weight = None
        with torch.autocast("cpu", enabled=False):
            if torch.is_grad_enabled():  # These can be differentiated again.
                of_x = conv2d_input(x.shape, weight, gradient, padding=padding)
                of_weight = conv2d_weight(x, weight.shape, gradient, padding=padding)
            else:
                if needs_x:
                    of_x = _convolved(
                        gradient, _transformed(weight, adjoint=True), None, 2 - padding
                    )
                if needs_weight:
                    of_weight = _weight_gradient(x, gradient, padding)
        return of_x, of_weight, gradient.sum((0, 2, 3)) if needs_bias else None, None


def _is_wanted(ctx: Any, index: int) -> bool:
    if not ctx.needs_input_grad[index]:
        return False
    try:
        return torch._C._will_engine_execute_node(ctx.next_functions[index][0])
    except RuntimeError:  # It cannot tell for a leaf under `autograd.grad`.
        return True


def _transformed(weight: Tensor, adjoint: bool) -> Tensor:
    """Return `(36, inputs, outputs)`."""
    kept = _kept.get(weight, {})
    state = (0 if weight.is_inference() else weight._version, weight.data_ptr())
    if kept.get("state") != state:
        kept.clear()
        kept["state"] = state
    if (kernels := kept.get(adjoint)) is None:
        # The adjoint's kernel is flipped, which reverses the columns of G.
        taps = weight.permute(2, 3, 0, 1).flatten(0, 1).flatten(1)
        kernels = ((_G.flip(1) if adjoint else _G) @ taps).view(36, *weight.shape[:2])
        # It is kept from its second use on, so that filling one photo takes no more memory.
        kept[adjoint] = kernels if adjoint in kept else None
    return kernels if adjoint else kernels.mT


def _convolved(x: Tensor, kernels: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    height, width = (side + 2 * padding - 2 for side in x.shape[2:])
    y = empty_map(len(x), kernels.shape[2], height + -height % 4, width + -width % 4)
    for photos, rows in _parts(y):
        inputs = _applied(_B, _tiles(x[photos], rows, padding, 6), "inputs")
        products = _product(inputs, kernels, "gathered").transpose(0, 1)
        target = _tiles(y[photos], rows, 0, 4)
        found = _product(_A.expand(len(products), -1, -1), products, "outputs").view(target.shape)
        if bias is None:
            target.copy_(found)
        else:
            torch.add(found, bias, out=target)
    if y.shape[2:] == (height, width):
        return y
    return y[..., :height, :width].clone(memory_format=torch.channels_last)


def _weight_gradient(x: Tensor, gradient: Tensor, padding: int) -> Tensor:
    total = x.new_empty(36, gradient.shape[1], x.shape[1])
    for index, (photos, rows) in enumerate(_parts(gradient)):
        outputs = _applied(_A.T, _tiles(gradient[photos], rows, 0, 4), "outputs")
        inputs = _applied(_B, _tiles(x[photos], rows, padding, 6), "inputs")
        total.baddbmm_(outputs.mT, inputs, beta=min(index, 1))
    return (_G.T @ total.flatten(1)).view(3, 3, *total.shape[1:]).permute(2, 3, 0, 1)


def _parts(y: Tensor) -> Iterator[tuple[slice, range]]:
    """Yield some rows of tiles of one output map, or all tiles of several."""
    rows, columns = (-(-side // 4) for side in y.shape[2:])
    row_step = max(1, TILES_AT_ONCE // columns)
    photo_step = max(1, row_step // rows)
    for photo in range(0, len(y), photo_step):
        for row in range(0, rows, row_step):
            yield slice(photo, photo + photo_step), range(row, min(row + row_step, rows))


def _tiles(x: Tensor, rows: range, padding: int, side: int) -> Tensor:
    """Return `(B, rows, columns, side, side, C)`: a tile every four pixels, with zeros beyond."""
    top, bottom = 4 * rows[0] - padding, 4 * rows[-1] + side - padding
    right = padding + (side - x.shape[3] - 2 * padding) % 4
    beyond = (padding, right, max(0, -top), max(0, bottom - x.shape[2]))
    band = x[:, :, max(0, top) : bottom].permute(0, 2, 3, 1)
    if any(beyond):
        band = F.pad(band, (0, 0, *beyond))
    return band.unfold(1, side, 4).unfold(2, side, 4).permute(0, 1, 2, 4, 5, 3)


def _applied(transform: Tensor, tiles: Tensor, slot: str) -> Tensor:
    """Return `(36, tiles, C)`. A small product for each tile is faster than one long one."""
    gathered = scratch("gathered", *tiles.shape).copy_(tiles).flatten(3, 4).flatten(0, 2)
    return _product(transform.expand(len(gathered), -1, -1), gathered, slot).transpose(0, 1)


def _product(left: Tensor, right: Tensor, slot: str) -> Tensor:
    return torch.bmm(left, right, out=scratch(slot, *left.shape[:2], right.shape[2]))
