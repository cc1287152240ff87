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
    """

    penalty: Any = "distance_covariance"
