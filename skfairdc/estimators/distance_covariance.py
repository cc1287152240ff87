"""Networks trained under the distance-covariance penalty."""

from dataclasses import dataclass

from skfairdc.estimators._docs import documented
from skfairdc.estimators._network import BaseNetworkClassifier, BaseNetworkRegressor


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceClassifier(BaseNetworkClassifier):
    """A network whose decisions hold constraints between groups, trained under distance covariance.

    It takes a raw table, predicts without the attribute, and predicts the same each time.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {decisions}
    {evidence}
    {network}

    See Also
    --------
    FairProjectionClassifier : The same constraints, around a classifier of your own.
    FairNetClassifier : The same network under another penalty.
    skfairdc.model_selection.fairness_path : One model at many bounds.

    References
    ----------
    {references}

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> model = DistanceCovarianceClassifier(max_gap=0.05, random_state=0)
    >>> _ = model.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    >>> round(model.gap_, 2)
    0.05
    """


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceRegressor(BaseNetworkRegressor):
    """A network for a quantity, whose predictions are distributed alike in every group.

    ``max_gap`` and ``gap_`` are in the units of :func:`skfairdc.metrics.delta_ks`. The loss is the
    squared error of the standardised target, which is also what ``module_`` outputs.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    target_mean_, target_scale_ : float
        A prediction is ``target_mean_ + target_scale_ * output``.
    {evidence}
    {network}

    See Also
    --------
    DistanceCovarianceClassifier : For classes. Its "score_parity" does this for their scores.

    References
    ----------
    {references}

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> X, hours = adult.data.drop(columns="hours-per-week"), adult.data["hours-per-week"]
    >>> model = DistanceCovarianceRegressor(max_gap=0.05, random_state=0)
    >>> _ = model.fit(X, hours, sensitive_features=adult.sensitive_features)
    >>> round(model.gap_, 2)
    0.05
    """
