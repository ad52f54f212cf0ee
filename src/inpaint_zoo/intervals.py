"""95% confidence intervals."""

import math

import numpy as np
from scipy import stats

Z = 1.959964


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's interval for the mean. It is NaN for a single value."""
    count = len(values)
    if count < 2:
        return math.nan, math.nan
    margin = _compute_margin(values.var(ddof=1), count)
    return float(values.mean() - margin), float(values.mean() + margin)


def share_interval(share: float, count: float) -> tuple[float, float]:
    """Wilson's interval, which stays inside [0, 1] and does not shrink to a point at its ends."""
    weight = Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def compute_crossed_interval(
    values: np.ndarray, is_proportion: bool = False
) -> tuple[float, float]:
    """Return the interval for the mean of `(S, N)` values, over both S seeds and N images.

    In the random-effects model values[s, i] = mean + seed[s] + image[i] + residual[s, i],

        Var(mean) = MS_seed / (S N) + (MS_image - MS_residual) / (S N).

    Each term gets Student's quantile for its own degrees of freedom, S - 1 and N - 1, and the two
    margins add in quadrature (Banerjee's method). Satterthwaite's pooled degrees of freedom and the
    bootstrap both undercover with 2 or 3 seeds.

    With `is_proportion`, Wilson's interval supplies the image margins. With S = 1, the result is
    that of `mean_interval` or `share_interval`.
    """
    seed_count, image_count = values.shape
    mean = float(values.mean())
    if seed_count == 1:
        return share_interval(mean, image_count) if is_proportion else mean_interval(values[0])

    seed_means, image_means = values.mean(1), values.mean(0)
    seed_margin = _compute_margin(seed_means.var(ddof=1), seed_count)
    if is_proportion:
        low, high = share_interval(mean, image_count)
        return (
            max(0.0, mean - math.hypot(mean - low, seed_margin)),
            min(1.0, mean + math.hypot(high - mean, seed_margin)),
        )
    if image_count == 1:
        return math.nan, math.nan
    residuals = values - seed_means[:, None] - image_means + mean
    residual_variance = np.square(residuals).sum() / ((seed_count - 1) * (image_count - 1))
    # The variance of seed_means already includes the residual's contribution.
    image_variance = max(0.0, image_means.var(ddof=1) - residual_variance / seed_count)
    margin = math.hypot(seed_margin, _compute_margin(image_variance, image_count))
    return mean - margin, mean + margin


def _compute_margin(variance: float, count: int) -> float:
    """Return the half-width of Student's interval for the mean of `count` values."""
    return float(stats.t.ppf(0.975, count - 1) * math.sqrt(variance / count))
