"""How long the built-in network trains and how hard it is held back, as out-of-fold rows decide."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from skfairdc.inputs import EncodedRows


class Regime(NamedTuple):
    """What "auto" stands for.

    Attributes
    ----------
    steps, most_epochs : int
        A table that is too small for these steps in these epochs takes fewer, and longer ones.
    batches : int
        Into which a small table is cut.
    sparsity : float
        A price on each input that the first layer reads.
    """

    hidden: tuple[int, ...] = (32,)
    steps: int = 250
    learning_rate: float = 0.02
    sparsity: float = 0.0
    most_epochs: int = 100
    batches: int = 8


# For a network that is trained once, since it cannot be judged or its settings were given.
FIXED = Regime(batches=16)
# These and the thresholds below were chosen on the unstarred tables of benchmarks/network.py.
_USUAL = Regime(most_epochs=8)
BRIEF = Regime(steps=120, learning_rate=0.03, most_epochs=5)  # enough to infer groups
_RESTRAINED = _USUAL._replace(steps=150, learning_rate=0.005, sparsity=0.1, most_epochs=10)
_LONGER = Regime(most_epochs=24)
_FURTHER = Regime(steps=350, learning_rate=0.04, sparsity=0.01)
_SELECTIVE = Regime((64, 32), 1000, sparsity=0.15)
_THOROUGH = Regime((64, 32), 1000, sparsity=0.03)
_LONGEST = _THOROUGH._replace(steps=3000)
_MEMORISES = 0.8  # the loss on rows that a member was trained on, as a share of that on the others
_WORTH_FINDING = 0.006  # of the residuals' variance, which one pair of columns explains
_WORTH_DEPTH, _WORTH_GOING_ON = 0.95, 0.8  # of the loss, left by a longer training
_FEWEST_FOR_DEPTH = 5000  # rows
_PROBED_ROWS, _PROBED_COLUMNS, _LEVELS = 30_000, 20, 12


class Held(NamedTuple):
    """Rows that a network was not trained on, and its ``outputs`` (outputs, n) for them."""

    inputs: Any
    outputs: np.ndarray
    targets: np.ndarray
    costs: np.ndarray


class Trial(NamedTuple):
    """A regime's mean losses, on held rows and on training rows, and what it made."""

    loss: float
    training_loss: float
    held: Held
    result: Any


def best_trial(attempt: Callable[[Regime, Any], Trial], n_rows: int) -> Trial:
    """Another regime is tried only on a sign that the usual one is wrong, so most fits take one.

    ``attempt`` is given a regime, and the result that it carries on from or None.
    """
    trials = [usual := attempt(_USUAL, None)]
    if usual.training_loss < _MEMORISES * usual.loss:
        trials.append(attempt(_RESTRAINED, None))
        # If holding back does not help, the signal is there. Among many rows, noise in the columns
        # hides it; among few, the training was too brief.
        if trials[-1].loss > usual.loss:
            is_deep = n_rows >= _FEWEST_FOR_DEPTH
            trials.append(attempt(_SELECTIVE, None) if is_deep else attempt(_LONGER, None))
    elif n_rows >= _FEWEST_FOR_DEPTH and _missed_interaction(usual.held) > _WORTH_FINDING:
        trials.append(attempt(_FURTHER, usual.result))
        if trials[-1].loss < _WORTH_DEPTH * usual.loss:
            trials.append(attempt(_THOROUGH, None))
            if trials[-1].loss < _WORTH_GOING_ON * usual.loss:
                trials.append(attempt(_LONGEST, None))
    return min(trials, key=lambda each: each.loss)


def _missed_interaction(held: Held) -> float:
    """The largest share of the residuals that the cells of two columns explain, beyond chance."""
    rows = slice(None, None, 1 + len(held.targets) // _PROBED_ROWS)
    outputs, targets, costs = held.outputs[:, rows], held.targets[rows], held.costs[rows]
    if len(outputs) == 1:
        residuals, variances = (targets - outputs[0]) * costs, costs**2
    else:
        chances = softmax(outputs.astype(float), axis=0)[-1]
        residuals = ((targets == len(outputs) - 1) - chances) * costs
        variances = chances * (1 - chances) * costs + 1e-12
    variances = variances * (residuals @ residuals + 1e-12) / variances.sum()
    fewest, excess = 20 * variances.mean(), 0.0
    for first, second in combinations(_coarse_columns(held.inputs, rows), 2):
        sums, spreads = (np.bincount(64 * first + second, each) for each in (residuals, variances))
        large = spreads > fewest
        chi_square, count = np.sum(sums[large] ** 2 / spreads[large]), large.sum()
        excess = max(excess, chi_square - count - 3 * np.sqrt(2 * count))
    return excess / len(residuals)


def _coarse_columns(inputs: Any, rows: slice) -> list[np.ndarray]:
    """The first columns as codes below 64: categories, and then the quantiles of numbers."""
    if not isinstance(inputs, EncodedRows):
        return []
    columns = list(inputs.codes[rows, : len(inputs.category_counts)].T % 64)
    if isinstance(inputs.numbers, np.ndarray):
        for values in np.nan_to_num(inputs.numbers[rows, :_PROBED_COLUMNS].T.astype(float)):
            edges = np.quantile(values, np.arange(1, _LEVELS) / _LEVELS)
            columns.append(edges.searchsorted(values))
    return [each.astype(np.intp) for each in columns[:_PROBED_COLUMNS]]
