"""A wandb run that is offline unless the user says otherwise, and never stops the work."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb

from inpaint_zoo.training.interruption import Interrupted

log = logging.getLogger(__name__)

PROJECT = "inpaint-zoo"
STEP = "step"
CONNECT_SECONDS, UPLOAD_SECONDS = 30, 600


class Tolerance:
    """`with tolerance("what"):` reports the first failure of each kind, and goes on."""

    def __init__(self) -> None:
        self._failed: set[str] = set()

    @contextmanager
    def __call__(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if what not in self._failed:
                log.warning("%s failed, and the work goes on without it: %s", what, error)
            self._failed.add(what)


class WandbRun:
    """Its files lie in `folder`. `WANDB_MODE=online` also sends them to an account."""

    def __init__(
        self,
        folder: Path,
        name: str,
        config: Mapping[str, Any],
        group: str | None,
        id: str | None = None,
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self.id, self.is_online, self._tolerating = id, False, Tolerance()
        self._run: Any = None
        mode: Any
        for mode in dict.fromkeys([os.environ.get("WANDB_MODE") or "offline", "offline"]):
            with self._tolerating(f"wandb in {mode} mode"):
                self._run = wandb.init(
                    project=os.environ.get("WANDB_PROJECT", PROJECT),
                    dir=folder.absolute(),  # Its helper process has a working directory of its own.
                    id=id,
                    # Offline too, or `wandb sync` would overwrite the run's earlier history.
                    resume="allow" if id else None,
                    name=name,
                    group=group,
                    config=dict(config),
                    allow_val_change=True,
                    mode=mode,
                    reinit="create_new",
                    settings=wandb.Settings(
                        silent=mode != "online",
                        console="off",
                        init_timeout=CONNECT_SECONDS,
                        finish_timeout=UPLOAD_SECONDS,
                    ),
                )
                self.id, self.is_online = self._run.id, mode == "online"
                # wandb's own step cannot go back to that of a checkpoint.
                self._run.define_metric("*", step_metric=STEP)
                break

    def __enter__(self) -> "WandbRun":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        has_failed = error_type not in (None, Interrupted)
        with self._tolerating("wandb"):
            if self._run is not None:
                self._run.finish(exit_code=int(has_failed))
            return
        # If a signal has ended its helper process, wandb would complain of that at exit.
        with suppress(Exception):
            wandb.teardown()

    def log(self, step: int, values: Mapping[str, Any]) -> None:
        with self._tolerating("wandb"):
            if self._run is not None:
                self._run.log({STEP: step, **values})

    def log_picture(self, step: int, key: str, pixels: Any) -> None:
        """`pixels` are 8-bit. wandb does not rescale floats, and would show them as black."""
        with self._tolerating("wandb"):
            self.log(step, {key: wandb.Image(pixels)})

    def log_table(self, key: str, columns: list[Any], rows: list[list[Any]]) -> None:
        with self._tolerating("wandb"):
            self.log(0, {key: wandb.Table(columns, rows)})

    def upload_model(self, files: list[Path], scores: dict[str, float]) -> None:
        """Offline, an artifact would only be a second copy on the same disk."""
        with self._tolerating("wandb's model artifact"):
            if self.is_online and all(file.exists() for file in files):
                artifact = wandb.Artifact(f"model-{self.id}", "model", metadata=scores)
                for file in files:
                    artifact.add_file(str(file))
                self._run.log_artifact(artifact)
