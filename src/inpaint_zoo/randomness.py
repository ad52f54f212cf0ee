"""Seeds that depend on what is drawn, never on the order, the batch or the worker."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor

Seeds = Sequence[int] | Tensor


def derive_seed(*keys: int | str) -> int:
    """Return a 63-bit seed that is a function of `keys` alone, on every machine."""
    text = "\0".join(map(str, keys)).encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1


class Noise:
    """The random numbers of one forward pass, with a stream of its own for each photo.

    Without seeds, they come from torch's global generator.
    """

    def __init__(self, like: Tensor, seeds: Seeds | None = None) -> None:
        self._count, self._device = like.shape[0], like.device
        self._streams = None
        if seeds is not None:
            values = seeds.tolist() if isinstance(seeds, Tensor) else seeds
            self._streams = [torch.Generator(like.device).manual_seed(int(s)) for s in values]

    def __deepcopy__(self, memo: object) -> Self:
        """Return a source that will draw what this one is about to."""
        twin = copy.copy(self)
        twin._streams = self._streams and [
            # On MPS, `clone_state` copies the seed but not the offset.
            torch.Generator(self._device).set_state(stream.get_state())
            for stream in self._streams
        ]
        return twin

    def normal(self, *shape: int) -> Tensor:
        """Return standard normal values of shape `(B, *shape)`."""
        return self._draw(torch.randn, shape)

    def uniform(self, *shape: int) -> Tensor:
        """Return values in [0, 1) of shape `(B, *shape)`."""
        return self._draw(torch.rand, shape)

    def _draw(self, sampler: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        if self._streams is None:
            return sampler((self._count, *shape), device=self._device)
        return torch.stack(
            [sampler(shape, generator=stream, device=self._device) for stream in self._streams]
        )
