"""How outputs become decisions, and what changing them costs."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn.metrics import r2_score

N_BINS = 32  # of a quantity
_REACH = 6  # in widths of the smoothing: farther rows are decided
_CONSTANT = 0.1  # of the targets' variety, below which predictions count as constant


class Directions(NamedTuple):
    """Multiplier j lowers the output ``owners[j]`` of each row by ``matrix[j]``."""

    matrix: np.ndarray  # (multipliers, n)
    owners: np.ndarray  # (multipliers,)


class Margin(NamedTuple):
    """Decisions with the rows near a boundary shared between its two sides."""

    decisions: np.ndarray  # (n,)
    rows: np.ndarray  # (k,): those near a boundary
    others: np.ndarray  # (k,): the decision beyond it
    crossed: np.ndarray  # (k,): the share of the row that counts as beyond it
    slopes: np.ndarray  # (multipliers, k): of that share
    cost: float
    cost_slope: np.ndarray
    cost_curvature: np.ndarray


class Decisions(ABC):
    """For rows with these uncorrected ``outputs`` (outputs, n) and ``costs``, which sum to 1.

    ``believed`` are the outputs that come nearest to the truth, by which a change is priced.
    """

    def __init__(
        self, outputs: np.ndarray, costs: np.ndarray, anchor: np.ndarray, believed: Any = None
    ) -> None:
        self.uncorrected, self.costs = outputs, costs
        self.believed = outputs if believed is None else believed
        self.anchor = anchor.astype(outputs.dtype)[:, None]

    @staticmethod
    def of(outputs: np.ndarray, *others: Any) -> "Decisions":
        return (QuantityDecisions if len(outputs) == 1 else ClassDecisions)(outputs, *others)

    def take(self, rows: Any) -> "Decisions":
        outputs, believed = (
            np.ascontiguousarray(each[:, rows]) for each in (self.uncorrected, self.believed)
        )
        costs = self.costs[rows]
        return Decisions.of(outputs, costs / costs.sum(), self.anchor[:, 0], believed)

    @property
    def worth(self) -> np.ndarray:
        """Of each right decision. At a threshold t, a selection's is 1 − t, and a rejection's t."""
        return softmax(-self.anchor) * len(self.anchor)

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """A code for each row's decision."""

    def smoothing(self, outputs: np.ndarray) -> float:
        """The width over which a row passes from one decision to the next, if it is a choice."""
        return 0.0

    def temperature(self, outputs: np.ndarray) -> float:
        """What corrected outputs are best divided by, if that changes no decision."""
        return 1.0

    @abstractmethod
    def margin(self, outputs: np.ndarray, directions: Directions, smoothing: float) -> Margin:
        """The smoothed decisions of corrected ``outputs``."""

    @abstractmethod
    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        """What the estimator's ``score`` would say."""

    @abstractmethod
    def is_constant(self, outputs: np.ndarray, targets: np.ndarray) -> bool:
        """Whether the predictions vary far less than the ``targets`` do."""


class ClassDecisions(Decisions):
    """The class whose logit is furthest above the anchor."""

    @cached_property
    def gains(self) -> np.ndarray:
        """A decision gains the accuracy that the model expects of it, which has no label noise."""
        return softmax(self.believed, axis=0) * self.worth * self.costs

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return _argmax(outputs - self.anchor)

    def smoothing(self, outputs: np.ndarray) -> float:
        # In logits. Few rows are smoothed more, lest the solver pick them out one by one, and a
        # confident model is smoothed until some of its rows are within reach.
        sample = np.sort(outputs[:, :: max(1, outputs.shape[1] // 2000)] - self.anchor, axis=0)
        nearest = np.quantile(sample[-1] - sample[-2], 0.05)
        return max(min(3.4 * outputs.shape[1] ** (-1 / 3), 0.4), 2 * float(nearest) / _REACH)

    def temperature(self, outputs: np.ndarray) -> float:
        # The multipliers heed only the decisions, and leave the logits several times too sharp.
        rows = slice(None, None, max(1, outputs.shape[1] // 5000))
        distances = (outputs[:, rows] - self.anchor).astype(float)
        distances -= distances.max(0)
        beliefs, costs = softmax(self.believed[:, rows], axis=0), self.costs[rows]

        def log_loss(log_temperature: float) -> float:
            logits = distances * np.exp(-log_temperature) + self.anchor
            return costs @ (np.log(np.exp(logits).sum(0)) - (beliefs * logits).sum(0))

        return float(np.exp(minimize_scalar(log_loss, bounds=(-2, 5), options={"xatol": 0.01}).x))

    def margin(self, outputs: np.ndarray, directions: Directions, smoothing: float) -> Margin:
        outputs = outputs - self.anchor
        decisions, n_rows = _argmax(outputs), outputs.shape[1]
        close = outputs > outputs.max(0) - _REACH * smoothing
        rows = np.flatnonzero(close.sum(0, dtype=np.int16) > 1)
        near, chosen, each = outputs.take(rows, axis=1), decisions[rows], np.arange(len(rows))
        best = near[chosen, each]
        near[chosen, each] = -np.inf
        others = _argmax(near)
        crossed, density = _smooth_step((best - near[others, each]) / smoothing)

        # A row nears the boundary as its chosen class is lowered, or as the other is raised.
        signs = np.zeros_like(near)
        signs[chosen, each], signs[others, each] = 1, -1
        closing = directions.matrix.take(rows, axis=1) * signs[directions.owners]
        slopes = closing * (density / smoothing)
        kept, forgone = self.gains[chosen, rows], self.gains[others, rows]
        expected = self.gains.take(decisions.astype(int) * n_rows + np.arange(n_rows)).sum()
        cost = (kept - forgone) @ crossed - expected
        closing *= np.sqrt((kept + forgone) * 0.4 * density / smoothing)
        curvature = closing @ closing.T
        return Margin(
            decisions, rows, others, crossed, slopes, cost, slopes @ (kept - forgone), curvature
        )

    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(self.decide(outputs) == targets, weights=weights))

    def is_constant(self, outputs: np.ndarray, targets: np.ndarray) -> bool:
        decided, true = (1 - np.bincount(c).max() / len(c) for c in (self.decide(outputs), targets))
        # Whoever sets an operating point may well mean to select very few.
        return bool(decided <= true * _CONSTANT * (not self.anchor.any()))


class QuantityDecisions(Decisions):
    """The quantile bin of a prediction."""

    def _edges(self, outputs: np.ndarray) -> np.ndarray:
        """They follow the predictions, or squeezing all into one bin would close any gap."""
        ascending = np.sort(outputs[0])
        return ascending[np.linspace(0, len(ascending) - 1, N_BINS + 1).astype(int)]

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self._edges(outputs)[1:-1].searchsorted(outputs[0])

    def margin(self, outputs: np.ndarray, directions: Directions, smoothing: float) -> Margin:
        edges, decisions = self._edges(outputs).astype(float), self.decide(outputs)
        # A row is shared linearly between its bin and the nearer neighbour.
        widths = np.maximum(np.diff(edges), 1e-4)[decisions]
        offsets = (outputs[0] - edges[decisions]) / widths - 0.5
        sides = np.where(offsets > 0, 1, -1)
        others = decisions + sides
        rows = np.flatnonzero((others >= 0) & (others < N_BINS))
        along, change = directions.matrix, self.believed[0] - outputs[0]
        # The edges move with the rows beside them; only a row's motion against those counts.
        sums = along @ np.eye(N_BINS, dtype=along.dtype)[decisions]
        drift = (sums / np.bincount(decisions, minlength=N_BINS).clip(1)).astype(along.dtype)
        slopes = along.take(rows, axis=1) - drift.take(decisions[rows], axis=1)
        slopes *= (-sides / widths)[rows].astype(along.dtype)
        weighted = along * np.sqrt(self.costs).astype(along.dtype)
        # The cost is the squared change, which is what it adds to the squared error.
        cost = (
            self.costs @ change**2,
            2 * (along @ (self.costs * change).astype(along.dtype)),
            2 * (weighted @ weighted.T),
        )
        return Margin(decisions, rows, others[rows], np.abs(offsets[rows]), slopes, *cost)

    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        return float(r2_score(targets, outputs[0], sample_weight=weights))

    def is_constant(self, outputs: np.ndarray, targets: np.ndarray) -> bool:
        return bool(outputs.std() <= targets.std() * _CONSTANT**2)


def _argmax(outputs: np.ndarray) -> np.ndarray:
    return (outputs[1] > outputs[0]).view(np.int8) if len(outputs) == 2 else outputs.argmax(0)


def _smooth_step(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A logistic step and its density, ending at exactly 0 at the edge of its reach."""
    share, tail = expit(-distances), float(expit(-_REACH))
    return (share - tail) / (1 - 2 * tail), share * (1 - share) / (1 - 2 * tail)
