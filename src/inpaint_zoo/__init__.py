"""A PyTorch Lightning model zoo for image inpainting and outpainting.

An image is float `(B, 3, H, W)` RGB in [0, 1]. A mask is `(B, 1, H, W)`, and 1 is the hole.
"""

import lazy_loader

__version__ = "0.4.0"

# __init__.pyi lists the public names. Each is imported on first use, as torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
