"""The outputs that `test_versions.py` compares with `fixtures/stored-outputs.json`.

After incrementing a version or adding a case, run `python -m tests.stored_outputs`. It never
replaces values whose version is unchanged. The cases are listed by name, so new parts and changes
to the `-small` overlays do not affect them.
"""

import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import lpips
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.fingerprints import INFERENCE_VERSION, TRAINING_VERSION
from inpaint_zoo.metrics import METRICS, Embedder, SetMetric
from inpaint_zoo.metrics.sets import FEATURE_VERSIONS
from inpaint_zoo.pretrained.detector import Detection
from inpaint_zoo.randomness import Noise
from inpaint_zoo.weights.catalogue import BUILTIN_WEIGHTS
from tests.helpers import metrics_of
from tests.oracles import strengthen

STORED_OUTPUTS = Path(__file__).parent / "fixtures" / "stored-outputs.json"
IMAGE_DIRECTORY = Path(__file__).resolve().parent / "fixtures" / "format-1" / "images"

STEERED_CLONING = {
    "class": "WarmStart",
    "follow_contrast": True,
    "cloning_rate": 2,
    "steered": True,
}
BORROWING = {"class": "WarmStart", "borrowing_rate": 2}
# An untrained modulated network's output lies mostly outside [0, 1], where it would be clamped.
LOW_GAIN = {"class": "WarmStart", "gain": 0.02}
ONE_BLOCK = {"generator.blocks": 1}
# By case name: a recipe and its overrides.
INFERENCE_MODELS = {
    "cmgan": ("cmgan-tiny", {"generator_wrapper": LOW_GAIN}),
    "comodgan": ("comodgan-tiny", {"generator_wrapper": LOW_GAIN}),
    "lama": ("lama-tiny", ONE_BLOCK),
    "context-encoder": ("context-encoder-tiny", {}),
    "cloning": ("lama-tiny", ONE_BLOCK | {"generator_wrapper": STEERED_CLONING}),
    "unet": ("lite-tiny", {}),
    "borrowing": ("lama-tiny", ONE_BLOCK | {"generator_wrapper": BORROWING}),
}
TRAINING_MODELS = {
    "cmgan": ("cmgan-tiny", {"size": 32}),
    "comodgan": ("comodgan-tiny", {"size": 32}),
    "lama": ("lama-tiny", ONE_BLOCK | {"size": 32, "augmentation": "flip"}),
    "context-encoder": ("context-encoder-tiny", {}),
    "cloning": ("lama-tiny", ONE_BLOCK | {"size": 32, "generator_wrapper": STEERED_CLONING}),
    "lite": ("lite-tiny", {"generator_optimizer.schedule": 1}),
}
MASK_TYPES = ("object-aware", "free-form", "wide", "medium", "thin", "rectangles", "random-border")

Outputs = dict[str, list[float]]


class OutputCase(NamedTuple):
    """Outputs must match within `tolerance`, relative to the largest magnitude in each list."""

    version: int
    compute: Callable[[], Outputs]
    tolerance: float


def read_inputs(height=64, width=64):
    files = (IMAGE_DIRECTORY / f"image{index}.png" for index in range(2))
    pixels = np.stack([np.array(Image.open(file))[:height, :width] for file in files])
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    mask = torch.zeros(2, 1, height, width)
    mask[..., 16:40, 20:44] = 1
    return images, mask


def pool_quadrants(images):
    return F.adaptive_avg_pool2d(images, 2).flatten().tolist()


def compute_predictions(weights):
    # Neither side is a valid network size, so the padding or resizing is covered too.
    images, mask = read_inputs(height=59, width=61)
    predictions = iz.load(weights, "cpu", 32)(images, mask, [3, 4])[..., 16:40, 20:44]
    return {
        "quadrants": pool_quadrants(predictions),
        "pixels": predictions[:, 0, ::8, ::8].flatten().tolist(),
    }


def compute_model_predictions(recipe, overrides):
    torch.manual_seed(0)
    model = iz.create_model(recipe, overrides)
    strengthen(model.generator)
    # With arbitrary batch norm statistics, the output would hardly depend on the input.
    for module in model.generator.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    images, mask = read_inputs()
    with torch.no_grad():
        model.generator.train()(images * (1 - mask), mask, Noise(images, [0, 1]))
    return compute_predictions(model)


def compute_training_outputs(recipe, overrides):
    """Adam's first updates are the signs of the gradients, so single weights depend on rounding.

    Losses, gradient norms and the norms of the optimiser state do not.
    """
    with tempfile.TemporaryDirectory() as directory, mock.patch.dict(os.environ):
        os.environ["WANDB_MODE"] = "disabled"
        options = {"steps": 2, "device": "cpu", "precision": 32, "progress": False}
        iz.train(recipe, data=IMAGE_DIRECTORY, out=directory, overrides=overrides, **options)
        logged = metrics_of(directory)
        checkpoint = torch.load(Path(directory, "last.ckpt"))
    prefixes = ("loss/", "gradient_norm/", "val/")
    outputs = {key: [logged[key][2]] for key in logged if key.startswith(prefixes)}
    for index, optimizer in enumerate(checkpoint["optimizer_states"]):
        for moment in ("exp_avg", "exp_avg_sq"):
            values = torch.cat([state[moment].flatten() for state in optimizer["state"].values()])
            outputs[f"optimizer {index} {moment}"] = [values.norm().item()]
    return outputs


def compute_sample_stream():
    outputs = {}
    for mask_type in MASK_TYPES:
        data = iz.InpaintingDataModule(IMAGE_DIRECTORY, mask_type, 48, 4, augmentation="lama")
        batch = next(iter(data.train_dataloader()))
        outputs[mask_type] = pool_quadrants(batch["mask"])
    outputs["images"] = pool_quadrants(batch["image"])
    return outputs


def compute_paired_scores(name):
    targets, mask = read_inputs()
    predictions = torch.lerp(targets, targets.flip(0), mask)
    torch.manual_seed(0)
    if name == "lpips-alex":  # Its weights are not on Hugging Face, so the backbone is random.
        network = lpips.LPIPS(net="alex", pnet_rand=True, verbose=False)
        with mock.patch("inpaint_zoo.metrics.lpips.lpips_network", return_value=network):
            metric = iz.create_metric(name)
    else:
        metric = iz.create_metric(name)
    return {"scores": metric.score(predictions, metric.embed(targets), mask).tolist()}


def compute_set_scores(name):
    rng = np.random.default_rng(0)
    real = rng.normal(size=(40, 6))
    fake = 0.8 * real + rng.normal(0.2, 0.5, real.shape)
    values = METRICS[name].analyse(fake, real)[:, METRICS[name].column]
    return {"mean": [values.mean().item()], "scores": values[:8].tolist()}


def compute_new_object_scores():
    """Detections are given, on either side of the score and the overlap thresholds."""
    _, mask = read_inputs()
    inside, half_outside = [20, 16, 44, 40], [32, 16, 56, 40]
    pairs = [
        ([Detection("dog", 0.71, inside)], []),
        ([Detection("dog", 0.69, inside)], []),
        ([Detection("dog", 0.9, half_outside)], []),
        ([Detection("dog", 0.9, inside)], [Detection("dog", 0.4, inside)]),
        ([Detection("dog", 0.9, inside)], [Detection("cat", 0.9, inside)]),
    ]
    with mock.patch("inpaint_zoo.metrics.new_objects.Detector"):
        metric = iz.create_metric("new-objects")
    predictions, targets = zip(*pairs, strict=True)
    return {"scores": metric.compare(predictions, targets, mask[[0] * len(pairs)]).tolist()}


def compute_features(network):
    return {"features": Embedder(network)(read_inputs()[0][:1])[0, :16].tolist()}


def list_cases() -> dict[str, OutputCase]:
    # Between SSE4 and AVX2 kernels, the augmented images differ by 2e-3, the training outputs by
    # less than 1e-3, and the other outputs by less than 1e-5.
    cases = {"training/samples": OutputCase(TRAINING_VERSION, compute_sample_stream, 1e-2)}
    for name, model in TRAINING_MODELS.items():
        compute = partial(compute_training_outputs, *model)
        cases[f"training/{name}"] = OutputCase(TRAINING_VERSION, compute, 1e-2)
    for name, model in INFERENCE_MODELS.items():
        compute = partial(compute_model_predictions, *model)
        cases[f"inference/{name}"] = OutputCase(INFERENCE_VERSION, compute, 2e-4)
    # Telea's method computes in 8 bits, so another rounding changes a pixel by 1/255.
    tolerances = {"pyramid": 2e-4, "telea": 1e-2} | dict.fromkeys(BUILTIN_WEIGHTS, 2e-4)
    for name, tolerance in tolerances.items():
        compute = partial(compute_predictions, name)
        cases[f"inference/{name}"] = OutputCase(INFERENCE_VERSION, compute, tolerance)
    for name, cls in METRICS.items():
        function = compute_set_scores if issubclass(cls, SetMetric) else compute_paired_scores
        compute = compute_new_object_scores if name == "new-objects" else partial(function, name)
        cases[f"metric/{name}"] = OutputCase(cls.version, compute, 2e-4)
    compute = partial(compute_features, "dinov2")
    return cases | {"features/dinov2": OutputCase(FEATURE_VERSIONS["dinov2"], compute, 1e-3)}


def update_stored_outputs():
    stored = json.loads(STORED_OUTPUTS.read_text()) if STORED_OUTPUTS.exists() else {}
    lines = []
    for name, case in list_cases().items():
        record = stored.get(name)
        if record is None or record["version"] != case.version:
            outputs = {
                key: [float(f"{value:.7g}") for value in values]
                for key, values in case.compute().items()
            }
            record = {"version": case.version, "outputs": outputs}
        lines.append(f"{json.dumps(name)}: {json.dumps(record)}")
    STORED_OUTPUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    update_stored_outputs()
