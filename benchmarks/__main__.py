"""The speed table: the zoo against each network as its users run it, taking turns."""

import argparse

import torch

from benchmarks import inference, training
from benchmarks.timing import convolution_peak, describe_machine
from inpaint_zoo.hardware import choose_device, choose_dtype

# The papers' sizes. A CPU trains at a part of them, or one round would take many minutes.
TRAINING_SIZES = {"cmgan": 512, "comodgan": 512, "lama": 256, "context-encoder": 192}
ON_A_CPU = {"cmgan": 64, "comodgan": 64, "lama": 128, "context-encoder": 192}


def report(work, watch, more):
    peer, zoo = watch.median("peer"), watch.median("zoo")
    memory = " | ".join(f"{watch.peaks[name] / 1e6:,.0f} MB" for name in ("peer", "zoo"))
    print(
        f"| {work} | {peer:.3g} s | {zoo:.3g} s | {peer / zoo:.2f}x | {memory} | {more} |",
        flush=True,
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=["inference", "training"])
parser.add_argument("--models", nargs="+", default=[*inference.NETWORKS, *TRAINING_SIZES])
parser.add_argument("--size", type=int, default=512, help="for inference; a power of two")
parser.add_argument("--training-size", type=int, help="one that the models take")
parser.add_argument("--batch-size", type=int, default=4, help="a multiple of 4")
parser.add_argument("--rounds", type=int, default=3, help="after one to warm up")
parser.add_argument("--device", default="auto")
parser.add_argument("--precision", default="auto", choices=["auto", "32", "bf16"])
options = parser.parse_args()

device = choose_device(options.device)
dtype = choose_dtype(options.precision, device)
precision = "32" if dtype == torch.float32 else "bf16"
peak = convolution_peak(device, dtype)
print(
    f"{describe_machine(device)}. "
    f"The zoo runs in {dtype}, whose peak is {peak / 1e9:,.0f} GFLOP/s.\n"
)
print(
    "| Work | Peer | Zoo | Ratio | Peer's memory | Zoo's memory | |\n|---|--:|--:|--:|--:|--:|---|"
)


def chosen(work, names):
    return [name for name in names if name in options.models and options.only in (None, work)]


for name in chosen("inference", inference.NETWORKS):
    watch, flop = inference.measure(name, options.size, precision, options.rounds, device)
    share = flop / watch.median("zoo") / peak
    report(f"`{name}` inference, {options.size} px", watch, f"{share:.0%} of the peak")
for name in chosen("training", TRAINING_SIZES):
    size = options.training_size or (ON_A_CPU if device.type == "cpu" else TRAINING_SIZES)[name]
    watch = training.measure(name, size, options.batch_size, precision, options.rounds, device)
    speed = options.batch_size / watch.median("zoo")
    report(f"`{name}` training step, {size} px", watch, f"{speed:.3g} images/s")
