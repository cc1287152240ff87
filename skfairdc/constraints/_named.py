"""The names that stand for constraints with an estimator's ``max_gap``."""

from typing import Any

import numpy as np

from skfairdc.constraints._constraints import Constraint
from skfairdc.constraints._criterion import Criterion, rate_weights
from skfairdc.constraints._rates import RATES
from skfairdc.constraints._spreads import distribution_gap, odds_gap, parity_gap
from skfairdc.inputs import positive_index

SCORE_PARITY = "score_parity"
# The rate of each. The first two take every class in turn as the favourable one.
NAMES = {
    "demographic_parity": "selection_rate",
    "equalized_odds": "tpr",
    "equal_opportunity": "tpr",
    "false_positive_rate_parity": "fpr",
    "predictive_parity": "precision",
    "accuracy_parity": "accuracy",
    SCORE_PARITY: "selection_rate",  # at every threshold
}


def as_constraints(constraints: Any) -> list[Any]:
    """A list of constraints and names, from one or several."""
    listed = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for each in listed:
        if not (each in NAMES if isinstance(each, str) else isinstance(each, Constraint)):
            raise ValueError(
                f"constraints must be {', '.join(map(repr, NAMES))}, a Parity, a Bound, or a list "
                f"of them; got {each!r}."
            )
    return listed


def class_criteria(
    constraint: Any, classes: list[Any], pos_label: Any, max_gap: float, agg: str
) -> list[Criterion]:
    """What a constraint or a name comes to among these classes."""
    is_name, n_classes = isinstance(constraint, str), len(classes)
    rate = RATES[NAMES[constraint]] if is_name else constraint.definition
    of_every_class = is_name and constraint in ("demographic_parity", "equalized_odds")
    must_know = rate.needs_favourable_class and not of_every_class
    is_known = must_know or pos_label is not None
    favourable = positive_index(classes, pos_label) if is_known else n_classes - 1
    if not is_name:
        return constraint.criteria(n_classes, favourable)

    # Of two selection rates, one says it all.
    is_single = not of_every_class or (constraint == "demographic_parity" and n_classes == 2)
    counted = [favourable] if is_single else list(range(n_classes))
    guarded = (counted.index(favourable),) if is_single or is_known or n_classes == 2 else ()
    gap = odds_gap if constraint == "equalized_odds" else parity_gap
    weights = rate_weights(rate, n_classes, counted)
    name = f"{constraint} with max_gap={max_gap}"
    return [Criterion(name, *weights, "max_gap", max_gap, agg=agg, gap=gap, guarded=guarded)]


def distribution_criterion(name: str, n_bins: int, max_gap: float, agg: str) -> Criterion:
    """For a quantity, whose decision is its quantile bin: each group's share below each edge."""
    below = np.tri(n_bins - 1, n_bins)[:, None]
    options: dict[str, Any] = {"agg": agg, "gap": distribution_gap, "guarded": ()}
    name = f"{name} with max_gap={max_gap}"
    return Criterion(name, below, np.ones_like(below), "max_gap", max_gap, **options)
