"""The contract of a network that starts from, or reads, a pretrained backbone."""

from abc import ABC, abstractmethod

import torch


class BackboneUser(ABC):
    """Its constructor downloads nothing, so that trained weights open offline."""

    @abstractmethod
    def load_backbone(self, device: torch.device) -> None:
        """Fetch the pretrained weights, unless they are loaded. Training calls this first."""
