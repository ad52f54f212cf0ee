"""Outpaint the centres of photos whose true surroundings are known, and harmonize the result."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.optimize import brentq

import inpaint_zoo as iz
from inpaint_zoo.photos import find_photos, read_photo, to_tensor


def sharpness(pixels, border):
    """The mean absolute Laplacian in the border."""
    return np.abs(cv2.Laplacian(pixels.astype(np.float32), -1))[border].mean()


def with_noise(plain, border, wanted):
    """Add the grey or the coloured white noise that makes the border this sharp."""
    for channels in (1, 3):
        noise = np.random.default_rng(0).normal(size=(*border.shape, channels)) * border[..., None]

        def noisy(strength, noise=noise):
            return (plain + strength * noise).round().clip(0, 255).astype(np.uint8)

        is_needed = wanted > sharpness(plain, border)
        yield noisy(
            brentq(lambda s: sharpness(noisy(s), border) - wanted, 0, 200) if is_needed else 0
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", type=Path)
parser.add_argument("--model", required=True)
parser.add_argument("--harmonize", default="patches")
parser.add_argument("--count", type=int, default=20)
parser.add_argument("--sheet", help="a picture to write: plain, harmonized and true, side by side")
options = parser.parse_args()

names, model, lpips = (
    find_photos(options.photos),
    iz.load(options.model),
    iz.create_metric("lpips-vgg"),
)
rows, sheet = [], []
for index in (np.arange(options.count) + 0.5) * len(names) // options.count:
    truth = read_photo(options.photos / names[int(index)], 256)[:256, :256]
    border = iz.create_mask("border")((256, 256), np.random.default_rng(0))
    rim = int(np.argmin(border.all(1)))
    plain = iz.outpaint(truth[rim:-rim, rim:-rim], rim, model)
    started = time.perf_counter()
    result = iz.outpaint(
        truth[rim:-rim, rim:-rim], rim, model, harmonize=options.harmonize, progress=False
    )
    seconds = time.perf_counter() - started
    sharp = [sharpness(pixels, border) for pixels in (truth, plain, result)]
    fills = to_tensor(np.stack([plain, result, *with_noise(plain, border, sharp[2])]))
    embedded = lpips.embed(to_tensor(truth)[None])
    scores = lpips.score(fills, embedded).tolist()
    rows.append([*sharp, *scores[:2], min(scores[2:]), seconds])
    sheet.append(np.hstack([plain, result, truth]))

table = np.array(rows)
closer = np.abs(table[:, 2] - table[:, 0]) < np.abs(table[:, 1] - table[:, 0])
print("sharpness: true {:.1f}, plain {:.1f}, harmonized {:.1f}".format(*table[:, :3].mean(0)))
print("LPIPS-VGG: plain {:.4f}, harmonized {:.4f}, noise {:.4f}".format(*table[:, 3:6].mean(0)))
print(
    f"Of {len(table)} photos, {closer.sum()} come closer in sharpness, "
    f"and {(table[:, 4] < table[:, 5]).sum()} beat the noise."
)
print(f"{table[:, 6].mean():.1f} s each")
if options.sheet:
    Image.fromarray(np.vstack(sheet)).save(options.sheet)
