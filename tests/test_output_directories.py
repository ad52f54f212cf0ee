"""`benchmark`, `freeze`, `pack` and `study` replace only their own files, and leak no paths."""

import json
import os
import re
import shutil
import stat
from pathlib import Path

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.benchmarking.report import plots
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.files import lock_output_directory
from inpaint_zoo.generators import PyramidFill
from inpaint_zoo.path_redaction import redact_paths
from tests.fault_injection import read_tree
from tests.helpers import ROOT, write_photos

TEST_OPTIONS = ["--masks=border", "--size=16", "--out=out"]
BENCHMARK = ["benchmark", "--test=images", "--metrics=mse", *TEST_OPTIONS]
COMMANDS = {
    "benchmark": BENCHMARK,
    "freeze": ["freeze", "images", *TEST_OPTIONS],
    "pack": ["pack", "images", "--out=out"],
    "study": ["study", "--models", "telea", "pyramid", "--test=images", *TEST_OPTIONS],
}
BENCHMARK_OPTIONS = {"test": "images", "masks": "border", "size": 16, "metrics": ["mse"]}


@pytest.fixture(autouse=True)
def images(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setattr(plots, "_plot", lambda *arguments, **options: "")
    return write_photos(Path("images"), 5)


def list_output_files():
    return [path for path in Path("out").rglob("[!.]*") if path.is_file()]


@pytest.mark.parametrize("command", ["benchmark", "pack"])
def test_notes_that_the_user_wrote_or_edited_are_kept(command, images, run):
    arguments = [*COMMANDS[command], "--overwrite"]
    run(*arguments)
    Path("out/notes.txt").write_text("mine")
    run(*arguments)
    (images / "broken.png").write_text("not an image")
    run(*arguments)
    assert "images/broken.png" in Path("out/notes-2.txt").read_text()
    Path("out/notes-2.txt").write_text("edited")
    run(*arguments)
    assert Path("out/notes-3.txt").exists()
    (images / "broken.png").unlink()
    run(*arguments)
    notes = {path.name: path.read_text() for path in Path("out").glob("notes*")}
    assert (notes.pop("notes.txt"), notes.pop("notes-2.txt")) == ("mine", "edited")
    assert not any("broken.png" in text for text in notes.values())


def test_resumed_run_recalls_only_its_own_notes():
    directory, earlier, resumed = Path("out"), Remarks(), Remarks()
    with lock_output_directory(directory):
        (directory / "notes.txt").write_text("mine")
        earlier.add("warning")
        earlier.write(directory)
    resumed.recall(directory)
    assert list(resumed) == ["warning"]


@pytest.mark.parametrize(
    ("earlier_command", "command", "name"),
    [
        ("pack", "pack", "train/mine-0001.tar"),
        ("pack", "pack", "train/000001.tar"),
        ("pack", "pack", "val/mine.index.json"),
        ("freeze", "freeze", "inputs/mine.png"),
        ("study", "freeze", "manifest.json"),
        ("pack", "study", "key.json"),
        ("pack", "benchmark", "index.html"),
        ("pack", "benchmark", "cache.sqlite"),
    ],
)
def test_overwrite_refuses_a_foreign_file(earlier_command, command, name, run, refused):
    run(*COMMANDS[earlier_command])
    Path("out", name).write_text("mine")
    expected_tree = read_tree("out")
    assert f"did not write out/{name}" in refused(*COMMANDS[command], "--overwrite")
    assert read_tree("out") == expected_tree


@pytest.mark.parametrize(("command", "fixture"), [("freeze", "frozen-set"), ("pack", "shards")])
def test_output_of_0_4_0_is_replaced_but_files_added_to_it_are_not(command, fixture, run, refused):
    shutil.copytree(ROOT / "tests/fixtures/format-1" / fixture, "out")
    stale_directory = Path("out/.partial-k3x_9abc")
    write_photos(stale_directory, 1)
    foreign_file = Path("out/train/000001.tar" if command == "pack" else "out/images/mine.png")
    foreign_file.write_text("mine")
    assert str(foreign_file) in refused(*COMMANDS[command], "--overwrite")
    foreign_file.unlink()
    run(*COMMANDS[command], "--overwrite")
    run(*COMMANDS[command], "--out=fresh")
    assert not stale_directory.exists()
    assert read_tree("out").keys() == read_tree("fresh").keys()


def test_edited_report_is_replaced_only_with_overwrite(run, refused):
    run(*BENCHMARK)
    Path("out/table.tex").write_text("edited")
    assert "out/table.tex changed" in refused(*BENCHMARK)
    assert Path("out/table.tex").read_text() == "edited"
    run(*BENCHMARK, "--overwrite")
    assert "tabular" in Path("out/table.tex").read_text()


def test_foreign_run_directory_is_refused(run, refused):
    run(*BENCHMARK)
    Path("out/runs/lama-tiny").mkdir(parents=True)
    Path("out/runs/lama-tiny/model.json").write_text("mine")
    write_photos(Path("training"), 4, first=10)
    options = ["--models=lama-tiny", "--data=training", "--steps=1", "--size=32", "--overwrite"]
    assert "did not write" in refused(*BENCHMARK, *options)
    assert Path("out/runs/lama-tiny/model.json").read_text() == "mine"


def test_damaged_cache_can_be_deleted(run, refused):
    run(*BENCHMARK)
    Path("out/benchmark.json").unlink()
    Path("out/cache.sqlite").write_text("not a database" * 20)
    assert "cache.sqlite is damaged" in refused(*BENCHMARK)
    Path("out/cache.sqlite").unlink()
    run(*BENCHMARK)


def test_running_benchmark_locks_out_every_command(refused):
    messages = []

    def start_other_commands(image, mask):
        if not messages:
            messages.extend(refused(*arguments, "--overwrite") for arguments in COMMANDS.values())
        return image

    iz.benchmark({"model": start_other_commands}, out="out", progress=False, **BENCHMARK_OPTIONS)
    assert len(messages) == 4 and all("Another process" in message for message in messages)


@pytest.mark.parametrize("command", COMMANDS)
def test_files_follow_the_umask_and_keep_their_mode(command, run):
    def get_modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in list_output_files()}

    original_umask = os.umask(0o002)
    try:
        run(*COMMANDS[command])
    finally:
        os.umask(original_umask)
    assert get_modes() == {0o664}
    for path in list_output_files():
        path.chmod(0o600)
    run(*COMMANDS[command], "--overwrite")
    assert get_modes() == {0o600}


@pytest.mark.parametrize("command", COMMANDS)
def test_long_and_non_utf_8_file_names_are_accepted(command, images, run):
    (images / "photo00.png").rename(images / ("a" * 246 + ".png"))
    (images / "photo03.png").rename(images / os.fsdecode(b"caf\xe9.png"))
    run(*COMMANDS[command])
    run(*COMMANDS[command], "--overwrite")


@pytest.mark.parametrize("command", ["benchmark", "freeze", "pack"])
def test_unreadable_images_are_counted_and_a_majority_is_refused(command, images, run, refused):
    (images / "broken.png").write_text("not an image")
    assert "Skipped 1 unreadable image among 6" in run(*COMMANDS[command])
    for index in range(9):
        (images / f"broken{index}.png").write_text("not an image")
    assert "Most photos" in refused(*COMMANDS[command], "--overwrite")


@pytest.mark.parametrize("command", COMMANDS)
def test_output_has_no_absolute_path(command, images, run, tmp_path):
    directory = shutil.copytree(images, tmp_path / "private directory" / "my images")
    (directory / "nested").mkdir()
    (directory / "nested/broken.png").write_text("not an image")
    run(*(argument.replace("images", str(directory)) for argument in COMMANDS[command]))
    content = b"".join(path.read_bytes() for path in list_output_files())
    assert b"private" not in content and tmp_path.name.encode() not in content
    assert command == "study" or b"my images/nested/broken.png" in content


def test_weights_with_equal_names_are_reported_without_absolute_paths(tmp_path):
    paths = [tmp_path / parent / "runs/model" for parent in ("a", "b")]
    for path in paths:
        iz.save(PyramidFill(), path)
    result = iz.benchmark(paths, out="out", **BENCHMARK_OPTIONS)
    assert result.models[:2] == ["a/runs/model", "b/runs/model"]
    # 0.4.0 stored the absolute paths as the names.
    contents_file = Path("out/benchmark.json")
    contents = json.loads(contents_file.read_text()) | {"entries": list(map(str, paths))}
    contents_file.write_text(json.dumps(contents))
    assert iz.benchmark(paths, out="out", **BENCHMARK_OPTIONS).scores == result.scores


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cannot read {0}/data/a b/c.png: no.", "Cannot read data/a b/c.png: no."),
        ("'{0}/my masks/c.png' and {0}/data.", "'c.png' and data."),
        ("{0}/data2/c.png, black:/missing/masks", "c.png, black:masks"),
        (
            "train/ and/or 1 / 2, https://example.org/a",
            "train/ and/or 1 / 2, https://example.org/a",
        ),
    ],
)
def test_redact_paths(text, expected, tmp_path):
    (tmp_path / "my masks").mkdir()
    assert redact_paths(text.format(tmp_path), [tmp_path / "data"]) == expected


def test_report_states_the_dtype_of_each_model():
    models = {
        "reduced": iz.Inpainter(lambda image, mask, noise: image, dtype=torch.bfloat16),
        "function": lambda image, mask: image,
    }
    hardware = iz.benchmark(models, out="out", **BENCHMARK_OPTIONS).protocol["Hardware"]
    assert re.search("reduced[^;]* ran in bfloat16; function[^;]* ran in float32", hardware)


def test_outpainting_report_keeps_an_edited_table():
    options = {"test": "images", "size": 16, "harmonized": 0, "out": "out"}
    iz.outpainting_report(["telea"], **options)
    Path("out/table3.csv").write_text("edited")
    with pytest.raises(iz.UserError, match=r"table3\.csv changed"):
        iz.outpainting_report(["telea"], **options)
    iz.outpainting_report(["telea"], overwrite=True, **options)
    assert "telea" in Path("out/table3.csv").read_text()
