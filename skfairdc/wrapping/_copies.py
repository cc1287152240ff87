"""Copies of anyone's classifier and of a model of the groups, cross-fitted."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skfairdc.inputs import Table, take_rows
from skfairdc.steering import Fitted, Folds, Plan, Request, Scores
from skfairdc.wrapping._checks import warn_if_memorised
from skfairdc.wrapping._jobs import GroupMembers, Job, group_jobs, logits_of, memberships_of
from skfairdc.wrapping._monotone import held_fixed, monotone_columns, usual_values
from skfairdc.wrapping._threshold import own_threshold


class CrossFitted:
    """The ``Learner`` of a wrapped classifier's ``job``.

    ``tilt`` is what class weights add to the logits. If the correction is to stay, it
    ``keeps_order`` in the columns in which the classifier is monotone.

    Attributes
    ----------
    estimators, group_estimators : list
        The second has the copies for each inferred source in turn, or one ``GroupMembers``.
    monotone : list of int
        The positions of those columns.
    hidden : dict of int to value
        The same columns, each with the one value that the model of the groups sees in it.
    threshold : float or None
        The classifier's own, on the probability of the last class.
    """

    def __init__(
        self,
        job: Job,
        group_estimator: Any,
        plan: Plan,
        cv: float,
        tilt: np.ndarray,
        keeps_order: bool,
    ) -> None:
        sample, classes, folds = job.sample, plan.request.classes, plan.folds(cv, job.seed)
        assert classes is not None
        self.job, self.tilt, first = job, tilt, job.fit(folds.of_training != 0)
        is_binary = len(classes) == 2
        self.monotone = monotone_columns(first, sample.X) if keeps_order and is_binary else []
        self.hidden = usual_values(sample.X, self.monotone) if sample.X.ndim == 2 else {}
        seen = replace(sample, X=held_fixed(sample.X, self.hidden))

        has_members = isinstance(group_estimator, GroupMembers)
        others = [] if has_members else group_jobs(group_estimator, plan, seen, job.seed)
        copies = [[first], *([each.fit(folds.of_training != 0)] for each in others)]
        self.folds = folds = _cross_fit([job, *others], copies, folds)
        self.estimators = copies[0]
        self.group_estimators = [each for own in copies[1:] for each in own]
        if has_members:
            for_groups = copy.copy(plan)
            for_groups.training = plan.training._replace(sample=seen)
            members = group_estimator.fit_members(for_groups, cv, job.seed, folds.n_members == 1)
            self.group_estimators = [members]

        X = take_rows(plan.measured.sample.X, folds.scored)
        logits = logits_of(self.estimators, X, classes)
        shapes = [each.shape for each in plan.inferred]
        memberships = memberships_of(self.group_estimators, held_fixed(X, self.hidden), shapes)
        n_members = max(len(each) for each in (logits, *memberships))
        tilted = np.broadcast_to(logits + tilt[:, None], (n_members, *logits.shape[1:]))
        scores = Scores(
            tilted.astype(np.float32),
            [each.astype(np.float32) for each in memberships],
            folds.of_scored if n_members > 1 else np.zeros(X.shape[0], int),
        )
        self._fitted = Fitted(self.estimators, scores, folds.scored)
        if job.is_frozen and plan.measured.targets is not None:
            warn_if_memorised(np.exp(logits[0]), plan.measured.targets[folds.scored])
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


def _cross_fit(jobs: list[Job], copies: list[list[Any]], folds: Folds) -> Folds:
    """Add each job's other copies to its first, unless some job's could not be pooled."""
    dealt, pairs = folds.of_training, list(zip(jobs, copies, strict=True))
    if folds.n_members == 1:
        return folds
    if not all(job.can_pool(own[0], dealt == 0) for job, own in pairs):
        return folds.first_alone()
    for job, own in pairs:
        own += [job.fit(dealt != fold) for fold in range(1, folds.n_members) if not job.is_frozen]
    return folds


def _mean_threshold(
    copies: Sequence[Any], X: Table, logits: np.ndarray, label: Any
) -> float | None:
    found = []
    for model, own in zip(copies, logits, strict=True):
        found.append(own_threshold(model, X, np.exp(own[1]), label))
        if found == [None]:
            return None
    return float(np.mean([0.5 if each is None else each for each in found]))
