"""Scores in, a correction and its evidence out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skfairdc.constraints._intervals import Uncertain
from skfairdc.steering._correction import Scores
from skfairdc.steering._evidence import Outcome, gather_evidence
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._plan import Plan
from skfairdc.steering._ranks import HeldOutRanks
from skfairdc.steering._requirements import Requirements
from skfairdc.steering._search import MOST_ROUNDS, search
from skfairdc.steering._tally import Tally


def hold_out(plan: Plan, scores: Scores, rows: Any, free: HeldOut | None = None) -> HeldOut:
    """The scores of some of a plan's measured rows, ready to be measured or steered."""
    kind = HeldOutRanks if plan.request.is_of_distributions else HeldOut
    return kind(plan, scores, rows, free)


def judge(held_out: HeldOut, plan: Plan) -> Outcome:
    """The model as it is, at its operating point."""
    requirements = Requirements(held_out, plan, lambda tally: False)
    return gather_evidence(held_out, requirements, held_out.blank, held_out.start)


def measure(held_out: HeldOut, plan: Plan) -> Outcome:
    """The same where nothing was promised, or can be missed."""
    return judge(held_out, plan)._replace(messages=[])


def steer(held_out: HeldOut, plan: Plan, most_rounds: int = MOST_ROUNDS) -> Outcome:
    """Where nothing tells the groups apart, only the threshold of all rows may move."""
    requirements = Requirements(
        held_out, plan, lambda tally: bool(plan.sources) or not tally.partition.by
    )
    found = search(held_out, requirements, lambda each: (each, held_out.read(each)), most_rounds)
    return gather_evidence(held_out, requirements, *found)


def teach(
    held_out: HeldOut,
    plan: Plan,
    learn: Callable[[Any], tuple[Any, Scores]],
    rounds: int = MOST_ROUNDS,
) -> tuple[Any, Outcome]:
    """A model that holds the constraints with nothing that tells the groups apart.

    ``learn(correction)`` gives a model that was trained to decide as the corrected one does, and
    its scores. The rounds count that model's own decisions.
    """
    blind = plan.blind()

    def realise(correction: Any) -> tuple[Any, Any]:
        model, scores = learn(correction)
        outcome = steer(hold_out(blind, scores, held_out.rows, held_out.free), blind)
        return (model, outcome), outcome.readings

    return search(held_out, Requirements(held_out, plan, lambda tally: True), realise, rounds)[0]


def refit(
    held_out: HeldOut, plan: Plan, learn: Callable[[Any], tuple[Any, Scores]], rounds: int
) -> tuple[Any, Plan, Outcome]:
    """As ``teach``, for a model that must hold them with nothing done to its probabilities.

    The plan that is returned asks nothing else of it: a payoff is in what it has learnt.
    """
    blind = plan.blind(objective=None)

    def realise(correction: Any) -> tuple[Any, Any]:
        model, scores = learn(correction)
        outcome = judge(hold_out(blind, scores, held_out.rows), blind)
        return (model, blind, outcome), outcome.readings

    return search(held_out, Requirements(held_out, plan, lambda tally: True), realise, rounds)[0]


def share_to_close(held_out: HeldOut, plan: Plan) -> float:
    """The most of any gap, among those that independence from the group would close."""
    requirements = Requirements(held_out, plan, lambda t: t.criterion.conditioning_labels != [])
    shares = [0.0]
    for place, target in requirements.targets(held_out.start).items():
        excess = target.excesses(held_out.start[place].draws).mean()
        shares.append(excess / max(excess + target.limit, 1e-9))
    return max(shares)


def share_closed(held_out: HeldOut) -> float:
    """Of the groups' differences under the free model. Above 1, they have changed sides."""
    before, after = (
        np.concatenate([_deviations(t, r) for t, r in zip(each.tallies, each.start, strict=True)])
        for each in (held_out.free, held_out)
    )
    return float(1 - after @ before / max(before @ before, 1e-12))


def _deviations(tally: Tally, reading: Uncertain) -> np.ndarray:
    """Each steered rate less the groups' mean, in proportion to how well it is measured."""
    sizes, rates = tally.sizes * tally.steered, np.nan_to_num(reading.rates)
    means = (sizes * rates).sum(1, keepdims=True) / sizes.sum(1, keepdims=True).clip(1)
    return (np.sqrt(sizes) * (rates - means)).ravel()
