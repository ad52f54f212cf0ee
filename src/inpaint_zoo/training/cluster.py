"""The processes of a run: one, several that it starts itself, or those of torchrun or SLURM."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
import torch.distributed as dist
from pytorch_lightning.plugins import TorchSyncBatchNorm
from pytorch_lightning.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from inpaint_zoo.errors import UserError
from inpaint_zoo.training.processes import STARTED_BY_PARENT, follow_parent, own_processes
from inpaint_zoo.training.torchrun import get_agent_id, initialize_process_group

# A machine with fewer cores may still start this many processes, to test a multi-GPU command.
MIN_CPU_PROCESS_LIMIT = 8


class GeneratorSyncBatchNorm(TorchSyncBatchNorm):
    """A synchronised batch norm has no second derivative, which R1 needs of the discriminator."""

    def apply(self, model: Any) -> Any:
        model.generator = super().apply(model.generator)
        return model


@dataclass(frozen=True)
class Cluster:
    """A run's processes, as one of them sees them.

    Attributes:
        devices: the number of processes on each node.
        torchrun_workers: maps the id of each node's torchrun agent to the process id of its first
            worker. `connect` sets it.
    """

    devices: int = 1
    nodes: int = 1
    rank: int = 0
    launcher: str | None = None
    torchrun_workers: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def detect(cls, devices: int | None) -> Self:
        def number(name: str, default: int = 1) -> int:
            return int(os.environ.get(name, default))

        if "RANK" in os.environ and number("WORLD_SIZE") > 1:
            local = number("LOCAL_WORLD_SIZE")
            found = cls(local, number("WORLD_SIZE") // local, number("RANK"), "torchrun")
        elif number("SLURM_STEP_NUM_TASKS") > 1:  # Only `srun` sets this, not `sbatch` alone.
            nodes = number("SLURM_STEP_NUM_NODES", number("SLURM_NNODES"))
            found = cls(
                number("SLURM_STEP_NUM_TASKS") // nodes, nodes, number("SLURM_PROCID"), "srun"
            )
        else:
            return cls(devices or 1)
        if devices not in (None, found.devices):
            raise UserError(
                f"{found.launcher} started {found.devices} processes on each node, which "
                f"contradicts --devices {devices}. Leave it out."
            )
        return found

    @property
    def size(self) -> int:
        return self.devices * self.nodes

    @property
    def job(self) -> str | None:
        """The id that SLURM keeps when it requeues a job."""
        return os.environ.get("SLURM_JOB_ID")

    def is_restart_of(self, job: str | None, torchrun_workers: Mapping[str, int]) -> bool:
        """Tell whether SLURM or torchrun restarted the processes with these attributes.

        torchrun's variables cannot tell: its restart count is per node and omits membership
        changes, and its run id is `none` by default. An agent outlives its workers, however.
        """
        if int(os.environ.get("SLURM_RESTART_COUNT", 0)) and job == self.job:
            return True
        shared_agents = torchrun_workers.keys() & self.torchrun_workers.keys()
        return any(
            torchrun_workers[agent] != self.torchrun_workers[agent] for agent in shared_agents
        )

    @contextmanager
    def connect(self, device: torch.device) -> Iterator[Self]:
        """Yield a copy with `torchrun_workers`, which is the same on all ranks.

        Under torchrun, this initializes the process group, which Lightning then reuses.
        """
        if "TORCHELASTIC_RUN_ID" not in os.environ or STARTED_BY_PARENT in os.environ:
            yield self
            return
        workers: list[Any] = [(get_agent_id(), os.getpid())]
        with self._destroy_process_group_on_exit():
            if self.launcher == "torchrun":
                self.require_devices(device)
                if not dist.is_initialized():
                    initialize_process_group(device)
                workers *= dist.get_world_size()
                dist.all_gather_object(workers, workers[0])
            yield replace(self, torchrun_workers=dict(reversed(workers)))

    def require_devices(self, device: torch.device) -> None:
        if self.size > 1 and device.type == "mps":
            raise UserError("MPS supports one process. Leave out --devices.")
        max_cpu_processes = max(MIN_CPU_PROCESS_LIMIT, os.cpu_count() or 1)
        if device.type == "cpu" and not self.launcher and self.devices > max_cpu_processes:
            raise UserError(
                f"--devices {self.devices} exceeds the limit of {max_cpu_processes} processes on "
                "this CPU. Lower --devices."
            )
        if self.size > 1 and device.index is not None:
            raise UserError("--device names one GPU. For several, set CUDA_VISIBLE_DEVICES.")
        if device.type == "cuda" and self.devices > (count := torch.cuda.device_count()):
            raise UserError(
                f"There are {count} GPUs here, but {self.devices} processes. Lower --devices, "
                "or let every task see all GPUs of its node."
            )

    def trainer_settings(self, device: torch.device) -> dict[str, Any]:
        if self.size == 1:  # Named, or Lightning would look for a scheduler and take its signals.
            devices = 1 if device.index is None else [device.index]
            return {"devices": devices, "plugins": [LightningEnvironment()]}
        is_slurm = self.launcher == "srun"
        if is_slurm:  # Lightning refuses `srun --ntasks` without it.
            os.environ.setdefault("SLURM_NTASKS_PER_NODE", str(self.devices))
        environment = (
            SLURMEnvironment(auto_requeue=False) if is_slurm else TorchElasticEnvironment()
        )
        return {
            "devices": self.devices,
            "num_nodes": self.nodes,
            "strategy": "ddp",
            "plugins": [environment, *[GeneratorSyncBatchNorm()] * (device.type == "cuda")],
        }

    @contextmanager
    def joined(self, arguments: Sequence[str]) -> Iterator[None]:
        """Start the other processes with these `inpaint-zoo` arguments, unless a launcher has.

        Lightning's own launcher would run the user's whole script again, and refuses notebooks.
        """
        starts_them = self.size > 1 and not self.launcher
        with own_processes(self.devices, arguments) if starts_them else nullcontext():
            follow_parent()
            with self._destroy_process_group_on_exit():
                yield

    @contextmanager
    def _destroy_process_group_on_exit(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._leave(together=False)
            raise
        except BaseException:
            self._leave()
            raise
        self._leave()

    def _leave(self, together: bool = True) -> None:
        if self.size == 1 or not dist.is_initialized():
            return
        if together or dist.get_backend() != "nccl":
            dist.destroy_process_group()
        else:  # The others may be anywhere, and NCCL would wait for them.
            dist.distributed_c10d._abort_process_group()
