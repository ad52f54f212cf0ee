"""Intervals, winners and the breakdown by hole share."""

import numpy as np
import pytest
from scipy import stats

from inpaint_zoo.benchmarking.report.verdicts import format_verdict
from inpaint_zoo.benchmarking.scores import Scoreboard
from inpaint_zoo.benchmarking.scoring import Measurements
from inpaint_zoo.intervals import compute_crossed_interval, share_interval
from inpaint_zoo.metrics import statistics


def board(metric, shares=None, **values):
    found = Measurements(
        values={(m, "wide", metric): np.array(v, float) for m, v in values.items()}
    )
    found.hole_shares["wide"] = shares
    return Scoreboard(list(values), ["wide"], [metric], found)


# Shaped like real scores: MSE and LPIPS lean to the right, SSIM to the left.
POPULATIONS = {
    "psnr": stats.gamma(4, 12, 2.5),
    "ssim": stats.beta(8, 2),
    "mse": stats.gamma(1, 0, 0.01),
    "lpips-vgg": stats.beta(2, 8),
    "new-objects": stats.bernoulli(0.08),
}


@pytest.mark.parametrize("metric", POPULATIONS)
@pytest.mark.parametrize("photos", [50, 400])
def test_intervals_cover_the_truth(metric, photos):
    population = POPULATIONS[metric]
    samples = population.rvs((2000, photos), random_state=0)
    scores = (board(metric, a=sample).score("a", "wide", metric) for sample in samples)
    assert 0.92 <= np.mean([s.low <= population.mean() <= s.high for s in scores]) <= 0.98


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_a_share_s_interval_is_wilson_s(hits):
    expected = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert share_interval(hits / 20, 20) == pytest.approx(tuple(expected), abs=1e-6)


def test_pairing_finds_a_small_steady_lead_that_the_intervals_hide():
    rng = np.random.default_rng(0)
    difficulty = rng.normal(25, 5, 100)
    a, b = difficulty + rng.normal(0.2, 0.1, 100), difficulty
    scores = board("psnr", a=a, b=b)
    assert scores.score("a", "wide", "psnr").low < scores.score("b", "wide", "psnr").value
    assert scores.winner("wide", "psnr") == "a"
    gap = scores.difference("b", "wide", "psnr")
    assert (gap.low, gap.high) == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert board("mse", a=a, b=b).winner("wide", "mse") == "b"


def test_equals_rarely_have_a_winner_and_twins_or_one_photo_never():
    rng = np.random.default_rng(0)
    boards = (
        board("psnr", **dict(zip("abc", rng.normal(size=(3, 60)), strict=True))) for _ in range(400)
    )
    assert np.mean([each.winner("wide", "psnr") is not None for each in boards]) < 0.05
    assert board("psnr", a=[1, 2], b=[1, 2], c=[-9, -8]).leaders("wide", "psnr") == ["a", "b"]
    assert board("psnr", a=[9], b=[1]).winner("wide", "psnr") is None


def test_scores_are_binned_by_tenths_of_the_hole_share():
    bins = board("mse", [0.05, 0.3, 0.39, 1.0], a=[1, 2, 4, 8]).by_hole_share("a", "wide", "mse")
    found = {edges: (score.value, score.n) for edges, score in bins.items()}
    assert found == {(0, 0.1): (1, 1), (0.3, 0.4): (3, 2), (0.9, 1): (8, 1)}


def create_seed_board(metric, **matrices):
    """A matrix is a recipe's `(seeds, images)` values, and a vector is an entry without seeds."""
    result = board(metric, **{name: np.atleast_2d(v).mean(0) for name, v in matrices.items()})
    for name, values in matrices.items():
        if values.ndim == 2:
            result.measurements.seed_values[name, "wide", metric] = dict(enumerate(values))
    return result


def measure_coverage(intervals, expected):
    return np.mean([low <= expected <= high for low, high in intervals])


def sample_crossed_values(rng, seed_count, seed_sd, image_count=50):
    """Return values with expectation 0, and with skewed image effects."""
    image_effects = rng.gamma(4, 0.5, image_count) - 2
    residuals = rng.normal(0, 0.3, (seed_count, image_count))
    return rng.normal(0, seed_sd, (seed_count, 1)) + image_effects + residuals


@pytest.mark.parametrize("seed_count", [2, 3, 5])
@pytest.mark.parametrize("seed_sd", [0, 0.3, 3])
def test_crossed_intervals_cover_the_expectation_over_seeds_and_images(seed_count, seed_sd):
    rng = np.random.default_rng(0)
    samples = [sample_crossed_values(rng, seed_count, seed_sd) for _ in range(1000)]
    coverage = measure_coverage(map(compute_crossed_interval, samples), 0)
    # 0.93 is three standard errors below 0.95. The method is exact where the seeds dominate.
    assert 0.93 <= coverage <= (0.975 if seed_sd == 3 else 1)


def test_a_crossed_interval_reduces_to_student_s_if_one_factor_is_constant():
    values = np.random.default_rng(0).normal(size=7)
    expected = pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    matrix = np.tile(values, (3, 1))
    assert compute_crossed_interval(matrix) == expected
    assert compute_crossed_interval(matrix.T) == expected


def test_a_crossed_interval_matches_a_two_way_anova_by_least_squares():
    values = sample_crossed_values(np.random.default_rng(0), 3, 0.3, image_count=10)
    seed_columns, image_columns = np.repeat(np.eye(3), 10, 0), np.tile(np.eye(10), (3, 1))

    def compute_residual_sum(*columns):
        design = np.hstack(columns)
        return np.square(values.ravel() - design @ np.linalg.pinv(design) @ values.ravel()).sum()

    residual_sum = compute_residual_sum(seed_columns, image_columns)
    ms_seed = (compute_residual_sum(image_columns) - residual_sum) / 2
    ms_image = (compute_residual_sum(seed_columns) - residual_sum) / 9
    # 4.303 and 2.262 are the tabulated quantiles for 2 and 9 degrees of freedom.
    margin = np.sqrt((4.303**2 * ms_seed + 2.262**2 * (ms_image - residual_sum / 18)) / 30)
    expected = (values.mean() - margin, values.mean() + margin)
    assert compute_crossed_interval(values) == pytest.approx(expected, abs=1e-3)


def test_crossed_intervals_of_a_proportion_cover_it_and_stay_in_the_unit_interval():
    rng = np.random.default_rng(0)
    # The probability is a product of independent seed and image factors, with mean 0.5 * 0.4.
    samples = rng.random((1000, 3, 200)) < rng.beta(8, 8, (1000, 3, 1)) * rng.beta(
        2, 3, (1000, 1, 200)
    )
    boards = (create_seed_board("new-objects", a=sample.astype(float)) for sample in samples)
    intervals = np.array([each.score("a", "wide", "new-objects")[4:6] for each in boards])
    assert 0.93 <= measure_coverage(intervals, 0.2) <= 0.995
    assert 0 <= intervals.min() <= intervals.max() <= 1
    assert compute_crossed_interval(np.zeros((3, 20)), is_proportion=True)[1] > 0.1


FEATURE_COUNT = 16


def simulate_distribution_metric(statistic, seed_sd):
    """Yield `(3, 100)` values, for N(0, I) targets and N(shift, I) predictions paired with them.

    Each seed draws |shift|^2 from N(4, seed_sd^2).
    """
    rng = np.random.default_rng(0)
    for _ in range(400):
        targets = rng.normal(size=(100, FEATURE_COUNT))
        predictions = (
            np.sqrt(norm / FEATURE_COUNT) + 0.8 * targets + 0.6 * rng.normal(size=targets.shape)
            for norm in rng.normal(4, seed_sd, 3)
        )
        yield np.stack([statistic(each, targets) for each in predictions])


@pytest.mark.parametrize("seed_sd", [0, 0.8])
def test_crossed_intervals_cover_the_kernel_distance(seed_sd):
    # MMD^2 = sum_k C(3, k) |E x^(k) - E y^(k)|^2 / d^k over the moment tensors, with r = |shift|^2.
    d, r = FEATURE_COUNT, stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000)) * seed_sd + 4
    expected = np.mean(3 * r / d + 3 * r**2 / d**2 + (r**3 + 6 * r**2 + (3 * d + 6) * r) / d**3)
    samples = simulate_distribution_metric(statistics.kernel, seed_sd)
    assert 0.93 <= measure_coverage(map(compute_crossed_interval, samples), expected) <= 0.995


@pytest.mark.parametrize("seed_sd", [0, 0.8])
def test_crossed_intervals_cover_the_expected_frechet_distance_at_one_set_size(seed_sd):
    samples = list(simulate_distribution_metric(statistics.frechet, seed_sd))
    coverage = measure_coverage(map(compute_crossed_interval, samples), np.mean(samples))
    assert 0.93 <= coverage <= 0.995


def test_equal_recipes_rarely_have_a_winner_although_their_weights_differ():
    rng = np.random.default_rng(0)
    recipe_wins, weights_wins = [], []
    for _ in range(400):
        a, b = rng.normal(25, 5, 100) + rng.normal(0, 0.3, (2, 3, 1)) + rng.normal(size=(2, 3, 100))
        recipe_wins.append(create_seed_board("psnr", a=a, b=b).winner("wide", "psnr") is not None)
        weights_wins.append(board("psnr", a=a[0], b=b[0]).winner("wide", "psnr") is not None)
    assert np.mean(recipe_wins) < 0.06
    assert np.mean(weights_wins) > 0.4


@pytest.mark.parametrize(("metric", "sign"), [("psnr", 1), ("mse", -1)])
def test_the_verdict_gives_the_margin_and_its_scope(metric, sign):
    image_effects = np.random.default_rng(0).normal(25, 5, 30)
    margins = np.array([0.9, 1.0, 1.1])
    values = {"a": image_effects + sign * margins[:, None], "c": image_effects - sign * 9}
    scores = create_seed_board(metric, b=image_effects, **values)
    low, high = stats.ttest_1samp(margins, 0).confidence_interval()
    assert format_verdict(scores, "wide", metric, ["b", "c"]) == (
        f"a wins, by 1.00 [{low:.2f}, {high:.2f}] over b. "
        "This covers 3 training seeds, but for b only these weights."
    )
    single_seed = create_seed_board(metric, a=values["a"][:1], b=image_effects)
    assert format_verdict(single_seed, "wide", metric, ["a"]) == (
        "a wins, by 0.90 [0.90, 0.90] over b. This holds for these weights, not for the recipes."
    )


def test_a_margin_below_the_precision_of_the_scores_keeps_its_digits():
    verdict = format_verdict(board("psnr", a=[1.0004, 2], b=[1, 2]), "wide", "psnr", [])
    assert verdict.startswith("no winner: a is within noise of b; its margin over b is 0.00020 [-")
