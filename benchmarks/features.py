"""Each feature on a small input and on one ten times as large, by command and through Python."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import inpaint_zoo as iz
from inpaint_zoo.cli import main

# {n} is 1 or 10. `photo{n}` has 1.2 or 12 megapixels, and `folder{n}` has 20 or 200 photos.
FEATURES = {
    "train": "train --model lama-small --data folder{n} --steps {n}0 --out {out}",
    "benchmark": "benchmark --models small --test folder{n} --masks wide --metrics psnr ssim"
    " --out {out}",
    "freeze": "freeze folder{n} --out {out}",
    "pack": "pack folder{n} --out {out}",
    "annotate": "annotate few{n} --method boxes --overwrite",
    "inpaint": "inpaint photo{n}.jpg --mask mask{n}.png --model big --out {out}.jpg",
    "outpaint": "outpaint photo{n}.jpg --model small --out {out}.jpg",
    "patches": "outpaint photo{n}.jpg --model small --harmonize patches --out {out}.jpg",
    "singan": "outpaint photo{n}.jpg --model small --harmonize singan --pyramid {n}.st"
    " --out {out}.jpg",
    "export": "export {weights} --out {out}.onnx",
}


def write_inputs():
    iz.save(iz.create_model("lama-small"), "small")
    iz.save(iz.create_model("big-lama"), "big")
    source, rng = Image.fromarray(data.coffee()), np.random.default_rng(0)
    for n, (width, height) in {1: (1265, 949), 10: (4000, 3000)}.items():
        pixels = np.asarray(source.resize((width, height))) + rng.normal(0, 4, (height, width, 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(f"photo{n}.jpg", quality=92)
        rows, columns = np.ogrid[:height, :width]
        Image.fromarray(np.hypot(rows - height / 2, columns - width / 3) < height / 10).save(
            f"mask{n}.png"
        )
        for folder, count in ((Path(f"folder{n}"), 20 * n), (Path(f"few{n}"), n)):
            folder.mkdir()
            for index in range(count):
                source.rotate(index).save(folder / f"{index}.jpg")


def by_command(arguments):
    """Return the seconds from start to exit, and the peak resident bytes."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A child's peak would start from this process's, so it reads its own.
    script = (
        "import sys; from inpaint_zoo.cli import main; status = main(sys.argv[1:]);"
        "open('status', 'w').write(open('/proc/self/status').read()); sys.exit(status)"
    )
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, **quiet)
    peak = 1024 * int(Path("status").read_text().split("VmHWM:")[1].split()[0])
    return time.perf_counter() - started, peak


def in_process(arguments):
    """The command only parses and prints, so this is the Python call, with its imports done."""
    started = time.perf_counter()
    with open(os.devnull, "w") as null, redirect_stdout(null), redirect_stderr(null):
        assert main(arguments) == 0
    return time.perf_counter() - started


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("features", nargs="*", help=f"of {', '.join(FEATURES)} (default: all)")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    write_inputs()
    print(
        "| Feature | Small: command | Python | Large: command | Python | Peak |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    for name in options.features or FEATURES:
        cells = []
        for n in (1, 10):
            values = {"n": n, "weights": "small" if n == 1 else "big"}
            first, second = (
                shlex.split(FEATURES[name].format(out=f"{name}{n}{way}", **values)) for way in "ab"
            )
            seconds, peak = by_command(first)
            cells += [f"{seconds:.1f} s", f"{in_process(second):.1f} s"]
        print(f"| `{name}` | {' | '.join(cells)} | {peak / 1e9:.1f} GB |", flush=True)
