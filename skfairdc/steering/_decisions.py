"""How outputs become decisions, which rates of them count, and what changing them costs."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn.metrics import r2_score

from skfairdc.metrics._spreads import aggregate, odds_gap, parity_gap

_REACH = 6  # in widths of the smoothing: farther rows are decided


class Margin(NamedTuple):
    """Decisions with the rows near a boundary shared between its two sides."""

    decisions: np.ndarray  # (n,)
    rows: np.ndarray  # (k,): those near a boundary
    others: np.ndarray  # (k,): the decision beyond it
    crossed: np.ndarray  # (k,): the share of the row that counts as beyond it
    slopes: np.ndarray  # (k, multipliers): of that share
    cost: float
    cost_slope: np.ndarray
    cost_curvature: np.ndarray


class Decisions(ABC):
    """Rate r of a group is ``readout[r] @ P(decision | group, strata[r])``.

    Outputs have the shape (outputs, n). ``costs`` are the rows' weights, and sum to 1.
    """

    readout: np.ndarray
    strata: np.ndarray

    def __init__(self, targets: np.ndarray, costs: np.ndarray, agg: str) -> None:
        self.targets, self.costs, self.agg = targets, costs, agg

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
    def margin(
        self, outputs: np.ndarray, before: np.ndarray, directions: np.ndarray, smoothing: float
    ) -> Margin:
        """The smoothed decisions of ``outputs``, which were ``before`` until corrected."""

    @abstractmethod
    def gap(self, rates: np.ndarray) -> np.ndarray:
        """The gap of each (rates, groups) array along the leading axes. NaN rates are left out."""

    @abstractmethod
    def score(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        """What the estimator's ``score`` would say."""

    @abstractmethod
    def is_constant(self, outputs: np.ndarray) -> bool:
        """Whether the predictions vary far less than the targets do."""


class ClassDecisions(Decisions):
    """The likeliest class. Its rates are taken within ``labels``, or over all rows if None."""

    def __init__(
        self,
        targets: np.ndarray,
        costs: np.ndarray,
        agg: str,
        n_classes: int,
        labels: list[int] | None,
    ) -> None:
        super().__init__(targets, costs, agg)
        self.within_labels = labels is not None
        # Of two selection rates, one says it all.
        counted = np.array(labels or ([1] if n_classes == 2 else range(n_classes)))
        self.readout = np.eye(n_classes)[counted]
        self.strata = counted * self.within_labels
        self._beliefs: np.ndarray | None = None

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs[1] > outputs[0]).view(np.int8) if len(outputs) == 2 else outputs.argmax(0)

    def smoothing(self, outputs: np.ndarray) -> float:
        # In logits. Few rows are smoothed more, lest the solver pick them out one by one, and a
        # confident model is smoothed until some of its rows are within reach.
        sample = np.sort(outputs[:, :: max(1, outputs.shape[1] // 2000)], axis=0)
        nearest = np.quantile(sample[-1] - sample[-2], 0.05)
        return max(min(3.4 * outputs.shape[1] ** (-1 / 3), 0.4), float(nearest) / _REACH)

    def temperature(self, outputs: np.ndarray) -> float:
        # The multipliers heed only the decisions, and leave the logits several times too sharp.
        rows = np.arange(0, outputs.shape[1], max(1, outputs.shape[1] // 5000))
        logits, costs = outputs[:, rows] - outputs[:, rows].max(0), self.costs[rows]
        true = logits[self.targets[rows], np.arange(len(rows))]

        def log_loss(log_temperature: float) -> float:
            factor = np.exp(-log_temperature)
            return costs @ (np.log(np.exp(logits * factor).sum(0)) - true * factor)

        return float(np.exp(minimize_scalar(log_loss, bounds=(-2, 5), options={"xatol": 0.01}).x))

    def margin(
        self, outputs: np.ndarray, before: np.ndarray, directions: np.ndarray, smoothing: float
    ) -> Margin:
        if self._beliefs is None:
            self._beliefs = softmax(before, axis=0) * self.costs
        beliefs, decisions = self._beliefs, self.decide(outputs)
        n_classes, n_rows = outputs.shape
        close = outputs > outputs.max(0) - _REACH * smoothing
        rows = np.flatnonzero(close.sum(0, dtype=np.int16) > 1)
        near, chosen, each = outputs[:, rows], decisions[rows], np.arange(len(rows))
        best = near[chosen, each]
        near[chosen, each] = -np.inf
        others = self.decide(near)
        crossed, density = _smooth_step((best - near[others, each]) / smoothing)

        # A multiplier lowers its class's logit along its direction.
        along = directions[..., rows]
        by_class = np.zeros((len(rows), n_classes, directions.shape[1]), directions.dtype)
        by_class[each, chosen] = along[chosen, :, each]
        by_class[each, others] = -along[others, :, each]
        closing = by_class.reshape(len(rows), n_classes * directions.shape[1])
        slopes = closing * (density / smoothing)[:, None]
        # The cost is the accuracy that the network expects to lose, which has no label noise.
        kept, forgone = beliefs[chosen, rows], beliefs[others, rows]
        expected = beliefs.take(decisions.astype(int) * n_rows + np.arange(n_rows)).sum()
        cost = (kept - forgone) @ crossed - expected
        closing *= np.sqrt((kept + forgone) * 0.4 * density / smoothing)[:, None]
        curvature = closing.T @ closing
        return Margin(
            decisions, rows, others, crossed, slopes, cost, (kept - forgone) @ slopes, curvature
        )

    def gap(self, rates: np.ndarray) -> np.ndarray:
        return (odds_gap if self.within_labels else parity_gap)(rates, self.agg)

    def score(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(self.decide(outputs) == self.targets, weights=weights))

    def is_constant(self, outputs: np.ndarray) -> bool:
        decided, true = (
            1 - np.bincount(c).max() / len(c) for c in (self.decide(outputs), self.targets)
        )
        return bool(decided <= true / 10)


class QuantityDecisions(Decisions):
    """The quantile bin of a prediction. The rates are the groups' distribution functions."""

    _BINS = 32

    def __init__(self, targets: np.ndarray, costs: np.ndarray, agg: str) -> None:
        super().__init__(targets, costs, agg)
        self.readout = np.tri(self._BINS - 1, self._BINS)
        self.strata = np.zeros(self._BINS - 1, dtype=int)

    def _edges(self, outputs: np.ndarray) -> np.ndarray:
        """They follow the predictions, or squeezing all into one bin would close any gap."""
        ascending = np.sort(outputs[0])
        return ascending[np.linspace(0, len(ascending) - 1, self._BINS + 1).astype(int)]

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self._edges(outputs)[1:-1].searchsorted(outputs[0])

    def margin(
        self, outputs: np.ndarray, before: np.ndarray, directions: np.ndarray, smoothing: float
    ) -> Margin:
        edges, decisions = self._edges(outputs).astype(float), self.decide(outputs)
        # A row is shared linearly between its bin and the nearer neighbour.
        widths = np.maximum(np.diff(edges), 1e-4)[decisions]
        offsets = (outputs[0] - edges[decisions]) / widths - 0.5
        sides = np.where(offsets > 0, 1, -1)
        others = decisions + sides
        rows = np.flatnonzero((others >= 0) & (others < self._BINS))
        along, change = directions[0].T, before[0] - outputs[0]
        # The edges move with the rows beside them; only a row's motion against those counts.
        sums = np.stack([np.bincount(decisions, each, self._BINS) for each in along.T], axis=1)
        drift = sums / np.bincount(decisions, minlength=self._BINS).clip(1)[:, None]
        slopes = (along - drift[decisions])[rows] * (-sides / widths)[rows, None]
        weighted = along.T * self.costs
        # The cost is the squared change, which is what it adds to the squared error.
        cost = self.costs @ change**2
        crossed = np.abs(offsets[rows])
        return Margin(
            decisions,
            rows,
            others[rows],
            crossed,
            slopes,
            cost,
            2 * weighted @ change,
            2 * weighted @ along,
        )

    def gap(self, rates: np.ndarray) -> np.ndarray:
        first, second = np.triu_indices(rates.shape[-1], 1)
        return aggregate(np.abs(rates[..., first] - rates[..., second]).max(-2), self.agg)

    def score(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        return float(r2_score(self.targets, outputs[0], sample_weight=weights))

    def is_constant(self, outputs: np.ndarray) -> bool:
        return bool(outputs.std() <= self.targets.std() / 50)


def _smooth_step(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A logistic step and its density, ending at exactly 0 at the edge of its reach."""
    share, tail = expit(-distances), expit(-_REACH)
    return (share - tail) / (1 - 2 * tail), share * (1 - share) / (1 - 2 * tail)
