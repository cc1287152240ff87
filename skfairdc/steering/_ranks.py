"""Equal distributions: a quantity, or two classes' log odds, is steered through its ranks.

The decisions are levels of the quantity, and the rates are the shares below each. The share of all
rows at each level is held, or squeezing every row into one level would close any gap.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._correction import RankCorrection, quantity_of
from skfairdc.steering._held_out import HeldOut, are_constant
from skfairdc.steering._request import EDGES, LEVELS
from skfairdc.steering._tally import read_pool

_ROWS = 5000  # that are moved at once, or to which a line is fitted
# (edges, 3): the quantiles at each edge, and a third of the way to either neighbour.
_CUTS = EDGES[:, None] + np.gradient(EDGES)[:, None] * np.array([-1, 0, 1]) / 3
_BIN_OF_SLICE = (np.arange(_CUTS.size + 1) + 1) // 3


class HeldOutRanks(HeldOut):
    # Shuffled ranks are off by twice their variance, which is then worth a half, as a coin loses.
    unit = 4 * np.diff(np.r_[0, EDGES, 1]) @ (np.arange(len(LEVELS)) - (len(LEVELS) - 1) / 2) ** 2
    temperature = 1 / unit

    def decide(self, correction: Any) -> np.ndarray:
        """The bin of each row."""
        return _BIN_OF_SLICE[self._slices(correction)]

    def _slices(self, correction: Any) -> np.ndarray:
        """Finer bins. Their edges follow the corrected pool, so no tie can hide a gap."""
        ranks = self._probabilities
        if correction.gains:
            ranks = _in_chunks(correction.moved, ranks, self._memberships)
        return self._quantiles(ranks[-1, 0], _CUTS.ravel()).searchsorted(ranks[:, 0])

    def _count(self, correction: Any) -> list[Uncertain]:
        """Each gap is counted where it is widest near its edge, as predictions come in clumps."""
        slices, folds = self._slices(correction), self.scores.folds
        *parities, volume = self.tallies
        readings = []
        for tally in parities:
            known, width = tally.cells.codes >= 0, _CUTS.size + 1
            places = tally.cells.codes[known] * width + slices[-1, known]
            weights = None if self.weights is None else self.weights[known]
            sizes = np.bincount(places, weights, tally.counted.shape[1] * width).reshape(-1, width)
            below = (sizes.cumsum(1) / sizes.sum(1, keepdims=True).clip(1e-30))[:, :-1]
            spreads = np.ptp(below[tally.counted.any(0)], axis=0).reshape(_CUTS.shape)
            widest = spreads.argmax(1) + _CUTS.shape[1] * np.arange(len(_CUTS))
            readings += read_pool([tally], widest.searchsorted(np.arange(width))[slices], folds)
        return readings + read_pool([volume], _BIN_OF_SLICE[slices], folds)

    def _quantiles(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return np.sort(values)[(shares * len(values)).astype(int)]
        return np.quantile(values, shares, method="inverted_cdf", weights=self.weights)

    def _blank(self) -> RankCorrection:
        pool = quantity_of(self.scores.outputs.mean(0))[0]
        # A slight stretch keeps the levels apart where rows tie.
        stretch = np.linspace(-0.01, 0.01, len(LEVELS)) * (pool.std() or 1)
        anchor = self.plan.request.fixed_anchor()
        return RankCorrection([], anchor, self._quantiles(pool, LEVELS) + stretch)

    def _probabilities_and_worths(self, outputs: np.ndarray, rows: Any = None) -> tuple[Any, Any]:
        """The ranks stand where a classifier has the probabilities of its labels."""
        ranks = _in_chunks(lambda some, _: self.blank.ranks(some), quantity_of(outputs), [])
        return ranks, None if rows is None else self.blank.worths(ranks.clip(0, len(LEVELS) - 1))

    def finished(self, correction: Any) -> tuple[Any, np.ndarray, np.ndarray, bool]:
        request, scores = self.plan.request, self.scores
        if correction.gains or self.free is not self:
            correction = replace(correction, line=self._calibration(correction))
        final, own = correction(scores.outputs, scores.memberships), self.out_of_fold(correction)
        is_constant = are_constant(final[-1], self.plan.training.targets.astype(float))
        if request.classes is None:
            changed = self.decide(correction)[-1] != self.uncorrected[-1]
            return correction, own[0], changed, is_constant
        if request.selection_rate is not None:
            correction = replace(correction, anchor=self._budget_anchor(final))
        decided, own, before = (
            (each - correction.anchor[:, None]).argmax(0)
            for each in (final, own, scores.outputs.mean(0))
        )
        return correction, own, decided != before, is_constant

    def selected(self, correction: Any, readings: list[Uncertain]) -> float:
        final = (
            correction(self.scores.outputs, self.scores.memberships) - correction.anchor[:, None]
        )
        is_selected = final.argmax(0) == self.plan.request.favourable
        return float(np.average(is_selected, weights=self.weights))

    def _calibration(self, correction: RankCorrection) -> tuple[float, float]:
        """The line along which the corrected quantity best matches the unconstrained model's."""
        rows = slice(None, None, 1 + len(self.costs) // _ROWS)
        some = self.scores.take(rows)
        (moved,) = quantity_of(correction(some.outputs, some.memberships))
        (believed,) = quantity_of(self.free.scores.outputs[..., rows].mean(0))
        costs = self.costs[rows] / self.costs[rows].mean()
        if self.plan.request.classes is None:
            line = LinearRegression().fit(moved[:, None], believed, costs)
        else:
            weights = np.r_[expit(-believed) * costs, expit(believed) * costs]
            labels = np.arange(2).repeat(len(moved))
            line = LogisticRegression().fit(np.tile(moved, 2)[:, None], labels, weights)
        return line.intercept_.item(), max(line.coef_.item(), 0.01)


def _in_chunks(
    function: Callable[[Any, list[Any]], Any], values: np.ndarray, memberships: list[np.ndarray]
) -> np.ndarray:
    """A few rows at a time, since on the way each member has a number for each level."""
    chunks = (np.s_[..., start : start + _ROWS] for start in range(0, values.shape[-1], _ROWS))
    parts = [function(values[rows], [each[rows] for each in memberships]) for rows in chunks]
    return np.concatenate(parts, axis=-1)
