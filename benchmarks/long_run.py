"""Resident memory at each tenth of a long run, and the share of its time spent waiting for data."""

import argparse
import tempfile
import time

import inpaint_zoo as iz
from benchmarks.timing import resident_bytes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recipe", default="lama-small")
parser.add_argument("--data", default="samples")
parser.add_argument("--minutes", type=float, default=15)
options = parser.parse_args()

step, busy, tenths = iz.InpaintingGAN.training_step, [0.0], [0] * 10


def watched(model, batch):
    started = time.perf_counter()
    step(model, batch)
    busy[0] += time.perf_counter() - started
    tenth = min(9, int(10 * model.progress.share))
    tenths[tenth] = max(tenths[tenth], resident_bytes())


iz.InpaintingGAN.training_step = watched
with tempfile.TemporaryDirectory() as out:
    terms = {"data": options.data, "masks": ["wide", "border"], "minutes": options.minutes}
    done = iz.train(options.recipe, out=out, progress=False, **terms).progress
print(f"{done.steps:,} steps. MB at each tenth: {[round(size / 1e6) for size in tenths]}")
print(f"{1 - busy[0] / done.seconds:.1%} of the time went to data and to Lightning's loop.")
