import csv
import importlib.util
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from pytorch_lightning import Trainer
from skimage import data

import inpaint_zoo as iz
from inpaint_zoo.generators import ReleasedOutpainter
from tests.oracles import strengthen

ROOT = Path(__file__).parents[1]
REFERENCE_MATERIAL = ROOT.parent / "shared"


def reference(relative):
    """Return a file of the reference material beside the checkout, or skip the test."""
    path = REFERENCE_MATERIAL / relative
    if not path.exists():
        pytest.skip(f"{relative} is not beside the checkout")
    return path


def standin_weights(name):
    spec = importlib.util.spec_from_file_location("standin", reference("reference/standin.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.state_dict(name)


def crop(index, size=(80, 96)):
    rng = np.random.default_rng(index)
    top, left = rng.integers(0, 160, 2)
    return data.astronaut()[::2, ::2][top : top + size[0], left : left + size[1]]


def write_photos(folder, count, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(first, first + count):
        suffix = (".png", ".JPG", ".jpeg")[index % 3]
        Image.fromarray(crop(index)).save(folder / f"photo{index:02}{suffix}")
    return folder


def batch(count=2, height=64, width=64):
    """Return random images, and masks whose holes differ."""
    image = torch.rand(count, 3, height, width)
    mask = torch.zeros(count, 1, height, width)
    for index in range(count):
        mask[index, :, height // 4 : height // 2 + index + 1, width // 3 : 2 * width // 3 + 1] = 1
    return image, mask


def plain_trainer(**settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    brief = {"enable_checkpointing": False, "num_sanity_val_steps": 0, "limit_val_batches": 0}
    return Trainer(**{"accelerator": "cpu", "devices": 1} | quiet | brief | settings)


def fit(model, photos, size=64, **settings):
    trainer = plain_trainer(**settings)
    trainer.fit(model, iz.InpaintingDataModule(photos, size=size, batch_size=2))
    return trainer


def weights_of(network):
    return torch.cat([weight.detach().flatten() for weight in network.parameters()])


def shipped(base):
    """Return the concrete subclasses of `base` that the package defines."""
    found = set()
    for cls in base.__subclasses__():
        found |= shipped(cls)
        if cls.__module__.startswith("inpaint_zoo.") and not getattr(
            cls, "__abstractmethods__", ()
        ):
            found.add(cls)
    return found


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_results(frozen_set, folder, fill=lambda pixels, hole: pixels // 2):
    """Write what another tool might: `fill(photo, hole)` for each photo and mask of a set."""
    for file in (frozen_set / "masks").rglob("*.png"):
        result = folder / file.relative_to(frozen_set / "masks")
        result.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.asarray(Image.open(frozen_set / "images" / file.name))
        Image.fromarray(fill(pixels, np.asarray(Image.open(file)) > 0)).save(result)
    return folder


def ellipse(size=(203, 301)):
    rows, columns = np.indices(size)
    return ((rows / size[0] - 0.35) / 0.17) ** 2 + ((columns / size[1] - 0.3) / 0.15) ** 2 < 1


def coffee(size=(203, 301)):
    return np.array(Image.fromarray(data.coffee()).resize(size[::-1], Image.Resampling.LANCZOS))


def displayed(file):
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image)


def psnr(first, second):
    error = np.mean((np.asarray(first, float) - np.asarray(second, float)) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-9))


def tiny_inpainter(family, **facts):
    """Return a network of the family with weights that are strong enough to react to its input."""
    if family in ("telea", "pyramid"):
        return iz.load(family)
    if family == "released":
        model = ReleasedOutpainter(64, 4, 16)
    else:
        model = iz.create_model(family if family.endswith("small") else f"{family}-tiny")
    strengthen(getattr(model, "generator", model))
    inpainter = iz.load(model, precision=32)
    vars(inpainter).update(facts)
    return inpainter


FAMILIES = [
    "lama",
    "cmgan",
    "comodgan",
    "context-encoder",
    "released",
    "lama-small",
    "cloning",
    "telea",
    "pyramid",
]


def checkpoint_state(folder):
    """Return every tensor of a run's networks and optimisers."""
    checkpoint = torch.load(Path(folder, "last.ckpt"))
    return dict(checkpoint["state_dict"]) | {
        f"{player}.{index}.{name}": value
        for player, optimizer in enumerate(checkpoint["optimizer_states"])
        for index, moments in optimizer["state"].items()
        for name, value in moments.items()
    }


def metrics_of(folder):
    table = {}
    for row in csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines()):
        table.setdefault(row["name"], {})[int(row["step"])] = float(row["value"])
    return table


def signal_after(monkeypatch, step, number=signal.SIGTERM):
    original = iz.InpaintingGAN.training_step

    def training_step(self, batch):
        if self.progress.steps + 1 == step:
            os.kill(os.getpid(), number)
        original(self, batch)

    monkeypatch.setattr(iz.InpaintingGAN, "training_step", training_step)


def compile_latex_table(file):
    """Compile a document that inputs `file`, in the working directory. Skip without booktabs."""
    has_latex = shutil.which("pdflatex") and shutil.which("kpsewhich")
    if (
        not has_latex
        or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode
    ):
        pytest.skip("pdflatex or booktabs is not installed")
    shutil.copy(file, "table.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\begin{table}\input{table}\end{table}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    assert Path("paper.pdf").exists()
