"""A table of gains applied to a model's outputs, written once for numpy and for torch.

Every constraint is linear in the decisions, so the best rule takes the decision d with the greatest

    Σ_y P(y | x) · worth[y, d]  +  Σ_{y, g} P(y | x) · P(g | x, y) · gain[y, g, d].

The second term is the *bonus* of d. ``_dual`` finds the gains.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_TINY = 1e-35  # a probability whose logarithm float32 still holds


class Scores(NamedTuple):
    """What the members of a model make of n rows. An axis of length 1 stands for all along it.

    Attributes
    ----------
    outputs : array of shape (members, outputs, n)
        Logits, or a standardised quantity.
    memberships : list of arrays of shape (members, labels, cells, n)
        The probability of each cell, given the row and a label. Known cells are one-hot.
    folds : array of shape (n,)
        The member that was not trained on each row.
    """

    outputs: np.ndarray
    memberships: list[np.ndarray]
    folds: np.ndarray

    def out_of_fold(self, values: np.ndarray) -> np.ndarray:
        """From (members, ..., n), each row's value by the member that was not trained on it."""
        if len(values) == 1:
            return values[0]
        # A product needs no index as large as the values, and is exact with weights of 0 and 1.
        is_own = (self.folds == np.arange(len(values))[:, None]).astype(values.dtype)
        return np.einsum("m...n,mn->...n", values, is_own)

    def pooled(self) -> Scores:
        """Of the members' mean, as one model, for rows that none was trained on."""
        outputs, *memberships = (
            each.mean(0, keepdims=True).astype(np.float32)
            for each in (self.outputs, *self.memberships)
        )
        return Scores(outputs, memberships, np.zeros(outputs.shape[-1], int))

    def take(self, rows: Any) -> Scores:
        memberships = [each[..., rows] for each in self.memberships]
        return Scores(self.outputs[..., rows], memberships, self.folds[rows])


@dataclass(frozen=True)
class Correction:
    """Logits whose greatest, less the anchor, is the decision with the greatest gain.

    Attributes
    ----------
    gains : list of arrays of shape (labels, cells, decisions)
        One for each membership and, last, one with a single cell for all rows. If there are
        none, nothing moves.
    anchor : array of shape (classes,)
        The logits at which the classes tie: zeros, unless there is an operating point.
    tilt : array of shape (classes,)
        What class weights have added to the logits.
    has_payoff : bool
        The worth then depends on the row, and only the estimator knows it. So the logits stay as
        they are, and one more output is the bonus of the second class over the first.
    most_fall : float or None
        For two classes: by how much the second's bonus may fall as its probability rises from 0 to
        1. If its worth rises by as much, a higher score never gets a worse decision.
    """

    gains: list[np.ndarray]
    anchor: np.ndarray
    tilt: np.ndarray
    has_payoff: bool = False
    most_fall: float | None = None

    def __call__(self, outputs: Any, memberships: list[Any], xp: Any = np) -> Any:
        """The final outputs (outputs, n), from arrays of the library ``xp`` as in ``Scores``."""
        logits = outputs.mean(0)
        if not self.gains:
            return logits
        probabilities = self.probabilities(logits, xp)
        bonuses = self.bonuses(probabilities, [each.mean(0) for each in memberships], xp)
        if self.has_payoff:
            return xp.concatenate([logits, xp.zeros_like(logits[1:]) + bonuses[1:] - bonuses[:1]])
        worths = self.worths(probabilities, xp)
        totals = worths + bonuses
        # Each class's probability shrinks by its regret, which is 0 for the best decision alone.
        # With no bonus all shrink alike, and no bonus can push a probability to 0 or 1.
        regrets = xp.amax(totals, 0) - totals
        shrunk = xp.log(worths + _TINY) - xp.log(worths + regrets + _TINY)
        return shrunk + like(self.anchor, logits, xp)[:, None]

    def bonuses(self, probabilities: Any, memberships: list[Any], xp: Any = np) -> Any:
        bonuses = bonuses_of(self.gains, probabilities, memberships, xp)
        if self.most_fall is None:
            return bonuses
        # The bonus is linear in the probability. A line that is too steep is turned at its middle.
        sure = [0 * probabilities + label[:, None] for label in np.eye(2, dtype=bonuses.dtype)]
        low, high = (bonuses_of(self.gains, each, memberships) for each in sure)
        fall = (np.diff(low - high, axis=-2) - self.most_fall).clip(0)
        return bonuses + fall * probabilities / 2

    def probabilities(self, logits: Any, xp: Any = np) -> Any:
        return softmax(logits - like(self.tilt, logits, xp)[:, None], xp)

    def worths(self, probabilities: Any, xp: Any = np) -> Any:
        """At a threshold t, a right selection is worth 1 − t and a right refusal t, times two."""
        worth = np.exp(self.tilt - self.anchor)
        return probabilities * like(worth / worth.mean(), probabilities, xp)[:, None]


@dataclass(frozen=True)
class RankCorrection:
    """For a quantity, or two classes' log odds. The decisions are levels of it.

    A row at the rank u, counted in levels, moves to the mean level d under the softmax of
    ``bonus[d] − (u − d)²``.

    Attributes
    ----------
    gains : as for ``Correction``
    anchor : array of shape (outputs,)
    levels : increasing array
    line : (intercept, slope)
        It calibrates the moved quantity, and changes no rank.
    """

    gains: list[np.ndarray]
    anchor: np.ndarray
    levels: np.ndarray
    line: tuple[float, float] = (0.0, 1.0)

    def __call__(self, outputs: Any, memberships: list[Any], xp: Any = np) -> Any:
        quantity = quantity_of(outputs.mean(0))
        if self.gains:
            ranks = self.moved(self.ranks(quantity, xp), [each.mean(0) for each in memberships], xp)
            quantity = _interpolated(ranks, np.arange(len(self.levels)), self.levels, xp)
        quantity = self.line[0] + self.line[1] * quantity
        return quantity if len(self.anchor) == 1 else xp.concatenate([0 * quantity, quantity])

    def ranks(self, quantity: Any, xp: Any = np) -> Any:
        return _interpolated(quantity, self.levels, np.arange(len(self.levels)), xp)

    def worths(self, ranks: Any, xp: Any = np) -> Any:
        """(..., levels, n), from ranks (..., 1, n)."""
        return -((ranks - like(np.arange(len(self.levels)), ranks, xp)[:, None]) ** 2)

    def moved(self, ranks: Any, memberships: list[Any], xp: Any = np) -> Any:
        """A row beyond the outermost level stays as far beyond where that level goes."""
        inside = ranks.clip(0, len(self.levels) - 1)
        totals = self.worths(inside, xp) + bonuses_of(self.gains, ranks, memberships, xp)
        steps = like(np.arange(len(self.levels)), ranks, xp)[None]
        return steps @ softmax(totals, xp) + (ranks - inside)


def bonuses_of(
    gains: list[np.ndarray], probabilities: Any, memberships: list[Any], xp: Any = np
) -> Any:
    """(..., decisions, n). ``probabilities`` is read only if a gain depends on the label."""
    *tables, common = gains
    bonuses = like(common[:, 0].T, probabilities, xp)
    if len(common) > 1:
        bonuses = bonuses @ probabilities
    for table, membership in zip(tables, memberships, strict=True):
        n_labels, n_cells, n_decisions = table.shape
        joint = membership * probabilities[..., None, :] if n_labels > 1 else membership
        flat = joint.reshape((*joint.shape[:-3], n_labels * n_cells, -1))
        bonuses = bonuses + like(table.reshape(-1, n_decisions).T, probabilities, xp) @ flat
    return bonuses


def quantity_of(outputs: Any) -> Any:
    """(..., 1, n): a regressor's output, or the log odds of two classes."""
    return outputs if outputs.shape[-2] == 1 else outputs[..., 1:, :] - outputs[..., :1, :]


def softmax(logits: Any, xp: Any = np) -> Any:
    odds = xp.exp(logits - xp.amax(logits, -2)[..., None, :])
    return odds / odds.sum(-2)[..., None, :]


def like(values: np.ndarray, outputs: Any, xp: Any) -> Any:
    return xp.asarray(values, dtype=outputs.dtype, device=outputs.device, copy=True)


def _interpolated(values: Any, knots: np.ndarray, heights: np.ndarray, xp: Any) -> Any:
    """Of values (..., 1, n): linear between the knots, and on along the outermost pieces."""
    starts, slopes = knots[:-1, None], np.diff(heights) / np.diff(knots)
    lows, highs = np.zeros(starts.shape), np.diff(knots)[:, None].astype(float)
    lows[0], highs[-1] = -np.inf, np.inf
    offsets = values - like(starts, values, xp)
    pieces = xp.minimum(xp.maximum(offsets, like(lows, values, xp)), like(highs, values, xp))
    return float(heights[0]) + like(slopes[None], values, xp) @ pieces
