"""Refusal of recipes and options that would exhaust memory or the stack, and resource errors."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo import memory
from inpaint_zoo.cli import COMMANDS, main
from inpaint_zoo.training.activation_memory import check_activation_memory
from inpaint_zoo.training.recipe import Recipe
from tests.helpers import fit, weights_of


def make_alias_bomb(template):
    lines = [f"a{level + 1}: &a{level + 1} " + template.format(level) for level in range(25)]
    return "\n".join(["a0: &a0 {key: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("generator: &g {blocks: *g}", "contains itself", id="recursive-mapping"),
        pytest.param("masks: &m [*m, *m]", "contains itself", id="recursive-list"),
        pytest.param("generator: &g {<<: *g}", "contains itself", id="recursive-merge"),
        pytest.param("generator: " + "{a: " * 40 + "1" + "}" * 40, "32 levels", id="deep"),
        pytest.param("generator: " + "{a: " * 3000 + "1" + "}" * 3000, "32 levels", id="deeper"),
        pytest.param(make_alias_bomb("[*a{0}, *a{0}]"), "100,000 values", id="alias-bomb"),
        pytest.param(make_alias_bomb("{{<<: [*a{0}, *a{0}]}}"), "32 levels", id="merge-bomb"),
        pytest.param("#" * 300_000, "exceeds 256 KiB", id="large-file"),
        pytest.param("seed: " + "9" * 5000, "not valid YAML", id="unparsable-integer"),
        pytest.param("steps: 0x" + "f" * 5000, "'steps' exceeds 64 bits", id="wide-integer"),
        ("seed: !!bool maybe", "not valid YAML"),
        ('data: "a\\0b"', "null character"),
        ("data: 2024", "put quotes around"),
        ("masks: 1.5", "put quotes around"),
        ("workers: 100000", "'workers' cannot be 100000"),
        ("generator: {class: ..Net}", "is not loaded"),
    ],
)
def test_a_pathological_recipe_is_refused(text, message):
    Path("recipe.yaml").write_text(f"base: lama-tiny\n{text}")
    with pytest.raises(iz.UserError, match=message):
        iz.create_model("recipe.yaml")


def test_overrides_have_the_limits_of_a_file():
    cyclic = {}
    cyclic["blocks"] = cyclic
    for overrides in ("generator=&g {blocks: *g}", "a." * 3000 + "a=1", {"generator": cyclic}):
        with pytest.raises(iz.UserError, match="32 levels"):
            iz.create_model("lama-tiny", overrides)
    with pytest.raises(iz.UserError, match="contains itself"):
        iz.train("lama-tiny", masks=cyclic, out="run")


def test_a_long_chain_of_bases_is_refused():
    Path("0.yaml").write_text("base: lama-tiny")
    for index in range(1, 41):
        Path(f"{index}.yaml").write_text(f"base: {index - 1}.yaml")
    assert Recipe.load("20.yaml").settings.size == 64
    with pytest.raises(iz.UserError, match=r"40\.yaml has a chain of more than 32 bases"):
        Recipe.load("40.yaml")


@pytest.mark.parametrize("name", ["2024-06-01", "2024-13-01"])
def test_a_date_is_a_directory_name(name):
    Path("recipe.yaml").write_text(f"base: lama-tiny\ndata: {name}")
    settings = Recipe.load("recipe.yaml").changed(f"test={name}").settings
    assert (settings.data, settings.test) == (name, name)


def test_aliases_and_merge_keys_are_expanded():
    Path("recipe.yaml").write_text(
        "base: lama-tiny\ngenerator_optimizer: &adam {learning_rate: 0.5}\n"
        "discriminator_optimizer: {<<: *adam, clip: 2}"
    )
    optimizer = iz.create_model("recipe.yaml").discriminator_optimizer
    assert (optimizer.learning_rate, optimizer.clip) == (0.5, 2)


@pytest.fixture
def container_limit(monkeypatch):
    Path("memory.max").write_text(f"{2**30}\n")
    monkeypatch.setattr(memory, "CGROUP_LIMIT_FILES", ["memory.max", "missing"])


@pytest.mark.parametrize(
    ("recipe", "option", "message"),
    [
        ("lama-tiny", "batch_size=100000000", "can use 1.0 GiB. Lower --batch-size"),
        ("context-encoder-tiny", "generator.width=100000", "layer counts in 'generator'"),
        ("context-encoder-tiny", f"generator.width={2**63}", "exceeds 2**63 bytes"),
        ("cmgan-tiny", f"generator.latent_size={2**61}", "exceeds 2**63 bytes"),
        ("lama-tiny", "discriminator.width=100000000", "layer counts in 'discriminator'"),
        ("lama-tiny", "generator.blocks=100000000", "5,000 parameter tensors"),
    ],
)
def test_a_huge_option_is_refused_before_anything_is_written(
    recipe, option, message, refused, photos, container_limit
):
    arguments = ["--model", recipe, "--data", photos, "--steps=1", "--out=run", "--set", option]
    assert message in refused("train", *arguments)
    assert not Path("run").exists()


def test_the_memory_limit_follows_ulimit(monkeypatch):
    resource = pytest.importorskip("resource")
    limits = {resource.RLIMIT_AS: 12345, resource.RLIMIT_DATA: resource.RLIM_INFINITY}
    monkeypatch.setattr(resource, "getrlimit", lambda key: (limits[key], resource.RLIM_INFINITY))
    assert memory.get_memory_limit() == 12345


def raise_error(error):
    raise error


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: bytes(2**60),
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**58),
        lambda: torch.empty(2**40, 2**40),
        lambda: cv2.resize(np.zeros((2, 2), np.uint8), (2**30, 2**30)),
        lambda: raise_error(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")),
        lambda: raise_error(OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))),
    ],
)
def test_a_failed_allocation_is_one_message_with_the_command_s_options(
    allocate, refused, monkeypatch
):
    monkeypatch.setitem(COMMANDS, "train", lambda **options: allocate())
    assert refused("train", "--out=run").startswith("error: Out of memory. Lower --batch-size")


def test_any_other_runtime_error_keeps_its_traceback(monkeypatch):
    monkeypatch.setitem(COMMANDS, "list", lambda: torch.zeros(2) + torch.zeros(3))
    with pytest.raises(RuntimeError, match="must match"):
        main(["list"])


@pytest.mark.parametrize(("argument", "unbuffered"), [("list", ""), ("list", "1"), ("--help", "")])
def test_a_closed_pipe_ends_a_command_silently(argument, unbuffered):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = subprocess.run(
        [sys.executable, "-m", "inpaint_zoo", argument],
        stdout=write_descriptor,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, b"")


def test_a_cpu_step_that_cannot_fit_is_refused_unless_it_is_accumulated(container_limit):
    model = iz.create_model("lama-tiny")
    state, random_state = weights_of(model), torch.get_rng_state()
    with pytest.raises(iz.UserError, match=r"8,192 images of 64 px .* raise --accumulate"):
        check_activation_memory(model, 8192, 64, torch.float32)
    model.accumulate = 64
    check_activation_memory(model, 8192, 64, torch.float32)
    assert torch.equal(weights_of(model), state)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert model.generator.training


def test_a_jitter_that_exceeds_the_image_is_refused(photos):
    with pytest.raises(iz.UserError, match="'jitter' is 100000"):
        fit(iz.create_model("lama-tiny", "losses.perceptual.jitter=100000"), photos, max_steps=1)
