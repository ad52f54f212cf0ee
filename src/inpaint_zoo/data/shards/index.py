"""What a shard holds, found by reading it once."""

import hashlib
import json
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from inpaint_zoo.data.shards.members import list_image_fields, select_image_field
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import cache_folder, write_bytes
from inpaint_zoo.fingerprints import digest
from inpaint_zoo.migrations import SHARD_FORMAT, migrate_shard_index, migrate_shard_sample
from inpaint_zoo.photos.exclusions import is_system_path

# The member, beside a photo, that `pack` keeps its name and its instances in.
ABOUT = "zoo.json"
# Increment when `read_shard` selects other members, so that cached indexes are rebuilt.
SELECTION_VERSION = 2


class Sample(NamedTuple):
    name: str
    content: bytes
    about: dict[str, Any]


class Entry(NamedTuple):
    name: str
    bytes: int
    sha256: str
    annotated_by: str | None

    @classmethod
    def of(cls, sample: Sample) -> "Entry":
        checksum = hashlib.sha256(sample.content).hexdigest()
        return cls(sample.name, len(sample.content), checksum, sample.about.get("annotated_by"))


class ShardIndex(NamedTuple):
    """`skipped` counts the image members that are not a sample's image, by field."""

    entries: list[Entry]
    skipped: dict[str, int]


def read_shard(shard: Path, skipped: Counter[str] | None = None) -> list[Sample]:
    """Return the samples that have a photo. Nothing in them is unpickled or run.

    Args:
        skipped: receives the counts of the other image members, by field.
    """
    from webdataset import tariterators

    try:
        with shard.open("rb") as stream:
            members = tariterators.tar_file_expander(
                [{"url": shard.name, "stream": stream}],
                select_files=lambda name: not is_system_path(name),
            )
            samples = list(tariterators.group_by_keys(members))
        return list(_select_images(shard, samples, Counter() if skipped is None else skipped))
    except UserError:
        raise
    except (tarfile.TarError, EOFError, ValueError, TypeError) as error:
        raise UserError(f"{shard} is not a whole shard. Copy or pack it again.") from error


def _select_images(
    shard: Path, samples: list[dict[str, Any]], skipped: Counter[str]
) -> Iterator[Sample]:
    groups = defaultdict(list)
    for sample in samples:
        groups[list_image_fields(sample)].append(sample)
    selected = {fields: select_image_field(shard, fields, groups[fields]) for fields in groups}
    for sample in samples:
        about = migrate_shard_sample(json.loads(sample.get(ABOUT, "{}")), shard)
        fields = list_image_fields(sample)
        skipped.update(field for field in fields if field != selected[fields])
        if field := selected[fields]:
            name = about.get("name") or f"{shard.stem}/{sample['__key__']}.{field}"
            yield Sample(name, sample[field], about)


def read_index(shard: Path) -> ShardIndex:
    """Return the index that lies beside the shard, or else one from the cache or a new one."""
    status = shard.stat()
    key = digest(str(shard.resolve()), status.st_size, status.st_mtime_ns, SELECTION_VERSION)
    cached = cache_folder() / "shards" / f"{key}.json"
    for file in (index_file(shard), cached):
        with suppress(OSError, json.JSONDecodeError, KeyError):
            stored = migrate_shard_index(json.loads(file.read_bytes()), file)
            if stored["bytes"] == status.st_size:
                entries = [Entry(*entry) for entry in stored["photos"]]
                return ShardIndex(entries, stored.get("skipped", {}))
    if index_file(shard).exists():
        raise UserError(
            f"{shard} is not the shard that its index describes. Copy or pack it again."
        )
    skipped: Counter[str] = Counter()
    entries = [Entry.of(sample) for sample in read_shard(shard, skipped)]
    with suppress(OSError):
        write_index(cached, shard, entries, skipped)
    return ShardIndex(entries, skipped)


def index_file(shard: Path) -> Path:
    return shard.with_suffix(".index.json")


def write_index(
    file: Path, shard: Path, entries: list[Entry], skipped: dict[str, int] | None = None
) -> None:
    index = {"format": SHARD_FORMAT, "bytes": shard.stat().st_size, "photos": entries}
    write_bytes(file, json.dumps(index | ({"skipped": skipped} if skipped else {})).encode())
