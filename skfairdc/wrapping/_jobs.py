"""A classifier with the rows that it is to learn, and the scores of its fitted copies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from skfairdc.inputs import Sample, Table, take_rows
from skfairdc.steering import Plan
from skfairdc.wrapping._fitting import fit_weighted, seeded_clone
from skfairdc.wrapping._parameters import of_rows

_SMALLEST = 1e-4  # probability: a tree's 0 would be beyond any multiplier's reach
_FEWEST_JUDGED, _JUDGED = 50, 1000  # rows on which a copy is seen to memorise


@runtime_checkable
class GroupMembers(Protocol):
    """A model of the groups that sees to its own folds, and so stands for all the copies."""

    def fit_members(self, plan: Plan, cv: float, seed: int, only_first: bool) -> Any: ...

    def memberships(self, X: Table) -> list[np.ndarray]: ...


class Job(NamedTuple):
    """A model, and what it is to learn on those of a sample's rows that are ``usable``.

    ``parameters`` go to its ``fit``. Those with an entry for each row are sliced with the rows.
    """

    model: Any
    sample: Sample
    targets: np.ndarray
    usable: np.ndarray
    seed: int
    parameters: Mapping[str, Any] = {}

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.model, FrozenEstimator)

    def fit(self, chosen: np.ndarray) -> Any:
        if self.is_frozen:
            return self.model.fit(self.sample.X, self.targets)
        rows, weights = np.flatnonzero(chosen & self.usable), self.sample.weights
        return self.fit_to(rows, self.targets[rows], None if weights is None else weights[rows])

    def fit_to(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        X = take_rows(self.sample.X, rows)
        if (targets == targets[0]).all():
            return fit_weighted(DummyClassifier(), X, targets, weights)
        parameters = of_rows(self.parameters, rows, len(self.sample))
        return fit_weighted(seeded_clone(self.model, self.seed), X, targets, weights, **parameters)

    def can_pool(self, fitted: Any, held_out: np.ndarray) -> bool:
        """Whether several such copies together would have the rates that one has.

        They would not if each memorises its rows, or has few distinct probabilities. Pooled, the
        gap of full-grown trees was off by 5 to 10 points, and that of nearest neighbours by 1.5.
        """
        parts = [np.flatnonzero(each & self.usable) for each in (~held_out, held_out)]
        if self.is_frozen or isinstance(fitted, DummyClassifier) or len(parts[1]) < _FEWEST_JUDGED:
            return True
        errors = []
        for rows in (each[:: max(1, len(each) // _JUDGED)] for each in parts):
            probabilities = fitted.predict_proba(take_rows(self.sample.X, rows))
            errors.append(np.mean(fitted.classes_[probabilities.argmax(1)] != self.targets[rows]))
        is_coarse = len(np.unique(probabilities, axis=0)) < len(probabilities) / 10
        return not is_coarse and errors[0] + 0.01 >= errors[1] / 4


def group_jobs(model: Any, plan: Plan, sample: Sample, seed: int) -> list[Job]:
    """One for each set of groups that is inferred."""
    return [Job(model, sample, each, each >= 0, seed) for each in plan.inferred_targets().T]


def logits_of(copies: Sequence[Any], X: Table, classes: list[Any]) -> np.ndarray:
    """(members, classes, n)."""
    return np.log(_probabilities(copies, X, classes).clip(_SMALLEST))


def memberships_of(
    copies: Sequence[Any], X: Table, shapes: Sequence[Sequence[int]]
) -> list[np.ndarray]:
    """For each shape (labels, cells), from its share of the copies: (members, labels, cells, n)."""
    if copies and isinstance(copies[0], GroupMembers):
        return copies[0].memberships(X)
    memberships, count = [], len(copies) // max(len(shapes), 1)
    for place, (n_labels, n_cells) in enumerate(shapes):
        own = copies[place * count : (place + 1) * count]
        joint = _probabilities(own, X, list(range(n_labels * n_cells)))
        joint = joint.reshape(count, n_labels, n_cells, -1) + 1e-9
        memberships.append(joint / joint.sum(2, keepdims=True))
    return memberships


def _probabilities(copies: Sequence[Any], X: Table, classes: list[Any]) -> np.ndarray:
    """(members, classes, n), with 0 for a class that a copy never met."""
    table = np.zeros((len(copies), len(classes), X.shape[0]))
    for own, model in zip(table, copies, strict=True):
        if unknown := [label for label in model.classes_.tolist() if label not in classes]:
            raise ValueError(
                f"estimator has the classes {unknown}, which y lacks. Code both alike."
            )
        own[[classes.index(label) for label in model.classes_.tolist()]] = model.predict_proba(X).T
    return table
