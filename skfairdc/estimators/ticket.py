"""A mask searched over frozen random weights."""

import copy
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted
from torch import nn

from skfairdc.estimators._docs import documented
from skfairdc.estimators.net import FairNetClassifier
from skfairdc.nn import shrink
from skfairdc.training import Trained


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class FairScratchTicketClassifier(FairNetClassifier):
    """A fair subnetwork of a random network, found with no training of weights.

    Linear and convolutional layers are masked, and every other parameter is frozen.

    Parameters
    ----------
    remaining_ratio : float, default=0.1
        The share of each layer that is kept, as :func:`skfairdc.nn.add_masks` counts it.
    {parameters}
    init : str or None, default="auto"
        How the weights are drawn: "signed_constant", "kaiming_normal", "kaiming_uniform" or
        "xavier_normal". None keeps those of ``module``. "auto" is "signed_constant", except that
        an instance keeps weights that were trained or set.
    sparsity_pattern : {"element", "row", "kernel", "filter"}, default="element"
        What is kept or pruned as one. On linear layers the first three coincide.
    variant : str, default="scratch"
        "scratch" only searches. "fine_tuned" then trains the kept weights, and "redrawn" draws
        them anew first. "random" trains them under a random mask. "trained" trains the dense
        network and then searches it.
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        "auto" is two layers of 128, or of 256 below a ratio of 0.4%. The head of "resnet18" has
        none, or one of 512 under an adversary.

    Attributes
    ----------
    masks_ : dict of str to boolean array
        For each masked weight in ``module_.state_dict()``, which entries are kept.
    {decisions}
    {evidence}
    {network}

    See Also
    --------
    FairNetClassifier : The dense counterpart, whose weights are trained.
    skfairdc.nn.add_masks : The same search in a loop of your own.

    References
    ----------
    P. Tang, W. Yao, Z. Li and Y. Liu (2023). "Fair Scratch Tickets: Finding fair sparse networks
    without weight training". CVPR.

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> ticket = FairScratchTicketClassifier(fairness_weight=3, random_state=0)
    >>> _ = ticket.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    >>> {name: round(float(mask.mean()), 2) for name, mask in ticket.masks_.items()}
    {'0.weight': 0.1, '2.weight': 0.1, '4.weight': 0.1}
    """

    remaining_ratio: float = 0.1
    init: str | None = "auto"
    sparsity_pattern: str = "element"
    variant: str = "scratch"

    def transfer(self, X: Any, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        """A copy of this ticket whose kept weights are fine-tuned on another data set.

        The arguments are those of ``fit``. The copy keeps the masks and the encoding, so the data
        needs the same columns and classes. Its ``gap_`` assumes that the rows are new to it.
        """
        check_is_fitted(self)
        tuned = copy.deepcopy(self).set_params(variant="fine_tuned", warm_start=True)
        tuned._rows = None
        tuned.fit(X, y, sample_weight, **arguments)
        return tuned.set_params(warm_start=self.warm_start)

    def _previous(self) -> Trained:
        return super()._previous()._replace(masks=self.masks_, search=self._search)

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        self.masks_: Any = trained.masks
        self._search: Any = trained.search if self.warm_start else None
        self._shrunk = shrink(self.module_)

    def _predictor(self) -> nn.Module:
        # What shrinking saves was measured on a CPU. A GPU gets the dense layers.
        placed = super()._predictor()
        return self._shrunk if placed is self.module_ else placed

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_shrunk"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "module_" in state:
            self._shrunk = shrink(self.module_)
