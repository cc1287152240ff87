"""What a penalty is."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skfairdc.nn.penalties._batch import Batch


class Task(NamedTuple):
    """The training set as a whole.

    Attributes
    ----------
    n_classes : int
        1 for a quantity.
    n_groups : int
        0 if the attribute is continuous.
    n_coordinates : int
        Of a continuous attribute.
    n_features : int
        Known if the penalty needs features.
    generator : torch.Generator or None
        For the penalty's own initial weights.
    groups : sequence
        Their names, in the order of their codes, if they have any.
    """

    n_classes: int
    n_groups: int
    n_coordinates: int = 0
    n_features: int = 0
    generator: torch.Generator | None = None
    groups: Sequence[Any] = ()

    def require(self, penalty: str, needs: str, satisfied: bool) -> None:
        if not satisfied:
            groups = f"{self.n_groups} groups" if self.n_groups else "a continuous attribute"
            raise ValueError(
                f"penalty={penalty!r} needs {needs}; got {self.n_classes} classes and {groups}. "
                'Use "distance_covariance" or "adversarial".'
            )


class Penalty(nn.Module):
    """Maps a :class:`Batch` to a scalar that is added to the loss, times a weight.

    Parameters of its own are an opponent's: an estimator trains them to *raise* the scalar.

    Attributes
    ----------
    needs_features, needs_inputs : bool
        Whether its batches must have ``features``, and ``inputs``.
    splits_by_label : bool
        Whether it compares within labels by itself, and so sees whole batches under any criterion.
    gentle_weight : float
        A weight that narrows a gap only a little. ``fairness_weight="auto"`` counts in multiples
        of it, and takes ten of them to close about half of a gap.
    """

    needs_features = needs_inputs = splits_by_label = False
    gentle_weight = 0.5

    def prepare(self, task: Task) -> None:
        """Called once before training, to make parameters or to refuse the data."""


def is_on_features(penalize: str) -> bool:
    if penalize not in ("predictions", "features"):
        raise ValueError(f'penalize must be "predictions" or "features"; got {penalize!r}.')
    return penalize == "features"


def as_penalty(penalty: Callable[[Batch], Tensor]) -> Penalty:
    """A copy of a ``Penalty``, or one made of any other module or function of a batch."""
    if isinstance(penalty, type):
        raise ValueError(f"penalty must be an instance, not a class: {penalty.__name__}().")
    penalty = copy.deepcopy(penalty)
    return penalty if isinstance(penalty, Penalty) else _Given(penalty)


class _Given(Penalty):
    needs_inputs = True

    def __init__(self, function: Callable[[Batch], Tensor]) -> None:
        super().__init__()
        self.function, self.needs_features = function, getattr(function, "needs_features", False)

    def forward(self, batch: Batch) -> Tensor:
        value = self.function(batch)
        if not isinstance(value, Tensor) or value.ndim:
            found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
            raise ValueError(f"penalty must return a scalar tensor; it returned {found}.")
        return value
