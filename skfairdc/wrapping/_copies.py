"""Copies of anyone's classifiers, cross-fitted, and their scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from skfairdc.inputs import Sample, Table, take_rows
from skfairdc.steering import USUAL_MEMBERS, Fitted, Folds, Plan, Request, Scores
from skfairdc.wrapping._checks import warn_if_memorised
from skfairdc.wrapping._fitting import fit_weighted, seeded_clone
from skfairdc.wrapping._threshold import own_threshold

_SMALLEST = 1e-4  # probability: a tree's 0 would be beyond any multiplier's reach
_FEWEST_JUDGED, _JUDGED = 50, 1000  # rows on which a copy is seen to memorise


@runtime_checkable
class GroupMembers(Protocol):
    """A model of the groups that sees to its own folds, and so stands for all the copies."""

    def fit_members(self, plan: Plan, cv: float, seed: int, only_first: bool) -> Any: ...

    def memberships(self, X: Table) -> list[np.ndarray]: ...


class CrossFitted:
    """The ``Learner`` of copies of a classifier, and of a model of the groups.

    ``tilt`` is what class weights add to the logits.

    Attributes
    ----------
    estimators, group_estimators : list
        The second has the copies for each inferred source in turn, or one ``GroupMembers``.
    threshold : float or None
        The classifier's own, on the probability of the last class.
    """

    def __init__(
        self, estimator: Any, group_estimator: Any, plan: Plan, cv: Any, tilt: np.ndarray, seed: int
    ) -> None:
        sample, classes = plan.training.sample, plan.request.classes
        assert classes is not None
        cv = USUAL_MEMBERS if cv == "auto" else cv
        has_members = isinstance(group_estimator, GroupMembers)
        jobs = [_Job(estimator, sample, sample.y, np.ones(len(sample), bool), seed)]
        jobs += [] if has_members else group_jobs(group_estimator, plan, sample, seed)
        copies, folds = _cross_fit(jobs, plan.folds(cv, seed))
        self.estimators = copies[0]
        self.group_estimators = [each for own in copies[1:] for each in own]
        if has_members:
            only_first = folds.n_members == 1
            self.group_estimators = [group_estimator.fit_members(plan, cv, seed, only_first)]

        X = take_rows(plan.measured.sample.X, folds.scored)
        logits = logits_of(self.estimators, X, classes)
        shapes = [each.shape for each in plan.inferred]
        memberships = memberships_of(self.group_estimators, X, shapes)
        n_members = max(len(each) for each in (logits, *memberships))
        tilted = np.broadcast_to(logits + tilt[:, None], (n_members, *logits.shape[1:]))
        scores = Scores(
            tilted.astype(np.float32),
            [each.astype(np.float32) for each in memberships],
            folds.of_scored if n_members > 1 else np.zeros(X.shape[0], int),
        )
        self._fitted = Fitted(self.estimators, scores, folds.scored)
        if isinstance(estimator, FrozenEstimator) and plan.measured.targets is not None:
            warn_if_memorised(np.exp(logits[0]), plan.measured.targets[folds.scored])
        is_binary = len(classes) == 2
        self.threshold = (
            _mean_threshold(self.estimators, X, logits, classes[1]) if is_binary else None
        )

    def fit(self) -> Fitted:
        return self._fitted

    def tighten(self, free: Fitted, share: float) -> Fitted:
        """Another library's loss takes no penalty."""
        return free

    def loosen(self, tightened: Fitted, share: float) -> Fitted:
        return tightened

    def operating_point(self, request: Request) -> tuple[Any, float]:
        """A label, the favourable one if the request names it, and the threshold for it."""
        assert request.classes is not None
        assert self.threshold is not None
        if request.pos_label is not None and request.favourable == 0:
            return request.pos_label, 1 - self.threshold
        return request.classes[1], self.threshold


def _cross_fit(jobs: list[_Job], folds: Folds) -> tuple[list[list[Any]], Folds]:
    """Each job's copies. Unless all can be pooled, the first ones stand alone."""
    dealt = folds.of_training
    copies = [[job.fit(dealt != 0)] for job in jobs]
    if folds.n_members == 1:
        return copies, folds
    pairs = list(zip(jobs, copies, strict=True))
    if not all(job.can_pool(own[0], dealt == 0) for job, own in pairs):
        return copies, folds.first_alone()
    for job, own in pairs:
        own += [job.fit(dealt != fold) for fold in range(1, folds.n_members) if not job.is_frozen]
    return copies, folds


def _mean_threshold(
    copies: Sequence[Any], X: Table, logits: np.ndarray, label: Any
) -> float | None:
    found = []
    for model, own in zip(copies, logits, strict=True):
        found.append(own_threshold(model, X, np.exp(own[1]), label))
        if found == [None]:
            return None
    return float(np.mean([0.5 if each is None else each for each in found]))


class _Job(NamedTuple):
    """A model, and what it is to learn on those of a sample's rows that are ``usable``."""

    model: Any
    sample: Sample
    targets: np.ndarray
    usable: np.ndarray
    seed: int

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.model, FrozenEstimator)

    def fit(self, rows: np.ndarray) -> Any:
        model, sample, rows = self.model, self.sample, rows & self.usable
        if self.is_frozen:
            return model.fit(sample.X, self.targets)
        targets, weights = self.targets[rows], None
        if sample.weights is not None:
            weights = sample.weights[rows]
        is_constant = (targets == targets[0]).all()
        unfitted = DummyClassifier() if is_constant else seeded_clone(model, self.seed)
        return fit_weighted(unfitted, take_rows(sample.X, rows), targets, weights)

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


def group_jobs(model: Any, plan: Plan, sample: Sample, seed: int) -> list[_Job]:
    """One for each set of groups that is inferred."""
    return [_Job(model, sample, each, each >= 0, seed) for each in plan.inferred_targets().T]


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
