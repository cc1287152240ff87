"""The built-in network, as what infers the groups for ``FairProjectionClassifier``."""

from typing import Any, Self

import numpy as np
import torch

from skfairdc._threads import serial_numpy
from skfairdc.estimators._base import BaseFair
from skfairdc.estimators.net import FairNetClassifier
from skfairdc.inputs import Table, TableEncoder, is_images
from skfairdc.running import default_modes, score_members
from skfairdc.steering import Plan
from skfairdc.training import BRIEF, USUAL, Configuration, Trainer


class GroupNetwork(BaseFair):
    """Its members share one encoding and one training, which copies of a classifier could not."""

    def fit_members(self, plan: Plan, cv: float, seed: int, only_first: bool) -> Self:
        """With ``only_first``, the member that leaves out the first fold is all that predicts."""
        sample, labels = plan.training.sample, plan.training.targets
        if is_images(sample.X):
            raise ValueError("X holds images. Give a group_estimator that takes them.")
        # Bins that were cut to the groups would fit those of the measured rows too, and flatter.
        targets = labels[:, None] == np.arange(plan.request.n_outputs)
        configuration = Configuration.of(FairNetClassifier(cv=cv).get_params())
        with serial_numpy(), default_modes():
            self._learn_columns(sample)
            self.encoder_ = TableEncoder().fit(sample.X, targets, sample.row_weights)
            trainer = Trainer(configuration, plan, self.encoder_, seed, None)
            # Several members make up for each other's brief training.
            self.module_: Any = trainer.members(USUAL if cv < 1 else BRIEF)
        self._network, self._n_members = "mlp", 1 if only_first else self.module_.n_members
        return self

    def memberships(self, X: Table) -> list[np.ndarray]:
        """For each set of groups, their probabilities: (members, labels, cells, n)."""
        inputs, folds = self.encoder_.rows(X), np.zeros(X.shape[0], int)
        # In float64 a row gets the same answer whichever rows come with it.
        scores = score_members(self.module_, inputs, folds, "cpu", torch.float64)
        return [each[: self._n_members] for each in scores.memberships]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each group of the first constraint, of shape (n, groups)."""
        return self.memberships(self._inputs(X))[0].mean((0, 1)).T
