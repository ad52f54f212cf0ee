"""Running Lightning without its advice, and with the exit statuses that a shell expects."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning.utilities.exceptions import SIGTERMException

_EXPECTED = (
    ".*does not have many workers",  # On a CPU, workers would take cores from the training.
    ".*smaller than the logging interval",  # Steps are counted across epochs.
    r".*module\(s\) in eval mode",  # The average is never trained.
    ".*GPU available but not used",  # The user chose the device.
    ".*resuming from a checkpoint that ended before",  # The stream goes on from the step count.
    ".*has `__len__` defined",  # The validation samples are not split among workers.
    ".*LeafSpec",  # Lightning uses a part of torch that is deprecated.
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    on_interrupt = signal.getsignal(signal.SIGINT)
    with warnings.catch_warnings():
        for message in _EXPECTED:
            warnings.filterwarnings("ignore", message)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        except SIGTERMException:  # It would exit with 0.
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit:
            if (
                signal.getsignal(signal.SIGINT) is not signal.SIG_IGN
                or on_interrupt is signal.SIG_IGN
            ):
                raise
            # Lightning answers Ctrl-C by exiting, and by ignoring any further one.
            signal.signal(signal.SIGINT, on_interrupt)
            raise KeyboardInterrupt from None
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
