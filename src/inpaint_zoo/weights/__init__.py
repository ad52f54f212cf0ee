"""Saving generators, and opening them for use."""

import lazy_loader

# Lazy, so that `catalogue` can be imported without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
