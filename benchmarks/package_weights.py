"""Copy a finished run into the package as built-in weights, with its kernels in float16."""

import argparse
import json
from pathlib import Path

from safetensors.torch import load_file, save

from inpaint_zoo.files import sha256
from inpaint_zoo.training.folder import CONFIG, read_stored_config, write_config
from inpaint_zoo.weights.catalogue import BUILTIN_DIRECTORY, BUILTIN_WEIGHTS
from inpaint_zoo.weights.saved import DESCRIPTION, TENSORS

MACHINE_SETTINGS = ("data", "test", "workers", "validate_every", "save_every_minutes")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path)
parser.add_argument("name", choices=BUILTIN_WEIGHTS)
options = parser.parse_args()
output_directory = BUILTIN_DIRECTORY / options.name
output_directory.mkdir(parents=True, exist_ok=True)

# Small tensors stay in float32: a batch norm's variance can leave the range of float16.
tensors = {
    key: tensor.half() if tensor.ndim > 1 and tensor.numel() > 3 else tensor
    for key, tensor in load_file(options.run / TENSORS).items()
}
(output_directory / TENSORS).write_bytes(save(tensors))

# The paths of the training machine are removed. The model card describes the data.
description = json.loads((options.run / DESCRIPTION).read_bytes())
description["training"] |= {"data": None, "test": None}
(output_directory / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
recipe = read_stored_config(options.run)
recipe = {key: value for key, value in recipe.items() if key not in MACHINE_SETTINGS}
write_config(recipe, output_directory / CONFIG)
print(f"SHA-256 of {options.name}: {sha256(output_directory / TENSORS)}")
