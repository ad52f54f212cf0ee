"""Reads an offline wandb run, which is protocol buffers in LevelDB's log format."""

import json
import struct
from collections import defaultdict

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7
WHOLE, LAST = 1, 4


def read_history(file):
    """Return the values that were logged under each key."""
    history = defaultdict(list)
    for record in read_records(file):
        for item in record.history.item:
            history[item.key or ".".join(item.nested_key)].append(json.loads(item.value_json))
    return history


def read_records(file):
    content, position, pending = file.read_bytes(), HEADER, b""
    while position + HEADER <= len(content):
        if (left := BLOCK - position % BLOCK) < HEADER:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        position += HEADER + length
        pending += content[position - length : position]
        if kind in (WHOLE, LAST):
            yield Record.FromString(pending)
            pending = b""
