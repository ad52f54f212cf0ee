"""Side-by-side timing in one process."""

import re
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
import torch.nn.functional as F

from inpaint_zoo.hardware import device_name, has_bfloat16


def describe_machine(device):
    native = "native" if has_bfloat16(device) else "no"
    return f"{device_name(device)}, {native} bfloat16, torch {torch.__version__}"


def resident_bytes(field="VmRSS"):
    status = Path("/proc/self/status")
    return (
        1024 * int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) if status.exists() else 0
    )


class Stopwatch:
    """Keeps each contender's times, and the most memory that one of its turns has added."""

    def __init__(self):
        self.times, self.peaks = defaultdict(list), defaultdict(int)

    @contextmanager
    def __call__(self, name):
        on_gpu = torch.cuda.is_initialized()
        if on_gpu:
            torch.cuda.synchronize()
            torch.cuda.reset_peak_memory_stats()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux's way to reset the peak.
        before = torch.cuda.memory_allocated() if on_gpu else resident_bytes()
        started = time.perf_counter()
        yield
        if on_gpu:
            torch.cuda.synchronize()
        self.times[name].append(time.perf_counter() - started)
        peak = torch.cuda.max_memory_allocated() if on_gpu else resident_bytes("VmHWM")
        self.peaks[name] = max(self.peaks[name], peak - before)

    def median(self, name, warm_up=True):
        return statistics.median(self.times[name][warm_up:])

    def take_turns(self, contenders, rounds):
        """Taking turns spreads any drift over all of them."""
        for _ in range(rounds):
            for name, function in contenders.items():
                with self(name):
                    function()
        return self


def interleaved(contenders, rounds, warm_up=True):
    """Return each function's median seconds."""
    watch = Stopwatch().take_turns(contenders, rounds + warm_up)
    return {name: watch.median(name, warm_up) for name in contenders}


@torch.no_grad()
def convolution_peak(device, dtype):
    """Return the FLOP per second of a large direct convolution."""
    count = 32 if device.type == "cuda" else 1
    x, weight = (
        torch.randn(shape).to(device, dtype, memory_format=torch.channels_last)
        for shape in ((count, 512, 66, 66), (512, 512, 3, 3))
    )
    times = Stopwatch().take_turns({"peak": lambda: F.conv2d(x, weight)}, 6).times["peak"]
    return 2 * weight.numel() * count * 64 * 64 / min(times)
