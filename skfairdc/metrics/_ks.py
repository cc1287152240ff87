"""The gap between the groups' distributions of a predicted quantity."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d

from skfairdc.inputs import check_length, read_attribute, read_weights
from skfairdc.metrics._spreads import aggregate


def delta_ks(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    sample_weight: Any = None,
    agg: str = "mean",
    sensitive_type: Any = "auto",
) -> float:
    """The Kolmogorov-Smirnov distance between the groups' predictions: ΔDP at the worst threshold.

    ``y_pred`` holds numbers, and ``y_true`` is not used. The other parameters are those of
    :func:`delta_dp`.

    Examples
    --------
    >>> delta_ks([0, 0, 0, 0], [1.5, 3.0, 2.5, 4.0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    values = column_or_1d(y_pred, dtype=float)
    assert_all_finite(values, input_name="y_pred")
    check_length(len(values), "y_pred", len(y_true), "y_true")
    weights, keep = read_weights(sample_weight, len(values), "y_true")
    attribute = read_attribute(
        sensitive_features, sensitive_type, y_true, keep=keep, other="y_true"
    )
    groups, names = attribute.groups(weights)
    ranks = np.unique(values if keep is None else values[keep], return_inverse=True)[1]
    weights = np.ones(len(ranks)) if weights is None else weights

    order = np.lexsort((ranks, groups))
    starts = groups[order].searchsorted(np.arange(len(names)))
    ranks, weights = ranks[order], weights[order]
    parts = list(zip(np.split(ranks, starts[1:]), np.split(weights, starts[1:]), strict=True))
    own = np.concatenate([mass.cumsum() / mass.sum() for _, mass in parts])
    # One distribution is furthest above another at one of its own rows.
    leads = np.empty((len(names), len(names)))
    for group, (rank, mass) in enumerate(parts):
        other = np.bincount(rank, mass, len(ranks)).cumsum() / mass.sum()
        leads[group] = np.maximum.reduceat(own - other[ranks], starts)
    distances = np.maximum(leads, leads.T).clip(0, 1)
    return float(aggregate(distances[np.triu_indices(len(names), 1)], agg))
