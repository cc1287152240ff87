"""Saying when a model does not do what was asked."""

import numpy as np

from skfairdc._warnings import warn
from skfairdc.inputs import FEWEST_ROWS
from skfairdc.steering._held_out import HeldOut, Report


def warn_of_shortfall(held_out: HeldOut, report: Report, max_gap: float) -> None:
    estimate, strata = report.estimate, held_out.decisions.strata
    small = {(strata[rate], group) for rate, group in np.argwhere(held_out.sizes < FEWEST_ROWS)}
    if small:
        names = [held_out.cells.describe(*cell) for cell in sorted(small)]
        warn(
            f"Groups with fewer than {FEWEST_ROWS} rows are too small to measure, and max_gap does "
            f"not cover them: {', '.join(names[:20])}{', …' * (len(names) > 20)}. Merge them into "
            "larger groups, or add rows."
        )
    low, high = estimate.interval
    reached = (
        f"The gap expected on new rows is {estimate.gap:.3f} (95% interval {low:.3f} to {high:.3f})"
    )
    if report.constant:
        warn_of_constant()
    # Rows are discrete, so steering lands a little to either side.
    if estimate.gap <= max_gap + max(0.002, max_gap / 20):
        return
    if estimate.noise > max_gap / 1.5 and estimate.gap < 2 * estimate.noise:
        warn(
            f"There are too few rows to tell whether max_gap={max_gap} holds: sampling error alone "
            f"gives a gap of about {estimate.noise:.3f}. {reached}. Add rows, above all of the "
            "smallest groups, or loosen max_gap."
        )
    else:
        remedy = "add rows or inputs" if held_out.n_multipliers else "allow correction=True"
        warn(f"max_gap={max_gap} was missed. {reached}. Loosen max_gap, or {remedy}.")


def warn_of_constant() -> None:
    warn(
        "The model is constant, or nearly: it predicts the same for almost every row. Loosen the "
        "constraint, set class_weight if one class is rare, or add inputs that predict the target."
    )
