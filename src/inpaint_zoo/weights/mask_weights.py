"""The distribution of a model's training masks, as it is stored with the weights."""

from collections import defaultdict

from inpaint_zoo.masks import KINDS, MaskGenerator, Mixture

_MASK_TYPES_BY_CLASS: dict[object, str] = {cls: name for name, cls in KINDS.items()}


def compute_mask_weights(masks: MaskGenerator, label: str | None = None) -> dict[str, float]:
    """Return the probability of each mask type in `masks`.

    The name of a built-in type denotes its class or a subclass, and nothing else. Any other
    generator has its `label` in the enclosing mixture, so a directory named `border` is `./border`.
    """
    if isinstance(masks, Mixture):
        weights: dict[str, float] = defaultdict(float)
        for name, component in masks.kinds.items():
            for mask_type, weight in compute_mask_weights(component, name).items():
                weights[mask_type] += weight * float(masks.shares[name])
        return dict(weights)
    for cls in type(masks).__mro__:
        if cls in _MASK_TYPES_BY_CLASS:
            return {_MASK_TYPES_BY_CLASS[cls]: 1.0}
    label = label or type(masks).__name__
    return {f"./{label}" if label in KINDS else label: 1.0}
