"""Loading of transformers models and processors from a Hub repository or a local directory.

transformers only ever reads a directory. Its own downloader makes requests for a cached model,
and reports an HTTP error as a missing file.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inpaint_zoo.errors import UserError
from inpaint_zoo.pretrained.hub import download_hub_file

# Alternatives, in order of preference.
PROCESSOR_FILENAMES = ("preprocessor_config.json", "processor_config.json")
WEIGHTS_FILENAMES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def load_model(auto_class: str, name: str, hint: str) -> Any:
    """Return the model `name` through `auto_class`. The message of a failure ends with `hint`."""
    return _load_pretrained(auto_class, name, WEIGHTS_FILENAMES, hint)


def load_image_processor(name: str, hint: str) -> Any:
    return _load_pretrained("AutoImageProcessor", name, PROCESSOR_FILENAMES, hint)


def _load_pretrained(auto_class: str, name: str, filenames: Sequence[str], hint: str) -> Any:
    directory = Path(name) if Path(name).is_dir() else _download_snapshot(name, filenames, hint)
    # The import takes seconds, and training needs none of it.
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        return getattr(transformers, auto_class).from_pretrained(directory)
    except OSError as error:
        raise UserError(f"The directory {directory} holds no complete model. {hint}") from error
    except ValueError as error:
        raise UserError(f"{name} is not a model for this task. {hint}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _download_snapshot(repository: str, filenames: Sequence[str], hint: str) -> Path:
    """Return the cache directory with config.json and one of `filenames`, of the same commit."""
    directory = download_hub_file(repository, ["config.json"], hint).parent
    commit = directory.name
    file = download_hub_file(repository, filenames, hint, commit)
    if file.name.endswith(".index.json"):
        for shard in sorted(set(json.loads(file.read_bytes())["weight_map"].values())):
            download_hub_file(repository, [shard], hint, commit)
    return directory
