"""What the processes of a run agree on. With one process, all of this does nothing.

Gradients are averaged here and not by DDP's hooks, which expect one backward pass that reaches
every weight. A GAN's step has several, each of which reaches one network.
"""

from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor, nn


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


@torch.no_grad()
def average_(tensors: Iterable[Tensor]) -> None:
    """Replace each float tensor by its mean over the processes, in one exchange."""
    if world_size() > 1 and (tensors := list(tensors)):
        flat = torch.cat([tensor.flatten().float() for tensor in tensors])
        dist.all_reduce(flat)
        parts = flat.div_(world_size()).split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view(tensor.shape))


def largest(values: list[float], device: torch.device) -> list[float]:
    if world_size() == 1:
        return values
    agreed = torch.tensor(values, dtype=torch.float64, device=device)
    dist.all_reduce(agreed, dist.ReduceOp.MAX)
    return agreed.tolist()


def running_statistics(*networks: nn.Module | None) -> list[Tensor]:
    """Return the buffers that are saved with the weights, such as a batch norm's means."""
    return [
        buffer
        for network in networks
        for module in (network.modules() if network is not None else ())
        for name, buffer in module.named_buffers(recurse=False)
        if name not in module._non_persistent_buffers_set
    ]
