"""Kill a run at random moments after its first checkpoint, and compare it with a whole one."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inpaint_zoo as iz
from inpaint_zoo.training.resuming import RunRecord

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recipe", default="cmgan-tiny")
parser.add_argument("--kills", type=int, default=20)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    # It saves at every step, so that many kills land inside a save.
    settings = {"steps": 6 * options.kills, "save_every_steps": 1, "validate_every": 7}
    whole = iz.train(options.recipe, out=Path(scratch, "whole"), progress=False, **settings)
    folder = Path(scratch, "killed")
    command = [sys.executable, "-m", "inpaint_zoo", "train", f"--config={whole.folder}/config.yaml"]
    checkpoint, rng, steps = folder / "last.ckpt", random.Random(0), []

    def stamp():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    for _ in range(options.kills):
        seen = stamp()
        process = subprocess.Popen(
            [*command, f"--out={folder}", *["--resume"] * bool(seen)], stderr=subprocess.DEVNULL
        )
        while stamp() == seen:
            if process.poll() is not None:
                sys.exit(f"The run ended by itself, with status {process.returncode}.")
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 5 * whole.progress.seconds / whole.progress.steps))
        process.kill()
        process.wait()
        steps.append(RunRecord.read(folder).progress.steps)
    iz.train(out=folder, resume=True, progress=False)
    same = len({(f / "model.safetensors").read_bytes() for f in (whole.folder, folder)}) == 1
print(
    f"Killed after the checkpoints of steps {steps}. "
    f"The weights are {'identical' if same else 'DIFFERENT'}."
)
sys.exit(0 if same else 1)
