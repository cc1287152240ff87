"""The one way to fit under constraints: fit freely, tighten if that is needed, and solve.

It serves networks and wrapped classifiers alike, each of which is a ``Learner``.
"""

import math
from typing import Any, Protocol

from skfairdc.steering._correction import Scores
from skfairdc.steering._evidence import Outcome
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._plan import Plan
from skfairdc.steering._steering import hold_out, share_closed, share_to_close, steer

_MOST_LOOSENINGS, _JUST_SHORT = 3, 0.9
_CLEARLY = 0.003  # of a rate or of accuracy: more than two like models differ by on Adult
_ERROR_OF_A_ROW = 0.3  # in comparing two models, which decide otherwise on a tenth of the rows


class Fitted:
    """A model and its scores on some measured ``rows``. It was tightened from ``free``, if any."""

    def __init__(self, model: Any, scores: Scores, rows: Any, free: Fitted | None = None) -> None:
        self.model, self.scores, self.rows, self.free = model, scores, rows, free
        self._held_out: dict[str, HeldOut] = {}

    def held_out(self, plan: Plan) -> HeldOut:
        """Plans that differ only in their bounds share it."""
        if plan.counting not in self._held_out:
            free = self.free.held_out(plan) if self.free else None
            self._held_out[plan.counting] = hold_out(plan, self.scores, self.rows, free)
        return self._held_out[plan.counting]


class Learner(Protocol):
    """It trains each model once, however many plans ask for it."""

    def fit(self) -> Fitted:
        """With no regard for the constraints."""

    def tighten(self, free: Fitted, share: float) -> Fitted:
        """Trained further, for gaps that must lose this ``share``; or ``free`` as it is."""

    def loosen(self, tightened: Fitted, share: float) -> Fitted:
        """The model that lies this ``share`` of the way from the free one; or else the same."""


def fit_to_constraints(learner: Learner, plan: Plan) -> tuple[Fitted, Outcome]:
    """The model to keep, and its correction. It is the tightened one, unless that did harm."""
    free = learner.fit()
    needed = share_to_close(free.held_out(plan), plan)
    tightened = learner.tighten(free, needed)
    # A penalty acts on the training rows, and may overshoot on the measured ones: by far, if the
    # training rows are the more biased.
    for _ in range(_MOST_LOOSENINGS):
        closed = 0.0 if tightened is free else share_closed(tightened.held_out(plan))
        if not 0 < needed < closed:
            break
        tightened = learner.loosen(tightened, _JUST_SHORT * needed / closed)
    outcome = steer(tightened.held_out(plan), plan)
    if tightened is free:
        return free, outcome
    # Most often, the free model's first round shows that it will be no better.
    rough = steer(free.held_out(plan), plan, most_rounds=1)
    if outcome.excess < _CLEARLY and not _is_less_accurate(outcome, rough):
        return tightened, outcome
    plain = steer(free.held_out(plan), plan)
    return (free, plain) if _is_better(plain, outcome) else (tightened, outcome)


def _is_better(plain: Outcome, tightened: Outcome) -> bool:
    """Whether it is nearer to the constraints or, if both are about as near, more accurate."""
    nearer = max(tightened.excess, 0) - max(plain.excess, 0)
    return nearer > 0 if abs(nearer) > _CLEARLY else _is_less_accurate(tightened, plain)


def _is_less_accurate(outcome: Outcome, other: Outcome) -> bool:
    """By two standard errors. At one, chance alone would often drop a harmless penalty."""
    doubt = _CLEARLY + 2 * _ERROR_OF_A_ROW / math.sqrt(len(outcome.predictions))
    return outcome.merit < other.merit - doubt
