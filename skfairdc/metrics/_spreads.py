"""From the groups' rates to one gap.

Rates have the shape (..., rates, groups), and those that are NaN are left out.
"""

import numpy as np


def parity_gap(selection_rates: np.ndarray, agg: str) -> np.ndarray:
    return np.fmax.reduce(_spreads(selection_rates, agg), axis=-1)


def odds_gap(recalls: np.ndarray, agg: str) -> np.ndarray:
    return aggregate(_spreads(recalls, agg), agg)


def aggregate(gaps: np.ndarray, agg: str) -> np.ndarray:
    """The mean or the largest along the last axis; NaN if all are."""
    check_agg(agg)
    if agg == "max":
        return np.fmax.reduce(gaps, axis=-1)
    count = np.count_nonzero(~np.isnan(gaps), axis=-1)
    return np.nansum(gaps, axis=-1) / np.where(count, count, np.nan)


def check_agg(agg: str) -> None:
    if agg not in ("mean", "max"):
        raise ValueError(f'agg must be "mean" or "max"; got {agg!r}.')


def _spreads(rates: np.ndarray, agg: str) -> np.ndarray:
    """The mean or the largest distance between two groups, without listing the pairs."""
    check_agg(agg)
    count = np.count_nonzero(~np.isnan(rates), axis=-1)[..., None]
    steps = np.diff(np.sort(rates))
    if agg == "mean":
        # The step between two neighbours lies between this share of all pairs.
        below = np.arange(1, rates.shape[-1])
        steps *= below * (count - below) / np.maximum(count * (count - 1) / 2, 1)
    return np.where(count[..., 0] > 1, np.nansum(steps, axis=-1), np.nan)
