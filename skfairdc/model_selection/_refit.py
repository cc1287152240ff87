"""A refit rule for searches that score both accuracy and a gap."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfairdc.constraints import Constraint, Parity
from skfairdc.constraints._constraints import ROUNDING


def best_within(
    max_gap: float | Constraint | Mapping[str, float | Constraint] | None = None,
    *,
    gap: str | None = None,
    score: str,
    min_ratio: float | None = None,
) -> Callable[[Mapping[str, Any]], int]:
    """A ``refit=`` rule: the best ``score`` among the candidates that meet a bound on average.

    If none does, the rule warns and takes the closest. A candidate with a NaN is never taken. Nor
    is one with perfect parity and the worst score, the mark of a constant model, unless there is
    no other.

    Parameters
    ----------
    max_gap : float, constraint or dict, default=None
        The ceiling on the mean cross-validated ``gap``, or the constraint that its scorer was made
        of. For several at once, a dict from keys of ``scoring`` to either.
    gap, score : str
        Keys of the search's ``scoring``. A gap may be negated, as scorers give it.
    min_ratio : float, default=None
        In place of ``max_gap``, where the scorer gives a ratio.

    Examples
    --------
    >>> results = {"mean_test_dp": [-0.17, -0.04, -0.01], "mean_test_acc": [0.87, 0.85, 0.83]}
    >>> best_within(0.05, gap="dp", score="acc")(results)
    1
    """
    rule = _BestWithin(max_gap, gap, score, min_ratio)
    rule.constraints()  # to refuse bad arguments now, and not after the search
    return rule


@dataclass(frozen=True)
class _BestWithin:
    max_gap: Any
    gap: str | None
    score: str
    min_ratio: float | None = None

    def constraints(self) -> dict[str, Constraint]:
        """Under the keys of their scorers."""
        if isinstance(self.max_gap, Mapping):
            bounds = self.max_gap
            is_clear = bool(bounds) and self.gap is None and self.min_ratio is None
        else:
            bounds = {self.gap: self.max_gap}
            is_clear = self.gap is not None and (self.max_gap is None) != (self.min_ratio is None)
        if not is_clear:
            raise ValueError(
                "Give max_gap or min_ratio, with the key of its scorer as gap; or a dict alone."
            )
        # A number stands for a parity of any rate: only its bound is read.
        return {
            key: bound
            if isinstance(bound, Constraint)
            else Parity("selection_rate", max_gap=bound, min_ratio=self.min_ratio)
            for key, bound in bounds.items()
        }

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        scores, constraints = mean_scores(cv_results, "score", self.score), self.constraints()
        shortfalls, are_equal = [], []
        for key, constraint in constraints.items():
            values = mean_scores(cv_results, "gap", key)
            values = -np.abs(values) if "max_gap" in constraint.bounds else values
            shortfalls.append(constraint.least_score - values)
            if isinstance(constraint, Parity):
                perfect = 0 if constraint.min_ratio is None else 1
                are_equal.append(values == perfect)
        shortfall = np.max(shortfalls, axis=0)
        usable = np.isfinite(shortfall) & np.isfinite(scores)
        if not usable.any():
            raise ValueError(
                f"Every candidate has NaN for one of {[*constraints, self.score]}. Search "
                'with error_score="raise" to see why.'
            )
        constant = np.all(are_equal or [False], axis=0) & (scores == scores[usable].min())
        if (usable & ~constant).any():
            usable &= ~constant
        within = usable & (shortfall <= ROUNDING)
        if within.any():
            return int(np.where(within, scores, -np.inf).argmax())
        closest = int(np.where(usable, shortfall, np.inf).argmin())
        which = "No candidate but a constant one" if (constant & ~usable).any() else "No candidate"
        asked = " and ".join(
            f"{key!r} within {', '.join(f'{kind}={bound}' for kind, bound in each.bounds.items())}"
            for key, each in constraints.items()
        )
        warnings.warn(
            f"{which} has {asked}. Taking the closest, which misses by {shortfall[closest]:.4f}.",
            stacklevel=2,
        )
        return closest


def mean_scores(cv_results: Mapping[str, Any], argument: str, key: str) -> np.ndarray:
    prefix = "mean_test_"
    if prefix + key not in cv_results:
        keys = [name.removeprefix(prefix) for name in cv_results if name.startswith(prefix)]
        raise ValueError(f"{argument}={key!r} is not a key of scoring. Choose one of {keys}.")
    return np.asarray(cv_results[prefix + key], dtype=float)
