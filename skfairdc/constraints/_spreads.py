"""From the groups' rates to one gap.

Rates have the shape (..., rates, groups), and those that are NaN are left out.
"""

import numpy as np

_MOST_PAIRS = 1000  # since 500 groups have 125,000, for each draw and each level


def parity_gap(selection_rates: np.ndarray, agg: str) -> np.ndarray:
    return np.fmax.reduce(_spreads(selection_rates, agg), axis=-1)


def odds_gap(recalls: np.ndarray, agg: str) -> np.ndarray:
    return aggregate(_spreads(recalls, agg), agg)


def distribution_gap(shares_below: np.ndarray, agg: str) -> np.ndarray:
    """The Kolmogorov-Smirnov distance, from each group's share below each of some levels.

    It is for steering. Among many groups, a mean is that of a sample of the pairs.
    """
    if agg == "max":
        return parity_gap(shares_below, agg)
    first, second = np.triu_indices(shares_below.shape[-1], 1)
    if len(first) > _MOST_PAIRS:
        pairs = np.random.default_rng(0).choice(len(first), _MOST_PAIRS, replace=False)
        first, second = first[pairs], second[pairs]
    return aggregate(np.abs(shares_below[..., first] - shares_below[..., second]).max(-2), agg)


def least_ratio(rates: np.ndarray) -> np.ndarray:
    """The least rate over the greatest, at its worst. Where all are 0 they are equal."""
    low, high = np.fmin.reduce(rates, axis=-1), np.fmax.reduce(rates, axis=-1)
    ratios = np.where(high > 0, low.clip(0) / np.where(high > 0, high, 1), 1)
    return np.fmin.reduce(np.where(_compared(rates), ratios, np.nan), axis=-1)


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
    if agg == "max":
        spreads = np.fmax.reduce(rates, axis=-1) - np.fmin.reduce(rates, axis=-1)
    else:
        # The step between two neighbours lies between this share of all pairs.
        count = np.count_nonzero(~np.isnan(rates), axis=-1)[..., None]
        below = np.arange(1, rates.shape[-1])
        shares = below * (count - below) / np.maximum(count * (count - 1) / 2, 1)
        spreads = np.nansum(np.diff(np.sort(rates)) * shares, axis=-1)
    return np.where(_compared(rates), spreads, np.nan)


def _compared(rates: np.ndarray) -> np.ndarray:
    return np.count_nonzero(~np.isnan(rates), axis=-1) > 1
