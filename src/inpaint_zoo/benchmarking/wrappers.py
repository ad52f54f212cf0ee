"""The trainable parameters that a wrapper, such as `WarmStart`, adds to a generator."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from inpaint_zoo.generators import Generator
from inpaint_zoo.parts import get_init_arguments


class TrainableWrapper(NamedTuple):
    """A wrapper with trainable parameters. Nested wrappers count as one.

    Attributes:
        name: the class names of the wrappers that add parameters, outermost first.
        generator_has_parameters: False if the innermost generator is a fixed function.
    """

    name: str
    parameter_count: int
    generator_has_parameters: bool


def find_trainable_wrapper(generator: Generator) -> TrainableWrapper | None:
    """Return None unless `generator` wraps another one and adds trainable parameters to it.

    A wrapper is a generator whose constructor received a generator.
    """
    # An EMA copy or a loaded model has requires_grad=False throughout, although it was trained.
    is_frozen = not any(parameter.requires_grad for parameter in generator.parameters())

    def count_trainable(module: Generator) -> int:
        return sum(p.numel() for p in module.parameters() if is_frozen or p.requires_grad)

    names, inner = [], generator
    while (wrapped := _get_wrapped_generator(inner)) is not None:
        if count_trainable(inner) > count_trainable(wrapped):
            names.append(type(inner).__name__)
        inner = wrapped
    if not names:
        return None
    added_count = count_trainable(generator) - count_trainable(inner)
    return TrainableWrapper(" + ".join(names), added_count, bool(list(inner.parameters())))


def format_wrapper_notes(wrappers: Mapping[str, TrainableWrapper]) -> list[str]:
    """Return a note for each distinct value of `wrappers`, whose keys are model names."""
    models_by_wrapper: dict[TrainableWrapper, list[str]] = defaultdict(list)
    for model, wrapper in wrappers.items():
        models_by_wrapper[wrapper].append(model)
    return [
        f"In {', '.join(models)}, the wrapper {wrapper.name} adds {wrapper.parameter_count:,} "
        f"trainable parameter{'s' * (wrapper.parameter_count > 1)} to "
        + (
            "the generator. The scores are those of both together, not of the generator alone."
            if wrapper.generator_has_parameters
            else "a generator that has none. Only the wrapper is trained."
        )
        for wrapper, models in models_by_wrapper.items()
    ]


def _get_wrapped_generator(generator: Generator) -> Generator | None:
    """Prefer the argument `generator`, which is the one that `generator_wrapper` passes."""
    positional, keywords = get_init_arguments(generator)
    arguments = (keywords.get("generator"), *positional, *keywords.values())
    return next((argument for argument in arguments if isinstance(argument, Generator)), None)
