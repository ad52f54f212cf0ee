"""Refusal of a network that is too large to train, before its weights are allocated."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from inpaint_zoo.errors import UserError
from inpaint_zoo.memory import get_memory_limit, require_memory
from inpaint_zoo.parts import build, is_user_class_name

# A weight, its gradient and Adam's two moments, in float32.
BYTES_PER_PARAMETER = 16
# Bounds the time that this check takes. Big LaMa has under 600.
MAX_PARAMETER_TENSOR_COUNT = 5_000


def check_network_size(spec: Any, option: str, size: int) -> None:
    """Construct `spec` on the meta device, and stop as soon as it exceeds a limit.

    A user's class is not checked, because its constructor may have side effects.
    """
    if not isinstance(spec, Mapping) or not _is_builtin(spec):
        return
    hint = f"Lower the widths or the layer counts in '{option}'."
    memory_limit, byte_count, tensor_count = get_memory_limit(), 0, 0
    has_overflowed = False

    def count_parameter(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal byte_count, tensor_count
        byte_count += BYTES_PER_PARAMETER * parameter.numel()
        tensor_count += 1
        if byte_count > memory_limit or tensor_count > MAX_PARAMETER_TENSOR_COUNT:
            raise MemoryError  # Aborts the construction.

    with (
        register_module_parameter_registration_hook(count_parameter),
        torch.random.fork_rng(devices=[]),
        torch.device("meta"),
    ):
        try:
            build(spec, option, size)
        except Exception as error:
            # Any other error recurs in the real construction, unless the meta device caused it.
            has_overflowed = not isinstance(error, UserError) and "overflow" in repr(error).lower()
    if has_overflowed:
        raise UserError(f"A tensor of this {spec['class']} exceeds 2**63 bytes. {hint}")
    require_memory(byte_count, f"Training this {spec['class']}", hint)
    if tensor_count > MAX_PARAMETER_TENSOR_COUNT:
        raise UserError(
            f"This {spec['class']} has more than {MAX_PARAMETER_TENSOR_COUNT:,} parameter "
            f"tensors. {hint}"
        )


def _is_builtin(value: Any) -> bool:
    """Tell whether `value` is plain data that names no user's class."""
    if isinstance(value, Mapping):
        return all(map(_is_builtin, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_builtin, value))
    if isinstance(value, str):
        return not is_user_class_name(value)
    return value is None or isinstance(value, int | float)
