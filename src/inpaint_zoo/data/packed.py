"""A list of strings that DataLoader workers share."""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import torch

_ENCODING = ("utf-8", "surrogateescape")


class PackedStrings(Sequence[str]):
    """Millions of strings in two tensors.

    A Python list would be copied into every worker: by reference counting under `fork`, and by
    pickling under `spawn`. Tensors are shared in both cases.
    """

    def __init__(self, strings: Iterable[str]) -> None:
        packed = np.frombuffer(bytearray("\0".join(["", *strings, ""]), *_ENCODING), np.uint8)
        self._bytes = torch.from_numpy(packed)
        self._separators = torch.from_numpy(np.flatnonzero(packed == 0))

    @classmethod
    def from_buffers(cls, content: bytearray, separators: "array[int]") -> Self:
        """Share the memory of `content`, whose zero bytes are at the offsets `separators`."""
        strings = cls.__new__(cls)
        strings._bytes = torch.frombuffer(content, dtype=torch.uint8)
        strings._separators = torch.frombuffer(separators, dtype=torch.int64)
        return strings

    def __len__(self) -> int:
        return len(self._separators) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        position = range(len(self))[index]
        before, end = self._separators.numpy()[position : position + 2]
        return self._bytes.numpy()[before + 1 : end].tobytes().decode(*_ENCODING)

    def unpack(self) -> list[str]:
        return self._bytes.numpy().tobytes().decode(*_ENCODING).split("\0")[1:-1]


class PackedStringsBuilder:
    """Packs strings as they arrive, so that no second copy of them ever exists."""

    def __init__(self) -> None:
        self._content, self._separators = bytearray(1), array("q", [0])

    def append(self, string: str) -> None:
        self._content += string.encode(*_ENCODING)
        self._separators.append(len(self._content))
        self._content.append(0)

    def build(self) -> PackedStrings:
        return PackedStrings.from_buffers(self._content, self._separators)
