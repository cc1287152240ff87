"""What tells the biased statistic from the unbiased one.

With b_i the weighted row sums of the distances b_ij, and b their weighted total, both are

    scale · Σ w_i w_j a_ij (b_ij − r_i − r_j),    r_i = (b_i − b / (2 · second)) / first.
"""

from typing import Any

Array = Any  # a numpy array or a torch tensor

# Added to a total weight, so that rows with no weight give a statistic of 0 and not 0 / 0.
TINY = 1e-100


def centring(row_sums: Array, weights: Array, unbiased: bool) -> tuple[Array, Array]:
    """The r_i and the scale of the formula above, from float64 arguments."""
    total = weights.sum() + TINY
    if unbiased:
        first, second, scale = total - 2, total - 1, 1 / (total * (total - 3))
    else:
        first, second, scale = total, total, total**-2
    return (row_sums - (row_sums @ weights) / (2 * second)) / first, scale
