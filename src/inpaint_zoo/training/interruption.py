"""Stopping between two steps when a signal asks for it."""

import os
import signal
import subprocess
import threading
from typing import Any

from inpaint_zoo.errors import UserError

REQUEUE = getattr(signal, "SIGUSR1", None)


class Signals:
    """Notes SIGTERM, Ctrl-C and SLURM's warning. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.received = 0
        self._earlier: dict[int, Any] = {}

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():
            wanted = [signal.SIGTERM, signal.SIGINT]
            wanted += [REQUEUE] if REQUEUE and "SLURM_JOB_ID" in os.environ else []
            self._earlier = {number: signal.signal(number, self._note) for number in wanted}

    def restore(self) -> None:
        while self._earlier:
            signal.signal(*self._earlier.popitem())

    def _note(self, number: int, frame: object) -> None:
        # A launcher passes on the Ctrl-C that its processes have already had from the terminal.
        if number == self.received == signal.SIGINT and "TORCHELASTIC_RUN_ID" not in os.environ:
            raise KeyboardInterrupt
        self.received = self.received or number


class Interrupted(BaseException):
    """The run has saved, and is to end as the signal would have ended it."""

    def __init__(self, number: int) -> None:
        self.number = number

    def as_exit(self) -> BaseException:
        if self.number == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(0 if self.number == REQUEUE else 128 + self.number)


def requeue_slurm_job() -> None:
    """SLURM responds with SIGTERM, so the caller must first close its files and its wandb run."""
    command = ["scontrol", "requeue", os.environ["SLURM_JOB_ID"]]
    try:
        subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(
            f"The run is saved, but `{' '.join(command)}` failed ({error}). Submit the job again, "
            "with --resume."
        ) from error
