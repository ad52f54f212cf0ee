"""Joining the processes of torchrun, also after it has restarted them."""

import os
import secrets
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.constants import default_pg_timeout

POLL_INTERVAL_SECONDS = 0.005


def get_agent_id() -> str:
    """Return an id that is unique to one invocation of torchrun on this node."""
    # The path is LOG_DIRECTORY/attempt_N/LOCAL_RANK/error.json, and `mkdtemp` creates the directory
    # once per agent. It is empty with `--log-dir /dev/null`.
    error_file = Path(os.environ.get("TORCHELASTIC_ERROR_FILE", ""))
    return f"{socket.gethostname()}:{error_file.parent.parent.parent.name or os.getppid()}"


def initialize_process_group(device: torch.device) -> None:
    """Initialize the default group under a key prefix that is unique to this attempt.

    The agent's store outlives a restart. Without the prefix, a rank can read the address of a
    terminated peer from it.
    """
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    store, rank, world_size = next(dist.rendezvous("env://"))
    attempt_id = exchange_attempt_id(dist.PrefixStore("inpaint-zoo", store), rank, world_size)
    dist.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        store=dist.PrefixStore(attempt_id, store),
        rank=rank,
        world_size=world_size,
    )


def exchange_attempt_id(store: dist.Store, rank: int, world_size: int) -> str:
    """Return a new random id of rank 0 on every rank, whatever earlier attempts left in `store`.

    Each other rank waits on a random key of its own, so it cannot receive a stale id.
    """
    token = secrets.token_hex(16)
    if rank > 0:
        store.set(f"request/{rank}", token)
        attempt_id = store.get(f"reply/{token}").decode()
        store.set(f"request/{rank}", attempt_id)  # The acknowledgement.
        return attempt_id
    deadline = time.monotonic() + default_pg_timeout.total_seconds()
    for peer in range(1, world_size):
        while (request := store.get(f"request/{peer}").decode()) != token:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Rank {peer} did not connect within {default_pg_timeout}.")
            store.set(f"reply/{request}", token)
            time.sleep(POLL_INTERVAL_SECONDS)
    return token
