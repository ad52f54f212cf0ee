"""Loading workers without `fork`. `spawn` and `forkserver` select the same worker context."""

import subprocess
import sys
from pathlib import Path

# It has no `__main__` guard, defines its own classes, and exits with a live loader.
SCRIPT = """
import multiprocessing, os, signal, sys

import albumentations as A
import numpy as np
import torch

import inpaint_zoo as iz
from inpaint_zoo.masks import MaskGenerator

print("script started", flush=True)
multiprocessing.set_start_method("forkserver")


class RowMask(MaskGenerator):
    def draw(self, size, rng, instances):
        return np.indices(size)[0] < rng.integers(1, size[0])


def create_loader(workers):
    augmentation = A.Lambda(image=lambda image, **_: 255 - image)
    return iz.InpaintingDataModule(
        sys.argv[1], RowMask(), 16, 2, workers=workers, augmentation=augmentation
    ).train_dataloader()


def compare_batches(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        assert all(torch.equal(first[key], second[key]) for key in ("image", "mask", "seed"))


expected_loader, loader = create_loader(0), create_loader(1)
compare_batches(loader, expected_loader)
if hasattr(signal, "sigwaitinfo"):
    (worker,) = multiprocessing.active_children()
    for thread in os.listdir(f"/proc/{worker.pid}/task"):
        assert os.system(f"kill -TERM {thread}; kill -INT {thread}") == 0
compare_batches(loader, expected_loader)
print("script finished")
"""


def test_an_unguarded_script_runs_once_survives_signals_and_exits(photos):
    Path("script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", photos]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.stdout.splitlines() == ["script started", "script finished"], process.stderr
    assert process.returncode == 0
    assert "Traceback" not in process.stderr
