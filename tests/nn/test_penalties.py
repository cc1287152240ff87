import pytest
import torch
from torch import nn
from torch.testing import assert_close

from skfairdc.nn import Batch, DistanceCovariance, WithinLabels, forward_with_features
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
