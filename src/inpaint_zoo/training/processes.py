"""Starting and watching a run's further processes on this machine."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import torch
from pytorch_lightning.plugins.environments import (
    LightningEnvironment,
)

log = logging.getLogger(__name__)

# How long a process waits for the others to notice that one of them has died.
GRACE_SECONDS = 30
STARTED_BY_PARENT = "INPAINT_ZOO_CHILD"


@contextmanager
def own_processes(count: int, arguments: Sequence[str]) -> Iterator[None]:
    environment, threads = dict(os.environ), torch.get_num_threads()
    share = max(1, threads // count)
    os.environ |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count), "GROUP_RANK": "0"}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(LightningEnvironment().main_port)}
    os.environ |= {"RANK": "0", "LOCAL_RANK": "0"}
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    # The search path carries the user's own classes.
    shared = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(share)}
    others = [
        subprocess.Popen(
            [sys.executable, "-m", "inpaint_zoo", *arguments],
            env=shared | {"RANK": str(rank), "LOCAL_RANK": str(rank), STARTED_BY_PARENT: "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        for rank in range(1, count)
    ]
    over = threading.Event()
    for process in others:
        threading.Thread(target=_watch, args=(process, over), daemon=True).start()
    torch.set_num_threads(share)
    try:
        yield
        for process in others:
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
    finally:
        over.set()
        for process in others:
            process.kill()
            process.communicate()
        torch.set_num_threads(threads)
        os.environ.clear()
        os.environ.update(environment)


def follow_parent() -> None:
    """In a process that `own_processes` started, exit when the parent does."""
    if STARTED_BY_PARENT in os.environ:
        threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """The parent holds the other end of the pipe, which closes however the parent dies."""
    os.read(0, 1)
    os._exit(1)


def _watch(process: subprocess.Popen[bytes], over: threading.Event) -> None:
    """A process that waits for a dead one cannot be interrupted, and waits half an hour."""
    if process.wait() not in (0, 130, 143) and not over.wait(GRACE_SECONDS):
        log.error("Another process of this run has died. Go on from its checkpoint with --resume.")
        os._exit(1)
