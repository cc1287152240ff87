"""A mask searched over frozen random weights."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from skfairdc.estimators._fitting import Trained
from skfairdc.estimators._net import FairNetClassifier
from skfairdc.nn import Adversary, Penalty, add_masks, draw_weights, fix_masks, remove_masks, shrink
from skfairdc.nn.masks import looks_untrained

_ENDING_IN_A_SEARCH = ("scratch", "trained")


@dataclass(kw_only=True, repr=False, eq=False)
class FairScratchTicketClassifier(FairNetClassifier):
    """A fair subnetwork of a random network, found with no training of weights.

    Linear and convolutional layers are masked, and every other parameter is frozen. Other
    parameters and attributes are those of :class:`FairNetClassifier`.

    Parameters
    ----------
    remaining_ratio : float, default=0.1
        The share of each layer that is kept, as :func:`skfairdc.nn.add_masks` counts it.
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

    _is_masked: ClassVar = True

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

    def _parity_penalty(self) -> Penalty:
        if self.penalty == "adversarial":
            # Any sparser, and it could not find what it is there to find.
            return Adversary(max(self.remaining_ratio, 0.1))
        return super()._parity_penalty()

    def _usual_widths(self) -> tuple[int, ...]:
        if self.module == "resnet18":
            return (512,) if self.penalty == "adversarial" else ()
        # A layer needs about 64 weights left to say anything.
        return (128, 128) if self.remaining_ratio >= 0.004 else (256, 256)

    def _stages(
        self, module: nn.Module, sample: Tensor, generator: torch.Generator
    ) -> Iterator[bool]:
        def draw() -> None:
            init = "signed_constant" if self.init in ("auto", None) else self.init
            draw_weights(module, init, self.remaining_ratio, generator)

        if self.variant == "trained":
            yield False
        elif not self._keeps_weights():
            draw()
        add_masks(module, sample, self.remaining_ratio, self.sparsity_pattern, generator)
        if self.variant != "random":
            yield True
        if self.variant not in _ENDING_IN_A_SEARCH:
            masks = remove_masks(module)
            if self.variant == "redrawn":
                draw()
            fix_masks(module, masks)
            yield False

    def _resumed_stages(
        self, module: nn.Module, sample: Tensor, generator: torch.Generator
    ) -> Iterator[bool]:
        searching = self.variant in _ENDING_IN_A_SEARCH
        if not searching:
            fix_masks(module, _as_tensors(self.masks_))
        elif self._search is None:
            raise ValueError(
                "A ticket forgets its scores and its pruned weights, unless warm_start=True from "
                "its first fit on. Set warm_start=False to begin afresh."
            )
        else:
            add_masks(module, sample, self.remaining_ratio, self.sparsity_pattern, generator)
            module.load_state_dict(_as_tensors(self._search))
        yield searching

    def _keeps_weights(self) -> bool:
        # torch's own initial weights are too small for a sparse mask to make anything of them.
        given = isinstance(self.module, nn.Module) and not looks_untrained(self.module)
        return self.init is None or (self.init == "auto" and given)

    def _settle(self, module: nn.Module) -> dict[str, Any]:
        resumable = self.warm_start and self.variant in _ENDING_IN_A_SEARCH
        search = (
            {name: value.numpy().copy() for name, value in module.state_dict().items()}
            if resumable
            else None
        )
        return {"masks": remove_masks(module), "search": search}

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        self.masks_: dict[str, np.ndarray] = {
            name: mask.numpy() for name, mask in trained.extras["masks"].items()
        }
        self._search: dict[str, np.ndarray] | None = trained.extras["search"]
        self._shrunk = shrink(self.module_)

    def _predictor(self) -> nn.Module:
        return self._shrunk

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_shrunk"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "module_" in state:
            self._shrunk = shrink(self.module_)


def _as_tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
