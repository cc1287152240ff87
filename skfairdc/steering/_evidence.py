"""What to expect of a corrected model on new rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._bands import Target, joint_excess
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._messages import (
    CONSTANT,
    about_inference,
    about_misses,
    about_rare_decisions,
    about_small_groups,
    about_the_budget,
)
from skfairdc.steering._requirements import Requirements

_SHARE_FOR_NOISE = 2 / 3  # of a bound, with as many rows as are said to be needed
_COLUMNS = ["constraint", "asked", "expected", "low", "high", "holds", "rows_needed"]


class Finding(NamedTuple):
    """A row of ``constraints_``; then the kind of its bound, and how far beyond it it lies."""

    constraint: str
    asked: float
    expected: float
    low: float
    high: float
    holds: bool
    rows_needed: float
    kind: str
    excess: float

    def __str__(self) -> str:
        return (
            f"{self.constraint} is expected at {self.expected:.3g} on new rows (95% interval "
            f"{self.low:.3g} to {self.high:.3g})"
        )


class Outcome(NamedTuple):
    """A correction and its evidence. ``excess`` is at most 0 if all that can hold does."""

    correction: Any
    findings: list[Finding]
    excess: float
    changed_share: float
    score: float | None
    merit: float  # what the model is to maximise, or 0 with no targets
    messages: list[str]
    predictions: np.ndarray  # of each row's own member
    readings: list[Uncertain]
    held_out: HeldOut

    def table(self) -> pd.DataFrame:
        rows = [[getattr(each, name) for name in _COLUMNS] for each in self.findings]
        return pd.DataFrame(rows, columns=_COLUMNS)


def gather_evidence(
    held_out: HeldOut, requirements: Requirements, correction: Any, readings: list[Uncertain]
) -> Outcome:
    plan, confidence = requirements.plan, requirements.confidence
    correction, predictions, changed, is_constant = held_out.finished(correction)
    pairs = zip(plan.criteria[: len(plan.constraints)], readings, strict=False)
    targets = [Target.of(criterion, reading, confidence) for criterion, reading in pairs]
    verdicts = _verdicts(targets, readings, confidence)
    n_rows = len(plan.measured.sample)
    found = [_finding(*each, n_rows) for each in zip(targets, readings, verdicts, strict=False)]
    # A bound with two sides gets one row, that of the side which is nearer to breaking.
    by_name = {each.constraint: each for each in (*found, *sorted(found, key=lambda f: f.excess))}

    messages = [*about_small_groups(held_out.tallies[: len(targets)])]
    if is_constant:
        messages.append(" ".join([CONSTANT, *(f"{each}." for each in found if each.high >= 0)]))
    messages += about_misses(targets, found, readings, requirements)
    is_missed = any(not (f.holds or t.is_short) for f, t in zip(found, targets, strict=True))
    if requirements.places and is_missed:
        messages += about_inference(held_out)
    if (budget := plan.request.selection_rate) is not None:
        messages += about_the_budget(budget, held_out.selected(correction, readings))
    if not is_constant:
        messages += about_rare_decisions(targets, readings)
    measurable = {p: each for p, each in enumerate(targets) if not math.isnan(found[p].expected)}
    excess = max(requirements.excesses(measurable, readings).values(), default=0.0)
    return Outcome(
        correction,
        list(by_name.values()),
        excess + requirements.bending(readings),
        float(np.average(changed, weights=held_out.weights)),
        *_score_and_merit(held_out, predictions),
        messages,
        predictions,
        readings,
        held_out,
    )


def _score_and_merit(held_out: HeldOut, predictions: np.ndarray) -> tuple[float | None, float]:
    targets, weights, payoffs = held_out.targets, held_out.weights, held_out.earnings
    if targets is None:
        return None, 0.0
    if held_out.plan.request.classes is None:
        score = float(r2_score(targets, predictions, sample_weight=weights))
        return score, score
    is_right = predictions == targets
    earned = is_right if payoffs is None else payoffs[targets, predictions, np.arange(len(targets))]
    score, merit = np.average(is_right, weights=weights), np.average(earned, weights=held_out.costs)
    return float(score), float(merit)


def _verdicts(
    targets: Sequence[Target], readings: Sequence[Uncertain], confidence: float | None
) -> list[bool]:
    """Whether each bound holds: on average, or at the ``confidence`` and together with the rest."""
    asked = [
        each._replace(limit=each.criterion.worse_if_greater(each.criterion.bound))
        for each in targets
    ]

    def excess(places: list[int]) -> float:
        own, draws = [asked[p] for p in places], [readings[p].draws for p in places]
        return joint_excess(own, draws, confidence)

    alone = [excess([place]) for place in range(len(asked))]
    kept = [place for place in np.argsort(alone) if alone[place] <= 0]
    while confidence is not None and len(kept) > 1 and excess(kept) > 0:
        kept.pop()
    return [place in kept for place in range(len(asked))]


def _finding(target: Target, reading: Uncertain, holds: bool, n_rows: int) -> Finding:
    criterion, needed = target.criterion, math.nan
    if target.is_short and not holds:
        room = _SHARE_FOR_NOISE * criterion.worse_if_greater(criterion.bound)
        needed = float(f"{n_rows * (target.noise / room) ** 2:.2g}") if room else math.inf
    expected = float(criterion.value(reading.draws).mean())
    row = criterion.name, criterion.bound, expected, *reading.interval(criterion), holds, needed
    return Finding(*row, criterion.kind, criterion.excess(expected))
