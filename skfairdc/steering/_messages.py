"""What to tell the user where a model falls short of the request."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from skfairdc.constraints._intervals import Uncertain
from skfairdc.constraints._spreads import least_ratio
from skfairdc.inputs import FEWEST_ROWS
from skfairdc.steering._bands import Target, summary
from skfairdc.steering._held_out import HeldOut
from skfairdc.steering._plan import Plan
from skfairdc.steering._requirements import Requirements
from skfairdc.steering._tally import Tally

if TYPE_CHECKING:
    from skfairdc.steering._evidence import Finding

CONSTANT = (
    "The model is constant, or nearly: it predicts the same for almost every row. Loosen the "
    "constraints, set class_weight or selection_rate if one class is rare, or add inputs that "
    "predict the target."
)
_BUDGET_TOLERANCE = 0.01
_FEW_SELECTED = 0.12
_FOUR_FIFTHS = 0.8
_NEXT_TO_NOTHING = 0.01  # of the groups' variance


def about_small_groups(tallies: Sequence[Tally]) -> Iterator[str]:
    names: dict[str, None] = {}
    for tally in tallies:
        n_strata, n_groups = tally.partition.shape
        fewest = tally.sizes.reshape(n_strata, -1, n_groups).min(1)
        # A group may well be absent from a stratum.
        is_small = (fewest < FEWEST_ROWS) & ((fewest > 0) | (n_strata == 1))
        counted = " that the rate is taken on" * tally.criterion.needs_labels
        for stratum, group in np.argwhere(is_small):
            rows, name = round(fewest[stratum, group]), tally.partition.describe(stratum, group)
            names[f"{name} ({rows} row{'s' * (rows != 1)}{counted})"] = None
    if names:
        listed = ", ".join(list(names)[:20]) + ", …" * (len(names) > 20)
        yield (
            f"Groups with fewer than {FEWEST_ROWS} rows are too small to measure, and the "
            f"constraints do not cover them: {listed}. Merge them into larger groups, or add rows."
        )


def about_misses(
    targets: Sequence[Target],
    findings: Sequence[Finding],
    readings: Sequence[Uncertain],
    requirements: Requirements,
) -> Iterator[str]:
    missed, plan, request = [], requirements.plan, requirements.plan.request
    for target, finding, reading in zip(targets, findings, readings, strict=False):
        criterion = target.criterion
        if np.isnan(finding.expected):
            yield (
                f"{finding.constraint} cannot be measured: no two groups have rows that its rate "
                "is taken on. Add such rows, or choose another constraint."
            )
        elif finding.holds:
            continue
        # Its own target is looser than the bound. Well beyond that, rows are not what is lacking.
        elif (
            target.is_short and criterion.worse_if_greater(finding.expected) < 4 / 3 * target.limit
        ):
            yield _too_few_rows(target, finding, plan)
        else:
            reached = summary(target.excesses(reading.draws), request.confidence) + target.limit
            bound = criterion.worse_if_greater(min(_rounded_up(reached), 1))
            missed.append((finding, f"{criterion.kind}={bound:.3g}"))
    if not missed:
        return
    others = [each.constraint for each in findings if each.holds]
    if request.selection_rate is not None:
        others.append(f"selection_rate={request.selection_rate}")
    message = f"A constraint was missed: {'; '.join(str(finding) for finding, _ in missed)}."
    if others or len(missed) > 1:
        subject = "They cannot all" if len(missed) > 1 else "It cannot"
        message += f" {subject} be held together{' with ' if others else ''}{', '.join(others)}."
    if _is_guarded(requirements, readings[: len(findings)]):
        message += " Going nearer would level some group down; set selection_rate to allow that."
    remedy = "add rows or inputs" if request.correction else "allow correction=True"
    bounds = " and ".join(bound for _, bound in missed)
    yield f"{message} This model holds {bounds}. Ask for that, or {remedy}."


def _too_few_rows(target: Target, finding: Finding, plan: Plan) -> str:
    task = "tell whether a constraint holds"
    if plan.request.confidence is not None:
        task = f"certify a constraint at confidence={plan.request.confidence}"
    persons = " Rows with one value of groups count as one." if plan.measured.sample.persons else ""
    needed = f"It would take about {finding.rows_needed:,.0f} rows like these."
    if np.isinf(finding.rows_needed):
        needed = "No number of rows would show exact equality."
    return (
        f"There are too few rows to {task}: sampling error alone comes to about "
        f"{target.noise:.3f}. {finding}. {needed} Add rows, above all of the smallest groups, or "
        f"loosen it.{persons}"
    )


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10 ** (np.floor(np.log10(max(value, 1e-12))) - 1)
    return float(np.ceil(value / step) * step)


def _is_guarded(requirements: Requirements, readings: Sequence[Uncertain]) -> bool:
    """Whether some group's rate is within a standard error of its guard."""
    guards = [(readings[p], band) for p, band in requirements.firm.items() if p < len(readings)]
    return any(
        (np.minimum(each.rates - band.low, band.high - each.rates) < each.errors / 2).any()
        for each, band in guards
    )


def about_inference(held_out: HeldOut) -> Iterator[str]:
    """For a model that misses a constraint which it has the rows to measure."""
    plan, scores = held_out.plan, held_out.scores
    for source, memberships in zip(plan.inferred, scores.memberships, strict=False):
        codes = plan.measured_codes[source.partition][held_out.rows]
        inferred = scores.out_of_fold(memberships).mean(0)[:, codes >= 0]
        true = source.columns[codes[codes >= 0]] == np.arange(len(inferred))[:, None]
        inferred, true = (each - each.mean(1, keepdims=True) for each in (inferred, true))
        explained = np.vdot(inferred, true).clip(0) ** 2 / (np.vdot(inferred, inferred) + 1e-6)
        variance = np.vdot(true, true) / max(len(true) - 1, 1)  # of one contrast between groups
        if explained < _NEXT_TO_NOTHING * variance and not plan.known:
            yield (
                "The inputs say next to nothing about the group, so a correction that infers it "
                'can do little, and at a great cost. If it may be read, set correction="known".'
            )
            return


def about_the_budget(budget: float, share: float) -> Iterator[str]:
    if abs(share - budget) > min(_BUDGET_TOLERANCE, budget / 5):
        yield (
            f"selection_rate={budget} was missed: {share:.3g} of new rows are expected to be "
            "selected. Too many rows have the same score, or the constraints rule it out."
        )


def about_rare_decisions(targets: Sequence[Target], readings: Sequence[Uncertain]) -> Iterator[str]:
    for (criterion, *_), reading in zip(targets, readings, strict=False):
        if criterion.kind != "max_gap" or criterion.hits.shape != (1, 1, 2):
            continue
        is_selected = reading.pooled().max() < 0.5
        rarer = reading if is_selected else Uncertain(1 - reading.rates, 1 - reading.draws)
        share, ratio = rarer.pooled().max(), least_ratio(rarer.rates)
        if share < min(_FEW_SELECTED, 3 * criterion.bound) and ratio < _FOUR_FIFTHS:
            yield (
                f"{criterion.name} says little when only {share:.1%} of rows are "
                f"{'selected' if is_selected else 'refused'}: one group's share of them is "
                f"{ratio:.2f} of another's. Ask for a ratio, with "
                'Parity("selection_rate", min_ratio=0.8) and the rarer decision as pos_label.'
            )
