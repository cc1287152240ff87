"""A dense network under any penalty."""

from dataclasses import dataclass
from typing import Any

from skfairdc.estimators._classifier import BaseNetworkClassifier
from skfairdc.nn import Penalty
from skfairdc.nn.penalties import PENALTIES, as_penalty


@dataclass(kw_only=True, repr=False, eq=False)
class FairNetClassifier(BaseNetworkClassifier):
    """A dense network under any penalty: the counterpart of a ticket.

    Other parameters, and the attributes, are those of :class:`DistanceCovarianceClassifier`.

    Parameters
    ----------
    penalty : str or callable, default="distance_covariance"
        Or "logistic", "hinge", "linear", "adversarial", "mixup", "hgr", "fermi" or "fscl", each a
        class in ``skfairdc.nn``; or your own ``Penalty``, or function of a ``Batch``.
    """

    penalty: Any = "distance_covariance"

    def _parity_penalty(self) -> Penalty:
        if self.penalty == "distance_covariance":
            return super()._parity_penalty()
        return (
            PENALTIES[self.penalty]() if isinstance(self.penalty, str) else as_penalty(self.penalty)
        )
