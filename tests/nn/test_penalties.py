import dataclasses
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from skfairdc.nn import (
    Adversary,
    Batch,
    DistanceCovariance,
    Surrogate,
    Task,
    WithinLabels,
    forward_with_features,
)
from skfairdc.nn.functional import distance_covariance

GROUPS = torch.tensor([0, 0, 1, 1, 2, 2, 0, 1])
LABELS = torch.tensor([0, 1, 0, 1, 0, 1, 1, 1])


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_penalty_is_on_probabilities_against_one_hot_groups(n_classes):
    logits = normal(8, n_classes)
    expected = distance_covariance(logits.softmax(1), torch.eye(3)[GROUPS])
    assert_close(DistanceCovariance()(Batch(logits=logits, attribute=GROUPS)), expected)


def test_the_penalty_may_be_on_features():
    batch = Batch(logits=normal(8, 2), features=normal(8, 5), attribute=GROUPS)
    assert_close(DistanceCovariance("features")(batch), distance_covariance(batch.features, GROUPS))


def test_each_label_counts_alike():
    logits, weights = normal(8, 2), torch.arange(1.0, 9)
    each = [
        distance_covariance(logits.softmax(1)[rows], GROUPS[rows], weights=weights[rows])
        for rows in (LABELS == 0, LABELS == 1)
    ]
    batch = Batch(logits=logits, attribute=GROUPS, labels=LABELS, weights=weights)
    assert_close(WithinLabels(DistanceCovariance(), [0, 1])(batch), sum(each) / 2)
    assert_close(WithinLabels(DistanceCovariance(), [1])(batch), each[1])


def test_a_batch_without_the_label_costs_nothing():
    batch = Batch(logits=normal(8, 3), attribute=GROUPS, labels=LABELS)
    value = WithinLabels(DistanceCovariance(), [2])(batch)
    value.backward()
    assert value == 0
    assert not batch.logits.grad.any()


def test_features_are_the_last_linear_input_or_a_named_output():
    module, inputs = nn.Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Linear(4, 2)), normal(8, 3)
    outputs, features = forward_with_features(module, inputs)
    assert_close((outputs, features), (module(inputs), module[:2](inputs)))
    assert_close(forward_with_features(module, inputs, "0")[1], module[0](inputs))
    with pytest.raises(ValueError, match=r"feature_layer='pool'.*\['0', '1', '2'\]"):
        forward_with_features(module, inputs, "pool")


@pytest.mark.parametrize(
    ("shape", "u"),
    [
        ("logistic", lambda t: math.log(1 + math.exp(t))),
        ("hinge", lambda t: max(0, 1 + t)),
        ("linear", lambda t: t),
    ],
)
def test_a_surrogate_by_hand_whichever_group_is_ahead(shape, u):
    logits = torch.tensor([[0, 2.0], [1, 1.5], [0, -3.0], [0, -0.5], [0, 0.25]])
    groups = torch.tensor([0, 0, 0, 1, 1])
    # (1/B) [Σ u(f) / p_a + Σ u(−f) / p_d], with p_a = 3/5 and p_d = 2/5
    expected = ((u(2) + u(0.5) + u(-3)) / 0.6 + (u(0.5) + u(-0.25)) / 0.4) / 5
    for attribute in (groups, 1 - groups):
        penalty, batch = Surrogate(shape), Batch(logits=logits, attribute=attribute)
        assert [penalty(batch).item() for _ in range(3)][-1] == pytest.approx(expected)
    batch = Batch(logits=logits, attribute=groups)
    assert Surrogate(shape, advantaged=0)(batch).item() == pytest.approx(expected)
    assert Surrogate(shape, advantaged=1)(batch).item() != pytest.approx(expected)


def test_a_surrogate_ignores_a_batch_of_one_group():
    batch = Batch(logits=normal(8, 2), attribute=torch.ones(8, dtype=torch.int64))
    value = Surrogate()(batch)
    value.backward()
    assert value == 0
    assert not batch.logits.grad.any()


def prepared(penalty, n_groups=2, n_coordinates=0):
    penalty.prepare(Task(2, n_groups, n_coordinates, 3, torch.Generator().manual_seed(0)))
    return penalty


@pytest.mark.parametrize("make", [Surrogate, Adversary])
def test_weights_are_frequencies(make):
    weights = torch.tensor([2, 0, 1, 3, 1, 1, 0, 2])
    batch = Batch(logits=normal(8, 2), attribute=GROUPS % 2, features=normal(8, 3))
    repeated = batch.take(torch.arange(8).repeat_interleave(weights))
    weighted = dataclasses.replace(batch, weights=weights.double())
    assert_close(prepared(make())(weighted), prepared(make())(repeated))


def maximised(penalty, batch):
    optimizer = torch.optim.Adam(penalty.parameters(), 0.003, maximize=True)
    for _ in range(60):
        optimizer.zero_grad()
        value = penalty(batch)
        value.backward()
        optimizer.step()
    return value


@pytest.mark.parametrize("remaining_ratio", [None, 0.1])
@pytest.mark.parametrize("continuous", [False, True])
def test_an_adversary_learns_what_the_features_reveal(remaining_ratio, continuous):
    features = normal(200, 3).detach()
    attribute = features[:, :1] if continuous else (features[:, 0] > 0).long()
    penalty = prepared(Adversary(remaining_ratio), *((0, 1) if continuous else (2, 0)))
    batch = Batch(logits=features, attribute=attribute, features=features)
    assert -0.1 < maximised(penalty, batch) < 0


@pytest.mark.parametrize("n_outputs", [1, 2, 3])
def test_an_adversary_of_predictions_learns_from_them_alone(n_outputs):
    logits = normal(200, n_outputs).detach()
    scores = logits[:, 0] if n_outputs == 1 else logits[:, 0] - logits[:, -1]
    penalty = Adversary(penalize="predictions")
    penalty.prepare(Task(n_outputs, 2, generator=torch.Generator().manual_seed(0)))
    assert not penalty.needs_features
    assert -0.1 < maximised(penalty, Batch(logits=logits, attribute=(scores > 0).long())) < 0


def test_an_adversary_of_predictions_ignores_what_all_logits_share():
    penalty, logits = prepared(Adversary(penalize="predictions")), normal(8, 2)
    plain, shifted = (
        Batch(logits=each, attribute=LABELS) for each in (logits, logits + LABELS[:, None])
    )
    assert_close(penalty(shifted), penalty(plain))


@pytest.mark.parametrize("kind", [Adversary, DistanceCovariance])
def test_an_unknown_thing_to_penalize_is_refused(kind):
    with pytest.raises(ValueError, match=r"penalize must be.*'logits'"):
        kind(penalize="logits")
