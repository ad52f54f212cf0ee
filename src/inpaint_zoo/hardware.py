"""Which device and number format to compute in."""

import platform
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from inpaint_zoo.errors import UserError, unknown

Device = str | torch.device
Precision = str | int


def choose_device(device: Device = "auto") -> torch.device:
    """Return the device. `auto` is CUDA or the CPU: MPS is used only if `device` names it."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu"]
    if torch.cuda.is_available():
        usable += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        usable.append("mps")
    if str(device) == "mps:0":  # The device of a tensor or a module that was moved to "mps".
        device = "mps"
    if str(device) not in usable:
        raise UserError(f"There is no device '{device}' here. Use auto, {', '.join(usable)}.")
    return torch.device(device)


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the format for convolutions. `auto` is bfloat16 where the hardware has it."""
    formats = {
        "auto": torch.bfloat16 if has_bfloat16(device) else torch.float32,
        "32": torch.float32,
        "bf16": torch.bfloat16,
    }
    if str(precision) not in formats:
        raise unknown("precision", precision, formats)
    return formats[str(precision)]


@cache
def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{found[1] if found else platform.machine()}, {torch.get_num_threads()} threads"


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether bfloat16 is native. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Compute float32 convolutions and matrix products with the full 24-bit significand.

    cuDNN defaults to TensorFloat-32, and `set_float32_matmul_precision` enables it or bfloat16 for
    matrix products. torch has a legacy interface and `fp32_precision` for these settings, and the
    legacy getters raise when the two disagree. So both are set, unless they already disagree.
    """
    backends: Any = torch.backends
    operators = [backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul]
    operators += [backends.mkldnn.conv, backends.mkldnn.matmul]
    with ExitStack() as stack:
        for operator in operators:
            stack.callback(_set_fp32_precision, operator, operator.fp32_precision)
        with suppress(RuntimeError):
            if backends.cudnn.allow_tf32:
                backends.cudnn.allow_tf32 = False
                stack.callback(setattr, backends.cudnn, "allow_tf32", True)
        with suppress(RuntimeError):
            if (matmul_precision := torch.get_float32_matmul_precision()) != "highest":
                torch.set_float32_matmul_precision("highest")
                stack.callback(torch.set_float32_matmul_precision, matmul_precision)
        for operator in operators:
            if operator.fp32_precision != "none":
                _set_fp32_precision(operator, "ieee")
        yield


def _set_fp32_precision(operator: Any, precision: str) -> None:
    """Skip a redundant assignment, which would stop `operator` inheriting the global setting."""
    if operator.fp32_precision != precision:
        operator.fp32_precision = precision
