"""A benchmark that trains each recipe with several seeds."""

import csv
import re
import shutil
import statistics
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import inpaint_zoo as iz
from inpaint_zoo.benchmarking import store
from inpaint_zoo.benchmarking.train_seeds import assign_run_names
from inpaint_zoo.errors import UserError
from inpaint_zoo.metrics.pixels import MSE
from inpaint_zoo.pretrained.embedders import EMBEDDERS
from tests.helpers import compile_latex_table
from tests.test_migrations import BENCHMARK_OPTIONS, FIXTURES

RECIPE = "context-encoder-rec-tiny"
RUN_NAMES = {0: RECIPE, 1: f"{RECIPE}-seed1", 2: f"{RECIPE}-seed2"}


def read_rows(file):
    with file.open(newline="", encoding="utf-8") as opened:
        return list(csv.DictReader(opened))


@pytest.fixture(scope="module", autouse=True)
def disable_wandb():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_MODE", "disabled")
        yield


@pytest.fixture(scope="module")
def options(photos, held_out):
    return {"data": photos, "test": held_out, "steps": 1, "masks": "wide", "metrics": ["mse"]}


@pytest.fixture(scope="module")
def one_seed(options, tmp_path_factory):
    return iz.benchmark([RECIPE], out=tmp_path_factory.mktemp("one-seed"), **options)


@pytest.fixture(scope="module")
def three_seeds(options, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("three-seeds")
    return iz.benchmark([RECIPE], train_seeds=[2, 0, 1], out=output_directory, **options)


def test_each_seed_scores_as_its_run_does_on_the_unchanged_test_set(one_seed, three_seeds, options):
    runs = sorted(three_seeds.folder.glob("runs/*"))
    assert [run.name for run in runs] == list(RUN_NAMES.values())
    separate = iz.benchmark(runs, test=options["test"], masks="wide", metrics=["mse"])
    assert separate.caption("wide") == three_seeds.caption("wide") == one_seed.caption("wide")
    expected = [separate.score(name, "wide", "mse") for name in separate.models]
    assert len({score.value for score in expected}) == 5

    scores, by_seed = (read_rows(three_seeds.folder / f"{n}.csv") for n in ("scores", "by-seed"))
    assert list(scores[0]) == ["model", "masks", "metric", "value", "low", "high", "n"]
    assert list(by_seed[0]) == [*scores[0], "seed"]
    assert [(row["model"], row["seed"]) for row in by_seed] == [
        *((RECIPE, seed) for seed in "012"),
        ("telea", ""),
        ("pyramid", ""),
    ]
    for row, score in zip(by_seed, expected, strict=True):
        assert [float(row[key]) for key in ("value", "low", "high")] == pytest.approx(score[3:6])
    assert [(row["model"], row["n"]) for row in scores] == [(n, "4") for n in one_seed.models]
    values = [score.value for score in expected[:3]]
    assert float(scores[0]["value"]) == pytest.approx(statistics.fmean(values))
    assert three_seeds.compute_seed_sd(RECIPE, "wide", "mse") == pytest.approx(
        statistics.stdev(values)
    )


def test_a_seed_trains_the_same_weights_as_the_train_command(three_seeds, options):
    settings = {key: options[key] for key in ("data", "test", "steps", "masks")}
    run = iz.train(RECIPE, seed=2, out="run", **settings)
    torch.testing.assert_close(
        load_file(three_seeds.folder / "runs" / RUN_NAMES[2] / "model.safetensors"),
        load_file(run.folder / "model.safetensors"),
    )


def test_the_report_states_what_its_verdicts_cover(one_seed, three_seeds):
    assert [run.name for run in one_seed.folder.glob("runs/*")] == [RECIPE]
    for result, is_single in ((one_seed, True), (three_seeds, False)):
        page = (result.folder / "index.html").read_text(encoding="utf-8")
        for text in (page, repr(result), result._repr_html_()):
            assert ("for these weights, not for the recipes" in text) == is_single
            assert ("covers 3 training seeds" in text) != is_single
        assert ("not of training seeds" in page) == is_single
        # Four gallery rows of the input, three entries and the target, and two plots.
        assert page.count("<img") == 4 * 5 + 2


@pytest.fixture
def scored_batch_sizes(monkeypatch):
    batch_sizes, compare = [], MSE.compare

    def record_compare(metric, predictions, *arguments):
        batch_sizes.append(len(predictions))
        return compare(metric, predictions, *arguments)

    monkeypatch.setattr(MSE, "compare", record_compare)
    return batch_sizes


def test_adding_a_seed_reuses_results_and_dropping_one_is_refused(
    one_seed, three_seeds, options, scored_batch_sizes, tmp_path
):
    output_directory = shutil.copytree(one_seed.folder, tmp_path / "out", symlinks=True)
    options = options | {"models": [RECIPE], "out": output_directory}
    with pytest.raises(UserError, match="would lose the training seeds 0"):
        iz.benchmark(train_seeds=[1], **options)

    checkpoint = output_directory / "runs" / RECIPE / "last.ckpt"
    modified_time = checkpoint.stat().st_mtime_ns
    result = iz.benchmark(train_seeds=[0, 1], **options)
    assert sum(scored_batch_sizes) == 4
    assert checkpoint.stat().st_mtime_ns == modified_time
    expected = three_seeds.compute_seed_scores(RECIPE, "wide", "mse")
    assert result.compute_seed_scores(RECIPE, "wide", "mse") == {0: expected[0], 1: expected[1]}

    with pytest.raises(UserError, match=r"would lose the training seeds 1.*--train-seeds 0 1"):
        iz.benchmark(**options)
    with pytest.raises(UserError, match="would lose the training seeds 0, 1"):
        iz.benchmark(**options | {"models": [checkpoint.parent]})
    assert [row["seed"] for row in read_rows(output_directory / "by-seed.csv")][:2] == ["0", "1"]


def test_adding_a_seed_to_a_0_4_0_benchmark_reuses_its_run(scored_batch_sizes, monkeypatch):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    stored_scores = read_rows(Path("benchmark/scores.csv"))
    with pytest.raises(UserError, match="would lose the training seeds 0 of lama-small"):
        iz.benchmark("lama-small", train_seeds=[1], **BENCHMARK_OPTIONS)

    iz.benchmark("lama-small", train_seeds=[0, 1], **BENCHMARK_OPTIONS)
    image_count = int(stored_scores[0]["n"])
    # 0.4.0 recorded no metric versions or revisions, so its scores are computed again.
    assert sum(scored_batch_sizes) == 4 * image_count
    by_seed = read_rows(Path("benchmark/by-seed.csv"))
    assert [float(row["value"]) for row in by_seed if row["seed"] != "1"] == pytest.approx(
        [float(row["value"]) for row in stored_scores], rel=1e-3
    )
    checkpoint = Path("benchmark/runs/lama-small/last.ckpt")
    assert checkpoint.read_bytes() == (FIXTURES / checkpoint).read_bytes()

    for owner, name in ((MSE, "version"), (store, "INFERENCE_VERSION")):
        scored_batch_sizes.clear()
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, 2)
            iz.benchmark("lama-small", train_seeds=[0, 1], **BENCHMARK_OPTIONS)
        assert sum(scored_batch_sizes) == 4 * image_count


def test_target_features_are_computed_once_for_all_seeds(
    three_seeds, options, tmp_path, monkeypatch
):
    batch_sizes = []

    class ChannelMeans(torch.nn.Module):
        def forward(self, images):
            batch_sizes.append(len(images))
            return images.mean((2, 3))

    monkeypatch.setitem(EMBEDDERS, "dinov2", ChannelMeans)
    output_directory = shutil.copytree(three_seeds.folder, tmp_path / "out", symlinks=True)
    options = options | {"metrics": ["mse", "kd-dinov2"], "out": output_directory}
    result = iz.benchmark([RECIPE], train_seeds=range(3), **options)
    # The targets, three seeds and two baselines, with four images each.
    assert sum(batch_sizes) == 4 * (1 + 3 + 2)
    assert result.compute_seed_sd(RECIPE, "wide", "kd-dinov2") > 0


def test_the_paper_table_gives_the_standard_deviation_only_with_several_seeds(
    one_seed, three_seeds
):
    by_seed = read_rows(three_seeds.folder / "by-seed.csv")
    values = [float(row["value"]) for row in by_seed if row["model"] == RECIPE]
    tables = [(result.folder / "table.tex").read_text() for result in (one_seed, three_seeds)]
    rows = [re.search(r"Context Encoder, rec\. only \(tiny\).*", table)[0] for table in tables]
    assert re.findall(r"0\.\d{5}", rows[0]) == [f"{values[0]:.5f}"]
    assert re.findall(r"0\.\d{5}", rows[1]) == [
        f"{statistics.fmean(values):.5f}",
        f"{statistics.stdev(values):.5f}",
    ]
    assert "no standard deviation" in tables[0]
    assert "standard deviation over 3 training seeds" in tables[1]
    compile_latex_table(three_seeds.folder / "table.tex")


def test_invalid_seeds_are_refused_before_training(three_seeds, photos, refused, tmp_path):
    command = ("benchmark", "--data", photos, "--steps=1", "--metrics=mse", "--models")
    options = ("--out=out", "--train-seeds", 0, 1)
    assert "duplicates (1)" in refused(*command, RECIPE, *options, 1)
    assert "invalid int value" in refused(*command, RECIPE, *options, "two")
    assert "Add a recipe to --models" in refused(*command, "telea", *options)
    for train_seeds in (3, [], [0.5], "01"):
        with pytest.raises(UserError, match="non-empty list of integers"):
            iz.benchmark([RECIPE], train_seeds=train_seeds, steps=1, out="out")
    assert not (tmp_path / "out").exists()

    shutil.copytree(three_seeds.folder, tmp_path / "out", symlinks=True)
    weights = tmp_path / "out/runs" / RUN_NAMES[1]
    assert "would replace" in refused(*command, RECIPE, weights, *options, "--overwrite")


def test_two_recipes_cannot_share_a_run_directory():
    with pytest.raises(UserError, match="both be trained into runs/a-seed1"):
        assign_run_names(["a", "a-seed1"], [0, 1], default_seed=0)
