"""DataLoader workers that behave alike under every start method.

They survive a signal to the whole process group, so that the run can finish its step and save, and
they do not run the user's script again, so that it needs no `__main__` guard.
"""

import io
import multiprocessing
import os
import signal
import sys
import threading
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from multiprocessing.reduction import ForkingPickler
from types import ModuleType
from typing import Annotated, Any

import cloudpickle
from pydantic import Field

WorkerCount = Annotated[int, Field(ge=0, le=256)]


def get_worker_context() -> BaseContext:
    """Return the `fork` context if that is the start method, and otherwise one that spawns.

    `forkserver` is replaced too: its workers are children of the server, so neither they nor
    torch's watchdog could tell the main process from any other.
    """
    if multiprocessing.get_start_method() == "fork":
        return multiprocessing.get_context("fork")
    return _WorkerContext()


class _WorkerPickler(cloudpickle.Pickler):
    """Pickles classes from `__main__` by value, and queues and tensors by their handles."""

    def __init__(self, file: io.BytesIO) -> None:
        reducers: Any = ForkingPickler(file).dispatch_table
        self.dispatch_table = ChainMap(reducers, cloudpickle.Pickler.dispatch_table)
        super().__init__(file)


class _WorkerProcess(SpawnProcess):
    def __getstate__(self) -> bytes:
        buffer = io.BytesIO()
        _WorkerPickler(buffer).dump(vars(self))
        return buffer.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def start(self) -> None:
        # multiprocessing runs the file of `__main__` in the child, if that module has one.
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            with _block_signals():
                super().start()
        finally:
            sys.modules["__main__"] = main_module


class _WorkerContext(SpawnContext):
    Process = _WorkerProcess


@contextmanager
def _block_signals() -> Iterator[None]:
    """A child inherits the signal mask, as do the threads that its imports start.

    Otherwise a signal would end it during the imports, or later through one of those threads.
    """
    if not hasattr(signal, "sigwaitinfo"):
        yield
        return
    blocked_signals = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, blocked_signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def outlive_signals(worker: int) -> None:
    """A terminal or a scheduler signals every process. Only the parent's own SIGTERM counts."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "sigwaitinfo"):
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_exit_when_told, args=(os.getppid(),), daemon=True).start()


def _exit_when_told(parent: int) -> None:
    while signal.sigwaitinfo([signal.SIGTERM]).si_pid != parent:
        pass
    os._exit(0)
