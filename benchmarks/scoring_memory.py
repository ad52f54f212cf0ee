"""Peak memory of scoring the two floors on a number of photos."""

import argparse
import resource
import tempfile
from pathlib import Path

import torch
from PIL import Image

import inpaint_zoo as iz
from inpaint_zoo.data.sources import open_splits
from inpaint_zoo.pretrained.embedders import EMBEDDERS


def instant_features():
    """2,048 features, as Inception has, without the hours that it takes on a small CPU."""
    layers = (torch.nn.AdaptiveAvgPool2d(8), torch.nn.Flatten(), torch.nn.Linear(192, 2048))
    return torch.nn.Sequential(*layers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=int)
    parser.add_argument("--size", type=int, default=128)
    options = parser.parse_args()
    EMBEDDERS["inception"] = instant_features
    files = open_splits("samples").train.stored_files()
    samples = [Image.open(file).convert("RGB") for file in files]
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(options.photos):
            turned = samples[index % len(samples)].rotate(index // len(samples))
            turned.save(Path(scratch, f"{index}.jpg"))
        terms = {"size": options.size, "masks": "thin", "metrics": ["psnr", "mse", "kid"]}
        iz.benchmark(test=scratch, out=Path(scratch, "out"), progress=False, **terms)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    features, pixels = (3 * options.photos * 4 * n / 1e6 for n in (2048, 3 * options.size**2))
    print(f"Peak: {peak:.0f} MB. The features are {features:.0f} MB, the pixels {pixels:.0f} MB.")
