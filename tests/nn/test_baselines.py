"""Each baseline's statistic, against its formula on a few rows."""

import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.stats import norm

from skfairdc.nn import FERMI, FSCL, HGR, Batch, Mixup, Task
from skfairdc.nn.networks import density_distance

GROUPS = torch.tensor([0, 1, 0, 1])
CHANCES = torch.tensor([0.9, 0.2, 0.6, 0.3])
BATCH = Batch(logits=torch.stack([1 - CHANCES, CHANCES], 1).log(), attribute=GROUPS)


def test_mixup():
    def network(inputs):
        return torch.cat([0 * inputs, inputs], 1)

    inputs = torch.tensor([[2.0], [-1.0], [0.0], [1.0]])
    batch = Batch(logits=network(inputs), attribute=GROUPS, inputs=inputs, network=network)
    # Halfway from 2 to −1, and from 0 to 1, the logit is 0.5.
    slope = math.exp(0.5) / (1 + math.exp(0.5)) ** 2
    assert Mixup().eval()(batch).item() == pytest.approx(abs(slope * -3 + slope * 1) / 2)
    alone = Batch(logits=network(inputs), attribute=0 * GROUPS, inputs=inputs, network=network)
    assert Mixup()(alone) == 0


def test_hgr():
    width = 4 ** (-1 / 6)
    grid = np.linspace(-2.5, 2.5, int(5 / width))
    points = [(each - each.mean()) / each.std() for each in (CHANCES.numpy(), GROUPS.numpy())]
    joint = np.array(
        [
            [
                sum(
                    math.exp(-((a - u) ** 2 + (b - v) ** 2) / (2 * width**2))
                    for u, v in zip(*points, strict=True)
                )
                for b in grid
            ]
            for a in grid
        ]
    )
    joint /= joint.sum()
    expected = (joint**2 / np.outer(joint.sum(1), joint.sum(0))).sum() - 1
    assert HGR()(BATCH).item() == pytest.approx(expected, rel=1e-4)


def test_fermi_is_at_most_the_renyi_information_and_reaches_it():
    joint = np.array([[0.5, 1.5], [1.5, 0.5]]) / 4  # p(group, class), and both margins are a half
    expected = (joint**2 / 0.25).sum() - 1
    penalty = FERMI()
    penalty.prepare(Task(2, 2))
    optimizer, values = torch.optim.SGD(penalty.parameters(), 0.5, maximize=True), []
    for _ in range(30):
        optimizer.zero_grad()
        values.append(penalty(BATCH))
        values[-1].backward()
        optimizer.step()
    assert values[0].item() == pytest.approx(0, abs=1e-6)
    assert values[-1].item() == pytest.approx(expected) == max(values).item()


def test_fscl():
    features = torch.tensor([[2.0, 0.0], [0.6, 0.8], [0.0, 3.0], [-1.0, 0.0]])
    batch = Batch(
        logits=BATCH.logits, attribute=GROUPS, labels=torch.tensor([1, 1, 0, 0]), features=features
    )
    # Each row has one positive and one negative: (negative's cosine − positive's) / 0.1.
    expected = np.mean([0 - 0.6, -0.6 - 0.6, 0 - 0, -0.6 - 0]) / 0.1
    assert FSCL()(batch).item() == pytest.approx(expected)


def test_fairdisco_equals_its_integral():
    means, variances, groups = np.array([0.0, 1, 3]), np.array([1.0, 0.5, 2]), np.array([0, 0, 1])

    def integrand(z):
        densities = norm.pdf(z, means, variances**0.5)
        return sum(
            (np.mean(groups == s) * (densities[groups == s].mean() - densities.mean())) ** 2
            for s in (0, 1)
        )

    given = means[:, None], variances[:, None], np.eye(2)[groups], np.full(3, 1 / 3)
    assert density_distance(*map(torch.tensor, given)).item() == pytest.approx(
        quad(integrand, -20, 20)[0]
    )


def test_the_gradient_of_the_density_distance_equals_finite_differences():
    mean, variance = (each.requires_grad_() for each in torch.rand(2, 9, 3).double() + 0.1)
    groups, shares = torch.eye(3).double().repeat(3, 1), torch.rand(9).double().softmax(0)
    assert torch.autograd.gradcheck(
        lambda *posterior: density_distance(*posterior, groups, shares), (mean, variance)
    )
