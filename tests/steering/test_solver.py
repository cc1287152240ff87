"""Steering on scores that no network made."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import expit, softmax

from skfairdc.constraints import RATES, Bound, Parity
from skfairdc.inputs import read_sample
from skfairdc.steering import (
    Correction,
    Labelled,
    Plan,
    RankCorrection,
    Request,
    Scores,
)
from skfairdc.steering._steering import hold_out, steer


@pytest.fixture
def rng():
    return np.random.default_rng(np.random.randint(1000))  # noqa: NPY002


def held_out(logits, labels, groups, constraint, **options):
    """With its plan, for a correction that reads the groups."""
    sample = read_sample(logits.T, labels, None, pd.Series(groups), "categorical")
    request = Request([*range(len(logits))], 0.02, "max", "known", None, constraint, **options)
    plan = Plan(request, Labelled(sample, labels, None), None)
    scores = Scores(logits[None].astype("f4"), [], np.zeros(len(labels), int))
    return hold_out(plan, scores, slice(None)), plan


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("rate", RATES)
def test_the_rates_are_the_gradient_of_the_value(rng, rate, n_classes):
    groups, labels = rng.integers(3, size=4000), rng.integers(n_classes, size=4000)
    logits = rng.normal(np.eye(n_classes)[labels].T, 2)
    held, _ = held_out(logits, labels, groups, Parity(rate, max_gap=0), pos_label=1)
    rule = held.rule()
    here, way = rng.normal(0, 0.01, (2, len(rule.settle([each.rates for each in held.start]))))
    (before, _), (_, rates), (after, _) = (rule(here + step * way) for step in (-0.02, 0, 0.02))
    assert (before - after) / 0.04 == pytest.approx(rates @ way, abs=2e-5)


def best_accuracy(chances, rows, low, high):
    """Of decisions that may be shared, with `low <= rows @ decisions <= high`."""
    solved = linprog(1 - 2 * chances, np.vstack([rows, -rows]), np.r_[high, -low], bounds=(0, 1))
    return np.mean(1 - chances) - solved.fun / len(chances)


@pytest.mark.parametrize(
    ("constraint", "budget"),
    [
        (Parity("selection_rate", max_gap=0.08), None),
        (Parity("selection_rate", min_ratio=0.7), 0.2),
        (Parity("tpr", max_gap=0.1), None),
        (Bound("tpr", by=0, at_least=0.8), None),
    ],
    ids=str,
)
def test_the_correction_is_as_accurate_as_a_linear_programme(rng, constraint, budget):
    n_rows = 9000
    groups = np.arange(n_rows) % 3
    leads = rng.normal(groups - 1, 1.5)
    chances = expit(leads)
    labels = rng.binomial(1, chances)
    logits = np.stack([0 * leads, leads])
    decided = steer(
        *held_out(logits, labels, groups, constraint, selection_rate=budget)
    ).predictions
    assert constraint.measure(labels, decided, sensitive_features=groups).holds

    # Steering leaves room for sampling error, so the programme is given the rates that it reached.
    counted = (groups == np.arange(3)[:, None]) * (chances if constraint.rate == "tpr" else 1)
    reached = counted @ decided
    accuracy = np.where(decided, chances, 1 - chances).mean()
    assert accuracy > best_accuracy(chances, counted, reached, reached) - 5e-4
    if "max_gap" in constraint.bounds:
        shares = counted / counted.sum(1, keepdims=True)
        pairs, gap = shares[[0, 0, 1]] - shares[[1, 2, 2]], np.full(3, constraint.max_gap)
        assert accuracy > best_accuracy(chances, pairs, -gap, gap) - 0.006
    if budget:
        assert decided.mean() == pytest.approx(budget, abs=0.005)


def test_a_budget_and_a_ratio_hold_for_a_model_that_is_nearly_always_sure(rng):
    """Every row that could be selected is then worth the same, to a thousandth."""
    groups, ratio = np.arange(6000) % 2, Parity("selection_rate", min_ratio=0.9)
    labels = rng.binomial(1, 0.35 + 0.3 * groups)
    leads = rng.normal(14 * labels - 7, 1.5)
    logits = np.stack([0 * leads, leads])
    decided = steer(*held_out(logits, labels, groups, ratio, selection_rate=0.3)).predictions
    assert ratio.measure(labels, decided, sensitive_features=groups).holds
    assert decided.mean() == pytest.approx(0.3, abs=0.005)
    assert labels[decided == 1].all()


@pytest.mark.parametrize(("first_group", "decision"), [(0.7, 0), (0.65, 1)])
def test_the_decision_with_the_greatest_expected_gain_is_taken(first_group, decision):
    """The second class leads by 0.2, less 0.8 in the first group and plus 1 in the other."""
    logits, groups = np.log([[[0.4], [0.6]]]), np.array([[[[first_group], [1 - first_group]]]])
    gains = [np.array([[[0, -0.8], [0, 1]]]), np.zeros((1, 1, 2))]
    assert Correction(gains, np.zeros(2), np.zeros(2))(logits, [groups]).argmax() == decision


def test_gains_of_zero_leave_the_probabilities_as_they_are(rng):
    logits, gains = rng.normal(size=(1, 3, 50)), [np.zeros((1, 1, 3))]
    corrected = Correction(gains, *rng.normal(size=(2, 3)))(logits, [])
    assert_allclose(softmax(corrected, 0), softmax(logits[0], 0))


@pytest.mark.parametrize("n_outputs", [1, 2, 3])
def test_numpy_and_torch_correct_alike(rng, n_outputs):
    outputs, chances = rng.normal(size=(4, n_outputs, 50)), rng.random((4, 1, 3, 50))
    if n_outputs == 1:
        gains = [rng.normal(size=(1, cells, 5)) for cells in (3, 1)]
        correction = RankCorrection(gains, np.zeros(1), np.linspace(-0.5, 0.5, 5), (1, 2))
    else:
        gains = [rng.normal(size=(n_outputs, cells, n_outputs)) for cells in (3, 1)]
        correction = Correction(gains, *rng.normal(size=(2, n_outputs)))
    in_torch = correction(torch.tensor(outputs), [torch.tensor(chances)], torch)
    assert_allclose(in_torch, correction(outputs, [chances]))


@pytest.mark.parametrize(
    ("sway", "noise"), [(0.3, 1.5), (1, 0.3), (8, 0.3)], ids=["noisy", "swayed", "memorised"]
)
def test_the_pool_is_not_judged_by_rows_that_it_was_trained_on(rng, sway, noise):
    """Each member's log odds have noise of their own, and lean to the labels that it has seen."""

    def draw(n_rows, lean):
        groups, folds = rng.integers(2, size=n_rows), np.arange(n_rows) % 4
        leads = rng.normal(1.6 * groups - 0.8, 1.5)
        labels = rng.binomial(1, expit(leads))
        leads = rng.normal(leads + lean * (2 * labels - 1) * (folds != np.c_[:4]), noise)
        return Scores(np.stack([0 * leads, leads], 1).astype("f4"), [], folds), labels, groups

    (new, _, groups_new), errors = draw(100_000, 0), []
    for _ in range(30):
        scores, labels, groups = draw(4000, sway)
        _, plan = held_out(scores.outputs[0], labels, groups, Parity("selection_rate", max_gap=0.1))
        outcome = steer(hold_out(plan, scores, slice(None)), plan)
        known = groups_new == np.c_[plan.known[0].groups]
        decided = outcome.correction(new.outputs, [known[None, None]]).argmax(0)
        (gap,) = np.diff(np.bincount(groups_new, decided) / np.bincount(groups_new))
        errors.append(gap - outcome.findings[0].expected)
    variance = np.var(errors, ddof=1) / len(errors) + 1 / len(groups_new)
    assert np.mean(errors) == pytest.approx(0, abs=3.3 * np.sqrt(variance))
