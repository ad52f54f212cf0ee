"""Several processes, accumulation and recomputation all give one process's update."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from pytorch_lightning import Callback

import inpaint_zoo as iz
from inpaint_zoo.training import cluster as cluster_module
from inpaint_zoo.training.cluster import Cluster
from inpaint_zoo.training.torchrun import exchange_attempt_id
from tests.helpers import ROOT, checkpoint_state, plain_trainer, signal_after
from tests.oracles import strengthen

# With a rate of 0, Adam's first moments are a linear record of every gradient.
NO_BATCH_STATISTICS = {
    "discriminator.deviation_group": 1,
    "losses.perceptual.jitter": 4,
    "losses.r1.interval": 2,
    "generator_optimizer": {"learning_rate": 0, "betas": [0.5, 0.9]},
    "discriminator_optimizer": {"learning_rate": 0, "betas": [0.5, 0.9]},
    "size": 32,
    "batch_size": 4,
    "precision": 32,
}
PLAIN_DDP = """
import sys, torch, inpaint_zoo as iz
from pytorch_lightning import Callback
from tests.helpers import plain_trainer

class Watch(Callback):
    seen, scored = [], []
    def on_train_batch_start(self, trainer, model, batch, index):
        self.seen += batch["seed"].tolist()
        if trainer.global_rank == 1 and trainer.global_step == 1:
            batch["image"][:] = torch.nan
    def on_validation_batch_start(self, trainer, model, batch, index):
        self.scored += batch["name"]

model = iz.create_model("lama-tiny", generator={"blocks": 1}, average_half_life=100)
steps = {"max_steps": 3, "val_check_interval": 3, "limit_val_batches": 1.0}
trainer = plain_trainer(devices=2, strategy="ddp", **steps, callbacks=[Watch()])
trainer.fit(model, iz.InpaintingDataModule(sys.argv[1], size=64, batch_size=4))
found = (model.state_dict(), Watch.seen, Watch.scored, vars(model.progress))
torch.save(found, f"{trainer.global_rank}.pt")
"""


def assert_same_gradients(folder, expected):
    found, wanted = (
        {key: value for key, value in checkpoint_state(each).items() if key.endswith("exp_avg")}
        for each in (folder, expected)
    )
    assert found.keys() == wanted.keys()
    assert sum(bool(moment.any()) for moment in wanted.values()) > 0.9 * len(wanted)
    for key, moment in wanted.items():
        torch.testing.assert_close(
            found[key], moment, rtol=0, atol=1e-3 * moment.abs().max() + 1e-8
        )


@pytest.fixture(scope="module")
def alone(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    return iz.train("cmgan-tiny", data=photos, steps=4, overrides=NO_BATCH_STATISTICS, out=out)


def start(alone, *launcher, options=(), env=None):
    command = [*launcher, "-m", "inpaint_zoo", "train", f"--config={alone.folder}/config.yaml"]
    return subprocess.Popen([sys.executable, *command, "--out=run", *options], env=env)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("accumulate", [2, 3, 9])
def test_accumulation_gives_the_gradient_of_the_whole_batch(alone, accumulate):
    run = iz.train(alone.folder / "config.yaml", accumulate=accumulate, out="run")
    assert_same_gradients("run", alone)
    assert (run.progress.steps, run.progress.images) == (4, 16)


def test_two_devices_give_that_gradient_too_and_one_can_take_over(alone):
    environment = dict(os.environ)
    iz.train(alone.folder / "config.yaml", steps=1, out="run")
    assert iz.train(out="run", resume=True, steps=3, devices=2).progress.images == 12
    assert os.environ == environment
    run = iz.train(out="run", resume=True, steps=4)
    assert_same_gradients("run", alone)
    assert run.validation == pytest.approx(alone.validation, rel=1e-4)
    again = iz.train(alone.folder / "config.yaml", steps=1, devices=2, overwrite=True, out="run")
    assert again.progress.steps == 1
    with pytest.raises(iz.UserError, match="multiple of 3"):
        iz.train(alone.folder / "config.yaml", devices=3, out="other")


def test_so_do_two_torchrun_nodes(alone):
    shared = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    nodes = [
        start(alone, "-m", "torch.distributed.run", *shared, f"--node-rank={rank}", env=loopback)
        for rank in (0, 1)
    ]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert_same_gradients("run", alone)
    training = json.loads(Path("run/model.json").read_text())["training"]
    assert training["images"] == 16
    assert len(list(Path("run/wandb").glob("offline-run-*"))) == 1


def test_torchrun_restart_resumes_whatever_the_restart_count(photos, monkeypatch):
    """A node whose own workers did not fail keeps a restart count of 0."""

    def start_worker(agent, process_id, **options):
        monkeypatch.setenv("TORCHELASTIC_ERROR_FILE", f"/logs/{agent}/attempt_0/0/error.json")
        monkeypatch.setattr(cluster_module, "os", Mock(wraps=os, environ=os.environ))
        cluster_module.os.getpid.return_value = process_id
        return iz.train("lama-tiny", data=photos, steps=2, out="run", **options)

    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "0")
    signal_after(monkeypatch, 1)  # It interrupts every run that starts at step 0.
    with pytest.raises(SystemExit, match="143"):
        start_worker("none_first", 100)
    assert start_worker("none_first", 101, overwrite=True).progress.steps == 2
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    with pytest.raises(iz.UserError, match="already exists"):
        start_worker("none_second", 102)


def test_each_attempt_gets_its_own_id_from_a_reused_store():
    def exchange_with_delay(rank, late_rank):
        time.sleep(0.05 * (rank == late_rank))
        return exchange_attempt_id(store, rank, world_size=3)

    store = torch.distributed.HashStore()
    store.set("request/1", "token-of-a-terminated-worker")
    with ThreadPoolExecutor(3) as executor:
        attempts = [set(executor.map(exchange_with_delay, range(3), [n] * 3)) for n in range(3)]
    assert [len(attempt_ids) for attempt_ids in attempts] == [1, 1, 1]
    assert len(set.union(*attempts)) == 3


def test_a_restart_is_recognized_by_a_surviving_torchrun_agent():
    cluster = Cluster(torchrun_workers={"agent-a": 11, "replacement-agent": 12})
    assert cluster.is_restart_of(None, {"agent-a": 1, "agent-b": 2})
    assert not cluster.is_restart_of(None, {"agent-of-an-older-job": 1})
    assert not cluster.is_restart_of(None, cluster.torchrun_workers)


def test_so_do_two_tasks_in_slurm_s_environment(alone):
    job = {
        "SLURM_NTASKS": "2",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_NNODES": "1",
        "SLURM_NODEID": "0",
    }
    job |= {"SLURM_JOB_ID": "1", "SLURM_NODELIST": "127.0.0.1"}
    job |= {"MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    tasks = [
        start(alone, env=os.environ | job | {"SLURM_PROCID": n, "SLURM_LOCALID": n}) for n in "01"
    ]
    assert [task.wait(300) for task in tasks] == [0, 0]
    assert_same_gradients("run", alone)


def test_a_plain_ddp_trainer_keeps_its_processes_identical(photos):
    Path("script.py").write_text(PLAIN_DDP)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, "script.py", photos], env=environment, check=True, timeout=300)
    (state, seen, scored, progress), other = torch.load("0.pt"), torch.load("1.pt")
    torch.testing.assert_close(state, other[0], atol=0, rtol=0)
    assert len(set(seen + other[1])) == 12
    assert sorted(scored) == sorted(set(scored)) == sorted(other[2]) != []
    assert progress == other[3]
    assert (progress["skipped"], progress["images"]) == (1, 12)


def test_a_launcher_s_layout_is_read_from_the_environment(monkeypatch):
    for name, value in {"RANK": "5", "WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    assert Cluster.detect(None) == Cluster(devices=4, nodes=2, rank=5, launcher="torchrun")
    with pytest.raises(iz.UserError, match="contradicts --devices 2"):
        Cluster.detect(2)


@pytest.mark.parametrize(
    "recipe", ["cmgan-tiny", "comodgan-tiny", "lama-tiny", "context-encoder-tiny"]
)
def test_recomputing_activations_changes_nothing_but_the_memory(recipe, photos):
    def trained(recomputes):
        torch.manual_seed(0)
        model = iz.create_model(recipe, checkpoint_activations=recomputes)
        strengthen(model.generator)
        kept = []

        class Count(Callback):
            def on_train_start(self, *_):
                hooks = torch.autograd.graph.saved_tensors_hooks(
                    lambda t: kept.append(t.numel() * (not t.is_leaf)) or t, lambda t: t
                )
                model.generator.register_forward_pre_hook(lambda *_: hooks.__enter__())
                model.generator.register_forward_hook(lambda *_: hooks.__exit__())

        trainer = plain_trainer(max_steps=2, callbacks=[Count()])
        trainer.fit(model, iz.InpaintingDataModule(photos, size=64, batch_size=2))
        return model.state_dict(), sum(kept)

    (plain, all_kept), (recomputed, few_kept) = trained(False), trained(True)
    torch.testing.assert_close(recomputed, plain, atol=0, rtol=0)
    assert few_kept < 0.8 * all_kept
