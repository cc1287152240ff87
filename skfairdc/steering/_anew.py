"""A correction for new rows, from the scores of a model that was trained on others."""

from dataclasses import replace

import numpy as np

from skfairdc.steering._correction import Scores
from skfairdc.steering._evidence import Outcome
from skfairdc.steering._plan import Plan
from skfairdc.steering._steering import hold_out, steer


def steer_anew(scores: Scores, plan: Plan) -> Outcome:
    """``scores`` are the pool's, of all the plan's measured rows.

    The model infers the cells of its training rows, at their frequencies. These rows may have
    others, so their cells are regressed on its memberships, and the gains are mapped back.
    """
    if [each.shape[1] for each in scores.memberships] != [s.n_labels for s in plan.inferred]:
        raise ValueError(
            "The model infers other groups than these constraints compare. Give the attribute and "
            "the constraints that it was fitted with, or fit it again."
        )
    targets, weights = plan.inferred_targets().T, plan.measured.sample.row_weights
    shapes = [source.shape for source in plan.inferred]
    maps = [
        _regression(*each, weights)
        for each in zip(scores.memberships, targets, shapes, strict=True)
    ]
    mapped = [own @ each for own, each in zip(maps, scores.memberships, strict=True)]
    rows = plan.rows_to_score()
    outcome = steer(hold_out(plan, scores._replace(memberships=mapped).take(rows), rows), plan)
    gains = outcome.correction.gains
    inferred = [own.mT @ table for own, table in zip(maps, gains, strict=False)]
    correction = replace(outcome.correction, gains=inferred + gains[len(maps) :])
    return outcome._replace(correction=correction)


def _regression(
    memberships: np.ndarray, targets: np.ndarray, shape: tuple[int, int], weights: np.ndarray
) -> np.ndarray:
    """(labels, new cells, old cells), by least squares on the rows with each label."""
    (n_labels, n_cells), maps = shape, []
    for label in range(n_labels):
        rows = targets // n_cells == label
        roots = np.sqrt(weights[rows])[:, None]
        one_hot = targets[rows, None] % n_cells == np.arange(n_cells)
        inferred = memberships[0, label][:, rows].T
        maps.append(np.linalg.lstsq(inferred * roots, one_hot * roots, rcond=1e-3)[0].T)
    return np.array(maps, np.float32)
