"""Peak memory and time of opening a synthetic COCO file, relative to its size. Linux only."""

import argparse
import json
import random
import re
import tempfile
import time
from pathlib import Path

from inpaint_zoo.data.annotations import find_annotations


def write_data_set(root: Path, image_count: int, instance_count: int, point_count: int) -> Path:
    """Write the file entry by entry, and an empty file for each image."""
    rng, file = random.Random(0), root / "instances.json"
    polygon = [round(rng.uniform(0, 480), 2) for _ in range(2 * point_count)]
    (root / "images").mkdir()
    with file.open("w") as stream:
        stream.write('{"images":[')
        for index in range(image_count):
            image = {"id": index, "file_name": f"{index:012}.jpg", "height": 480, "width": 640}
            (root / "images" / f"{index:012}.jpg").touch()
            stream.write("," * bool(index) + json.dumps(image, separators=(",", ":")))
        stream.write('],"annotations":[')
        for index in range(image_count * instance_count):
            entry = {"id": index, "image_id": index % image_count, "segmentation": [polygon]}
            stream.write("," * bool(index) + json.dumps(entry, separators=(",", ":")))
        stream.write("]}")
    return file


def read_memory_bytes(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=30_000)
parser.add_argument("--instances", type=int, default=7, help="for each image")
parser.add_argument("--points", type=int, default=30, help="for each polygon")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as directory:
    file = write_data_set(Path(directory), options.images, options.instances, options.points)
    initial_bytes, start_time = read_memory_bytes("VmRSS"), time.process_time()
    annotations = find_annotations(Path(directory, "images"), file)
    peak_bytes, file_bytes = read_memory_bytes("VmHWM") - initial_bytes, file.stat().st_size
    seconds = time.process_time() - start_time
    print(
        f"{file_bytes / 1e6:.0f} MB file: {peak_bytes / 1e6:.0f} MB at the peak, "
        f"{peak_bytes / file_bytes:.2f} times its size, {seconds:.1f} CPU s"
    )
