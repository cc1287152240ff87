"""A dense network under any penalty."""

from dataclasses import dataclass
from typing import Any

from skfairdc.estimators._docs import documented
from skfairdc.estimators._network import BaseNetworkClassifier


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class FairNetClassifier(BaseNetworkClassifier):
    """A dense network under any penalty: the counterpart of a ticket.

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
    DistanceCovarianceClassifier : The same with the default penalty.
    FairScratchTicketClassifier : A mask over random weights, under the same penalties.
    skfairdc.nn.Penalty : What a penalty of your own subclasses.

    References
    ----------
    {references}

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> model = FairNetClassifier(penalty="adversarial", max_gap=0.03, random_state=0)
    >>> _ = model.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    >>> bool(model.constraints_["holds"].all())
    True
    """

    penalty: Any = "distance_covariance"
