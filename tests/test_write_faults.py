"""Each write of `benchmark`, `freeze`, `pack` and `study` fails, and the advice then works."""

import json
from itertools import product
from pathlib import Path

import pytest

import inpaint_zoo as iz
from inpaint_zoo.benchmarking import scoring
from inpaint_zoo.benchmarking.report import plots, writing
from inpaint_zoo.data import Corpus
from inpaint_zoo.files import LOCK, MARKER
from inpaint_zoo.training.folder import PENDING_DIRECTORY
from tests.fault_injection import (
    follow_advice,
    iterate_disk_full_faults,
    iterate_kill_states,
    list_partial_files,
    read_tree,
    run_command,
)
from tests.helpers import write_json, write_photos

OUTPUT_DIRECTORY = Path("out")
TEST_OPTIONS = ["--masks=border", "--size=16"]
# Each command, and the options with which an earlier run wrote other files.
COMMANDS = {
    "benchmark": (["benchmark", "--test=few", "--metrics=mse", *TEST_OPTIONS], ["--seed=1"]),
    "freeze": (["freeze", "few", *TEST_OPTIONS], ["--masks=wide"]),
    "pack": (["pack", "many"], ["--megabytes=0.001"]),
    "study": (["study", "--models", "telea", "pyramid", "--test=few", *TEST_OPTIONS], []),
}


@pytest.fixture(autouse=True)
def inputs(monkeypatch):
    """Each data set has an unreadable image, so that the notes file is written too."""
    for name, image_count in (("few", 2), ("many", 4)):
        (write_photos(Path(name), image_count) / "broken.png").write_text("not an image")
    # These take most of a small benchmark's time, and create no file.
    monkeypatch.setattr(scoring, "_flops", lambda *arguments: 0.0)
    monkeypatch.setattr(writing, "gallery", lambda *arguments: [])
    monkeypatch.setattr(plots, "_plot", lambda *arguments, **options: "")


def read_output():
    """Return the output's files. Those with timings or random tokens are reduced to a check."""
    tree = read_tree(OUTPUT_DIRECTORY)
    files = {name: content for name, (_, content) in tree.items() if content is not None}
    if "key.json" in files:
        assert json.loads(files["key.json"])["study"].encode() in files["vote.html"]
    if "index.html" in files:
        assert files["index.html"].rstrip().endswith(b"</html>")
    variable_names = ("key.json", "vote.html", "index.html", "cache.sqlite", MARKER, LOCK)
    return {
        name: None if name in variable_names else content
        for name, content in files.items()
        if not name.startswith(("key-replaced-", "wandb/"))
    }


def prepare_command(command, is_overwriting):
    """Return the arguments and their expected output, and create any earlier output."""
    arguments, earlier_options = COMMANDS[command]
    arguments = [*arguments, f"--out={OUTPUT_DIRECTORY}"]
    assert follow_advice(arguments) == []
    expected_output = read_output()
    OUTPUT_DIRECTORY.rename("reference")
    if is_overwriting:
        assert follow_advice([*arguments, *earlier_options]) == []
        (OUTPUT_DIRECTORY / "mine.txt").write_bytes(b"mine")
        return [*arguments, "--overwrite"], expected_output | {"mine.txt": b"mine"}
    return arguments, expected_output


@pytest.mark.parametrize(
    ("command", "is_overwriting"), [*product(COMMANDS, [False]), ("study", True)]
)
def test_advice_after_a_full_disk_works(command, is_overwriting):
    arguments, expected_output = prepare_command(command, is_overwriting)
    for result in iterate_disk_full_faults(arguments, OUTPUT_DIRECTORY):
        assert result.exit_status == 1, result.output
        assert result.error.startswith("error: Cannot write out")
        assert result.error.endswith("Free disk space, then run the same command again.")
        assert "partial" not in result.error
        assert list_partial_files(OUTPUT_DIRECTORY) == []
        assert follow_advice(arguments) == []
        assert read_output() == expected_output


@pytest.mark.parametrize(
    ("command", "is_overwriting"), [*product(COMMANDS, [True]), ("freeze", False), ("pack", False)]
)
def test_command_can_be_repeated_after_a_kill(command, is_overwriting):
    arguments, expected_output = prepare_command(command, is_overwriting)
    for _ in iterate_kill_states(arguments, OUTPUT_DIRECTORY):
        assert follow_advice(arguments) == []
        assert list_partial_files(OUTPUT_DIRECTORY) == []
        assert read_output() == expected_output


def test_full_disk_at_a_staging_directory_or_lock_file():
    arguments, expected_output = prepare_command("study", is_overwriting=False)
    for result in iterate_disk_full_faults(arguments, OUTPUT_DIRECTORY, include_staging=True):
        assert result.error.startswith("error: Cannot write out"), result.output
        assert list_partial_files(OUTPUT_DIRECTORY) == []
        assert follow_advice(arguments) == []
        assert read_output() == expected_output


@pytest.mark.parametrize("command", ["freeze", "pack"])
def test_killed_command_leaves_a_complete_data_set_or_a_refusal(command):
    def read_data_set():
        if command == "pack":
            splits = Corpus(OUTPUT_DIRECTORY).splits
            return [sorted(each.files) for each in (splits.train, splits.validation, splits.test)]
        cases = Corpus(None, OUTPUT_DIRECTORY).test_cases(None, None, 0)
        return list(cases.names), cases.kinds

    arguments, _ = prepare_command(command, is_overwriting=True)
    valid_data_sets = [read_data_set()]
    actual_data_sets, refusal_count = [], 0
    for _ in iterate_kill_states(arguments, OUTPUT_DIRECTORY):
        try:
            actual_data_sets.append(read_data_set())
        except iz.UserError as error:
            assert "again" in str(error)
            refusal_count += 1
    follow_advice(arguments)
    valid_data_sets.append(read_data_set())
    assert refusal_count and all(each in valid_data_sets for each in actual_data_sets)


def test_votes_for_a_replaced_study_are_counted_after_a_kill_at_any_point():
    arguments, _ = prepare_command("study", is_overwriting=True)
    key = json.loads((OUTPUT_DIRECTORY / "key.json").read_text())
    votes = {name: next(iter(question["options"])) for name, question in key["questions"].items()}
    ballot = {"format": 1, "study": key["study"], "voter": "a", "saved": 0, "votes": votes}
    write_json(Path("votes.json"), ballot)
    for _ in iterate_kill_states(arguments, OUTPUT_DIRECTORY):
        assert "Voters: 1" in run_command(["tally", OUTPUT_DIRECTORY, "votes.json"]).output


def test_benchmark_completes_a_save_that_was_killed_after_its_commit():
    """The other writes of a run are those of `train`, which has its own fault injection test."""
    arguments = [
        *("benchmark", "--models=context-encoder-rec-tiny", "--data=many", "--test=few"),
        *("--metrics=mse", "--masks=border", "--steps=1", "--set=validation_metrics=[psnr]"),
        f"--out={OUTPUT_DIRECTORY}",
    ]
    write_photos(Path("many"), 4, first=10)
    run_directory, scores = OUTPUT_DIRECTORY / "runs/context-encoder-rec-tiny", set()
    for _ in iterate_kill_states(arguments, OUTPUT_DIRECTORY):
        if all((run_directory / name).exists() for name in ("last.ckpt", PENDING_DIRECTORY)):
            assert follow_advice(arguments) == []
            assert list_partial_files(OUTPUT_DIRECTORY) == []
            scores.add((OUTPUT_DIRECTORY / "scores.csv").read_text())
    assert len(scores) == 1
