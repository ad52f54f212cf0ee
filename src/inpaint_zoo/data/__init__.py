"""Photos, their annotations, and the DataModule that puts holes in them."""

import lazy_loader

# Lazy, so that `freeze`, `pack` and `annotate` start without Lightning.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
