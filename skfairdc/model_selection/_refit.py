"""A refit rule for searches that score both accuracy and a gap."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np


def best_within(max_gap: float, *, gap: str, score: str) -> Callable[[Mapping[str, Any]], int]:
    """A ``refit=`` rule: the best ``score`` among candidates whose mean ``gap`` is small enough.

    If none is, the rule warns and takes the smallest gap. A candidate with a NaN is never taken.
    Nor is one with a gap of exactly 0 and the worst score, the mark of a constant model, unless
    there is no other.

    Parameters
    ----------
    max_gap : float
        The ceiling on the mean cross-validated gap, as a fraction.
    gap, score : str
        Keys of the search's ``scoring``. The gap may be negated, as scorers give it.

    Examples
    --------
    >>> results = {"mean_test_dp": [-0.17, -0.04, -0.01], "mean_test_acc": [0.87, 0.85, 0.83]}
    >>> best_within(0.05, gap="dp", score="acc")(results)
    1
    """
    if not (isinstance(max_gap, Real) and 0 <= max_gap <= 1):
        raise ValueError(f"max_gap must be a fraction in [0, 1], such as 0.02; got {max_gap!r}.")
    return _BestWithin(max_gap, gap, score)


@dataclass(frozen=True)
class _BestWithin:
    max_gap: float
    gap: str
    score: str

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        gaps = np.abs(mean_scores(cv_results, "gap", self.gap))
        scores = mean_scores(cv_results, "score", self.score)
        usable = np.isfinite(gaps) & np.isfinite(scores)
        if not usable.any():
            raise ValueError(
                f"Every candidate has NaN for {self.gap!r} or {self.score!r}. Search with "
                'error_score="raise" to see why.'
            )
        constant = (gaps == 0) & (scores == scores[usable].min())
        if (usable & ~constant).any():
            usable &= ~constant
        within = usable & (gaps <= self.max_gap)
        if within.any():
            return int(np.where(within, scores, -np.inf).argmax())
        closest = int(np.where(usable, gaps, np.inf).argmin())
        which = "No candidate but a constant one" if (constant & ~usable).any() else "No candidate"
        warnings.warn(
            f"{which} has {self.gap!r} within max_gap={self.max_gap}. "
            f"Taking the closest, at {gaps[closest]:.4f}.",
            stacklevel=2,
        )
        return closest


def mean_scores(cv_results: Mapping[str, Any], argument: str, key: str) -> np.ndarray:
    prefix = "mean_test_"
    if prefix + key not in cv_results:
        keys = [name.removeprefix(prefix) for name in cv_results if name.startswith(prefix)]
        raise ValueError(f"{argument}={key!r} is not a key of scoring. Choose one of {keys}.")
    return np.asarray(cv_results[prefix + key], dtype=float)
