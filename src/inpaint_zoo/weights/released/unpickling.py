"""Reading the tensors out of a PyTorch file, without running anything that it asks for."""

import collections
import io
import pickle
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from inpaint_zoo.errors import UserError

MOST_BYTES = 8 << 30
# LaMa's checkpoints hold their settings and callbacks as objects of these.
_SETTINGS = re.compile(r"(omegaconf|pytorch_lightning)\..*|typing\.Any|builtins\.(dict|list|int)")
_STORAGES = {"Float": "float32", "Half": "float16", "BFloat16": "bfloat16", "Double": "float64"}
_STORAGES |= {"Long": "int64", "Int": "int32", "Bool": "bool"}
_DAMAGE = (zipfile.BadZipFile, pickle.UnpicklingError, EOFError, RuntimeError, struct.error)
_DAMAGE += (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OSError,
    zlib.error,
    SafetensorError,
)  # type: ignore[assignment]


class _Inert:
    """Stands in for an object of a class that is never imported."""

    def __init__(self, *arguments: object) -> None:
        pass


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Return the tensors of a state dict, a checkpoint, a zip that holds one, or TorchScript."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with path.open("rb") as file:
            return dict(_flattened(_content(file, path)))
    except UserError:
        raise
    except _DAMAGE as error:
        if asked := re.search(r"GLOBAL (\S+)", str(error)):
            raise _asks_for_code(path, asked[1]) from None
        raise UserError(
            f"{path} is not a whole PyTorch weights file. If it is a download, fetch it again."
        ) from error


def _content(file: IO[bytes], path: Path) -> Any:
    allowed: list[Any] = []
    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise UserError(f"{path} unpacks to more than the limit of {MOST_BYTES >> 30} GiB.")
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if scripts := [name for name in names if name.endswith("/constants.pkl")]:
            return _ScriptReader(archive, scripts[0].rpartition("/")[0], path).load()
        if not any(name.endswith("/data.pkl") for name in names):
            packed = [name for name in names if name.endswith("models/best.ckpt")]
            if len(packed) != 1:
                raise UserError(f"{path} does not hold one models/best.ckpt, as LaMa's zip does.")
            return _content(io.BytesIO(archive.read(packed[0])), path)
        file.seek(0)
        for name in torch.serialization.get_unsafe_globals_in_checkpoint(file):
            if name == "collections.defaultdict":  # torch fills in no other kind of mapping.
                allowed.append((lambda *factory: {}, name))
            elif _SETTINGS.fullmatch(name):
                allowed.append((type("Inert", (_Inert,), {}), name))
            else:
                raise _asks_for_code(path, name)
    file.seek(0)
    with torch.serialization.safe_globals(allowed):
        content = torch.load(file, "cpu", weights_only=True)
    return content.get("state_dict", content)


class _ScriptReader(pickle.Unpickler):
    """Reads the attributes of a TorchScript module. `torch.jit.load` would run its code."""

    def __init__(self, archive: zipfile.ZipFile, folder: str, path: Path) -> None:
        super().__init__(io.BytesIO(archive.read(f"{folder}/data.pkl")))
        self.archive, self.folder, self.path = archive, folder, path

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "__torch__" or module == "torch.jit._pickle":
            return type("Inert", (_Inert,), {})
        if module == "torch" and (dtype := _STORAGES.get(name.removesuffix("Storage"))):
            return dtype
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda flat, offset, shape, strides, *_: flat.as_strided(shape, strides, offset)
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: collections.OrderedDict()
        raise _asks_for_code(self.path, f"{module}.{name}")

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, *_ = reference
        content = bytearray(self.archive.read(f"{self.folder}/data/{key}"))
        if dtype not in _STORAGES.values():
            raise pickle.UnpicklingError(dtype)
        return torch.frombuffer(content, dtype=getattr(torch, dtype)) if content else torch.empty(0)


def _flattened(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield prefix.removesuffix("."), content
    elif isinstance(content, Mapping | _Inert):
        for key, value in (content if isinstance(content, Mapping) else vars(content)).items():
            yield from _flattened(value, f"{prefix}{key}.")


def _asks_for_code(path: Path, name: str) -> UserError:
    return UserError(
        f"{path} asks to run code ({name}), so it was not opened. Use the authors' own file, or "
        "one that holds only tensors."
    )
