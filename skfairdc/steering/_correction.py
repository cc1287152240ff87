"""The correction of a model's outputs, written once for numpy and for torch."""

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


@dataclass(frozen=True)
class Correction:
    """Each member's outputs move along the groups that it infers, and they are then pooled.

    Attributes
    ----------
    multipliers : list of arrays of shape (outputs, bases, cells)
        One for each membership.
    shift : array of shape (outputs,)
        Taken from every row alike.
    anchor : array of shape (outputs,)
        The logits at which the classes tie: zeros, unless there is an operating point.
    temperature : float
        It divides the distance from the anchor, and so changes no decision.
    knots : tuple of float
        Where a quantity's correction may bend, in standard deviations of the target.
    unlikely : float
        The probability of a group below which its logarithm levels off.
    per_member : bool
        False averages the members first, and corrects their mean.
    line : array of shape (4,), or None
        For equal distributions of two classes' scores. Their log odds, less the first entry and
        over the second, are corrected as a quantity. The last two turn that into log odds again.
    """

    multipliers: list[np.ndarray]
    shift: np.ndarray
    anchor: np.ndarray
    temperature: float = 1.0
    knots: tuple[float, ...] = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)
    unlikely: float = 0.01
    per_member: bool = True
    line: np.ndarray | None = None

    def __call__(self, outputs: Any, memberships: list[Any], xp: Any = np) -> Any:
        """The final outputs (outputs, n), from arrays of the library ``xp`` as in ``Scores``."""
        if self.line is not None:
            centre, spread, intercept, slope = self.line.tolist()
            standard = (outputs[:, 1:] - outputs[:, :1] - centre) / spread
            odds = intercept + slope * self.moved(standard, memberships, xp).mean(0)
            return _like(np.array([[0.0], [1.0]]), outputs, xp) * odds
        if not self.per_member:
            outputs, *memberships = (each.mean(0)[None] for each in (outputs, *memberships))
        distances = self.pooled(self.moved(outputs, memberships, xp), xp)
        if self.temperature != 1:
            distances = distances / self.temperature
        return (
            distances + _like(self.anchor, outputs, xp)[:, None] if self.anchor.any() else distances
        )

    def pooled(self, moved: Any, xp: Any = np) -> Any:
        """The members' one answer, as its distance from the anchor.

        Corrected logits are sharp, and one far-out member would outvote the rest. Then the rates
        would not be those that were measured on single members. So their probabilities are pooled.
        """
        if (tie := self.anchor + self.shift).any():
            moved = moved - _like(tie, moved, xp)[:, None]
        if len(moved) == 1 or moved.shape[1] == 1 or not self.moves_groups:
            return moved.mean(0)
        return xp.log(_softmax(moved, xp).mean(0) + _TINY)

    @property
    def moves_groups(self) -> bool:
        return any(each.any() for each in self.multipliers)

    def moved(self, outputs: Any, memberships: list[Any], xp: Any = np) -> Any:
        """Each member's outputs, less Σ multiplier · feature · factor over the bases."""
        moved = outputs
        for multipliers, membership in zip(self.multipliers, memberships, strict=False):
            if not multipliers.any():
                continue
            weights = _like(multipliers, outputs, xp)
            for basis, (features, factor) in enumerate(self.bases(outputs, membership, xp)):
                if features.shape[1] == 1:
                    sums = weights[:, basis] @ features[:, 0]
                else:
                    sums = (weights[:, basis, None] @ features)[:, :, 0]
                moved = moved - (sums if factor is None else sums * factor)
        return moved

    def bases(self, outputs: Any, membership: Any, xp: Any = np) -> list[tuple[Any, Any]]:
        """Pairs of features (..., labels, cells, n) and a factor (..., outputs, n) or None.

        For classes these are the groups' probabilities, their logarithms, and their products with
        the class's probability: the best rule is linear in probabilities, and so bends in logits.
        Distributions of a quantity must be matched at every level, so there each group's
        probability is shared between the two knots around the output.
        """
        if outputs.shape[-2] > 1:
            probabilities = _softmax(outputs, xp)
            logarithms = xp.log(membership / self.unlikely + 1)
            return [(membership, None), (logarithms, None), (membership, probabilities)]
        spans = zip(self.knots, self.knots[1:], strict=False)
        past = [1, *(((outputs - low) / (high - low)).clip(0, 1) for low, high in spans), 0]
        return [(membership, past[knot] - past[knot + 1]) for knot in range(len(self.knots))]

    @classmethod
    def n_bases(cls, n_outputs: int) -> int:
        return len(cls.knots) if n_outputs == 1 else 3


def _softmax(logits: Any, xp: Any) -> Any:
    odds = xp.exp(logits - xp.amax(logits, -2)[..., None, :])
    return odds / odds.sum(-2)[..., None, :]


def _like(values: np.ndarray, outputs: Any, xp: Any) -> Any:
    return xp.asarray(values, dtype=outputs.dtype, device=outputs.device, copy=True)
