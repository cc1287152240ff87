"""A fitted model of the groups, as what infers them for ``FairProjectionClassifier``."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from skfairdc.inputs import Table
from skfairdc.steering import Plan
from skfairdc.wrapping import group_jobs, logits_of, memberships_of


class FrozenGroups(BaseEstimator):
    """Its classes need not be the cells that the constraints compare, nor be named as those are.

    So a logistic regression learns the cells from its log probabilities. That has too few weights
    to need folds.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit_members(self, plan: Plan, cv: float, seed: int, only_first: bool) -> Self:
        sample = replace(plan.training.sample, X=self._features(plan.training.sample.X))
        jobs = group_jobs(LogisticRegression(max_iter=1000), plan, sample, seed)
        self.readers_ = [job.fit(job.usable) for job in jobs]
        self.shapes_ = [list(source.shape) for source in plan.inferred]
        return self

    def memberships(self, X: Table) -> list[np.ndarray]:
        """For each set of groups, their probabilities: (1, labels, cells, n)."""
        return memberships_of(self.readers_, self._features(X), self.shapes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The frozen model's own."""
        return self.model.predict_proba(X)

    def _features(self, X: Table) -> np.ndarray:
        logits = logits_of([self.model], X, self.model.classes_.tolist())[0]
        return (logits - logits.mean(0)).T
