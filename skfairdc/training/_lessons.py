"""``correction=False``: the members learn to decide by themselves as they would with prices."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from skfairdc.nn.networks import Ensemble, StackedMLP
from skfairdc.running import evaluate
from skfairdc.steering import Scores

_LEAST_ATTENTION = 0.02  # to a row that is far from any boundary; one on a boundary gets 0.5 more
_ROWS_A_FEATURE, _MOST_FEATURES = 20, 256  # or a step would fit the very rows that it is judged on


class Lessons(NamedTuple):
    """Probabilities, or a quantity, of shape (members, outputs, rows).

    They are of the logits less the ``anchor`` (outputs, 1), so that a decision changes at even odds
    however rare it is.
    """

    values: np.ndarray
    anchor: np.ndarray

    @classmethod
    def of(cls, scores: Scores, correction: Any, payoffs: np.ndarray | None) -> Lessons:
        """Each member learns from its own corrected self, so it knows nothing of its fold."""
        members = zip(scores.outputs, *scores.memberships, strict=True)
        outputs = np.stack([correction(x[None], [g[None] for g in rest]) for x, *rest in members])
        anchor = correction.anchor[:, None].astype(np.float32) * (payoffs is None)
        if len(anchor) == 1:
            return cls(outputs, anchor)
        probabilities = softmax(outputs[:, : len(anchor)] - anchor, 1)
        if payoffs is not None and correction.gains:
            # The probability at which the payoff alone gives the second class the same lead.
            leads = payoffs[:, 1] - payoffs[:, 0]
            stakes = leads[1] - leads[0]
            shifts = outputs[:, 2:] / np.where(stakes == 0, np.inf, stakes)
            probabilities = (probabilities + shifts * [[-1], [1]]).clip(0, 1).astype(np.float32)
        return cls(probabilities, anchor)

    def weighted_by_doubt(self) -> Lessons:
        """Rows count as their class is in doubt. Among eight groups, that won half a point."""
        attention = _LEAST_ATTENTION + _impurity(self.values) * (len(self.anchor) > 1)
        return self._replace(values=self.values * (attention / attention.mean()))


class LastStep:
    """One Newton step of the members' last layers towards some lessons, on the measured rows.

    Training comes only near to its lessons, and with noise. This step has none, and needs no pass
    through the network, so the solver's rounds can settle. Among many features, or in a linear
    model, it moves only along the rows of that layer and of the group head.
    """

    def __init__(
        self, ensemble: Ensemble, inputs: Any, places: Any, anchor: Any, device: Any
    ) -> None:
        design: Any = ensemble.design
        _, n_outputs, width = design["widths"]
        n_rows = inputs.shape[0] if isinstance(places, slice) else len(places)
        self.ensemble = ensemble
        is_linear = isinstance(ensemble.members, StackedMLP) and len(ensemble.members) == 1
        self.is_whole = width <= min(n_rows / _ROWS_A_FEATURE, _MOST_FEATURES) and not is_linear

        def coordinates(ensemble: Ensemble, inputs: Any, rows: Any) -> Tensor:
            outputs, features = ensemble.members(inputs)
            others = features if self.is_whole else ensemble.head(features)
            return torch.cat([torch.ones_like(outputs[:, :1]), outputs, others], 1)

        self.basis = evaluate(ensemble, coordinates, inputs, device, -1, places).numpy()
        self.outputs = self.predictions = self.basis[:, 1 : 1 + n_outputs]
        weighted = self.basis
        if n_outputs > 1:
            self.predictions = softmax(self.outputs - anchor, 1)
            weighted = self.basis * (_impurity(self.predictions) / (n_outputs - 1))
        self.inverse = np.linalg.pinv(weighted @ self.basis.mT, rcond=1e-6, hermitian=True)

    def towards(self, lessons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step, and the outputs after it."""
        step = (lessons - self.predictions) @ self.basis.mT @ self.inverse
        return step, self.outputs + step @ self.basis

    @torch.no_grad()
    def take(self, step: np.ndarray, sample: Tensor) -> None:
        """Fold it into the last layers. The basis is linear in their inputs and a constant."""
        members: Any = self.ensemble.members
        head, n_outputs = self.ensemble.head, self.outputs.shape[1]
        layers = members.last_layers(sample)
        for place, (weight, bias) in zip(range(len(step)), layers, strict=True):
            own = torch.cat([bias.view(-1, 1), weight], 1)
            of_head = torch.cat([head.bias[place], head.weight[place]], 1)
            others = torch.eye(own.shape[1])[1:] if self.is_whole else of_head
            # A module may give one logit for two classes, and then the first class's is 0.
            padded = torch.nn.functional.pad(own, (0, 0, n_outputs - len(own), 0))
            rows = torch.cat([torch.eye(1, own.shape[1]), padded, others])
            change = torch.from_numpy(step[place]) @ rows
            change = change if len(own) == n_outputs else change.diff(dim=0)
            bias += change[:, 0].view_as(bias)
            weight += change[:, 1:]


def _impurity(probabilities: np.ndarray) -> np.ndarray:
    return 1 - np.square(probabilities).sum(1, keepdims=True)
