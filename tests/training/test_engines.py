"""The written-out gradients, against autograd on the plain formulas and in whole fits."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.utils import Bunch
from skorch.callbacks import Callback, Freezer, GradientNormClipping, Unfreezer
from torch.nn.functional import cross_entropy

from skfairdc import (
    DistanceCovarianceClassifier,
    DistanceCovarianceRegressor,
    FairNetClassifier,
    FairScratchTicketClassifier,
)
from skfairdc.inputs import TableEncoder
from skfairdc.nn import Batch, DistanceCovariance, Task
from skfairdc.nn.networks import Ensemble, StackedMLP
from skfairdc.running._lookups import Lookups, as_lookups
from skfairdc.training._engines import LeanEngine
from skfairdc.training._objective import Objective
from skfairdc.training._rows import Rows

N_ROWS, N_MEMBERS, WEIGHT, SPARSITY = 1000, 4, 3.0, 0.01


def plain_objective(ensemble, rows, member):
    outputs, _, cells = ensemble.views(rows.inputs)
    total = 0
    for own in range(N_MEMBERS):
        seen = rows.folds != own
        if rows.targets.is_floating_point():
            losses = (outputs[own, 0] - rows.targets) ** 2
        else:
            losses = cross_entropy(outputs[own].T, rows.targets, reduction="none")
        losses = losses * rows.loss_weights
        for logarithms, codes in zip(cells, rows.cells.T, strict=True):
            of_its_cell = logarithms[own].flatten(0, 1)[codes, torch.arange(N_ROWS)]
            losses = losses - of_its_cell * rows.frequencies * (codes >= 0)
        total = total + (losses * seen).mean() * N_MEMBERS / (N_MEMBERS - 1)
    batch = Batch(logits=outputs[member].T, attribute=rows.attribute, weights=rows.folds != member)
    tops = ensemble.members[-1].weight, ensemble.head.weight
    firsts = tops if len(ensemble.members) == 1 else [ensemble.members[0].weight]
    lasso = sum(w.norm(dim=1).sum() for w in firsts) + sum(w.square().sum() / 2 for w in tops)
    penalty = DistanceCovariance()
    penalty.prepare(Task(outputs.shape[1], 2))
    return total + N_MEMBERS * WEIGHT * penalty(batch) + SPARSITY * lasso


@pytest.mark.parametrize("n_outputs", [1, 2, 3])
@pytest.mark.parametrize("hidden", [[], [8], [8, 6, 4]], ids=str)
@pytest.mark.parametrize(("is_lean", "looks_up"), [(True, True), (True, False), (False, False)])
def test_a_step_has_the_gradient_of_the_objective(adult, n_outputs, hidden, is_lean, looks_up):
    X, y = adult.X[:N_ROWS], adult.y[:N_ROWS].to_numpy()
    encoded = TableEncoder().fit(X, np.eye(2)[y], np.ones(N_ROWS)).rows(X)
    members = StackedMLP(N_MEMBERS, [encoded.shape[1], *hidden, n_outputs])
    ensemble = Ensemble(
        members, (N_MEMBERS, n_outputs, [encoded.shape[1], *hidden][-1]), [(1, 3), (2, 2)]
    )
    rows = Rows(
        torch.from_numpy(encoded[:]),
        torch.randn(N_ROWS) if n_outputs == 1 else torch.randint(n_outputs, (N_ROWS,)),
        attribute=torch.randint(2, (N_ROWS,)),
        loss_weights=2 * torch.rand(N_ROWS),
        cells=torch.randint(-1, 3, (N_ROWS, 2)),
        folds=torch.randint(N_MEMBERS, (N_ROWS,)),
        frequencies=2 * torch.rand(N_ROWS),
    )
    expected = copy.deepcopy(ensemble)
    plain_objective(expected, rows, member=1).backward()

    settings = Bunch(lasso=SPARSITY, ridge=SPARSITY, callbacks=[], feature_layer=None)
    settings.update(is_elementwise=is_lean, device=torch.device("cpu"))
    objective = Objective(ensemble, DistanceCovariance(), WEIGHT, n_outputs, settings)
    objective.prepare(rows, torch.Generator(), ())
    if looks_up:
        rows = replace(rows, inputs=as_lookups(encoded, ensemble, 10**6)[:])
    assert isinstance(rows.inputs, Lookups) == looks_up
    assert isinstance(objective.engine, LeanEngine) == is_lean
    objective(ensemble, rows, step=1)
    found, wanted = ([each.grad for each in own.parameters()] for own in (ensemble, expected))
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)


class ClampWeights(Callback):
    def on_batch_end(self, net, **_):
        for weight in net.module_.parameters():
            weight.data = weight.data.clamp(-0.5, 0.5)


@pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")  # they are hardly trained
@pytest.mark.parametrize(
    "model",
    [
        DistanceCovarianceClassifier(max_gap=0.1),
        DistanceCovarianceClassifier(max_gap=0.1, correction=False),
        DistanceCovarianceClassifier(
            max_gap=0.1, callbacks=[Freezer("0.*", at=2), Unfreezer("0.*", at=3)]
        ),
        DistanceCovarianceClassifier(
            fairness_weight=3, callbacks=[GradientNormClipping(0.1), ClampWeights()]
        ),
        DistanceCovarianceRegressor(fairness_weight=3, optimizer="sgd"),
        FairNetClassifier(penalty="adversarial", fairness_weight=1),
        FairScratchTicketClassifier(fairness_weight=1, variant="fine_tuned"),
    ],
)
def test_the_engine_changes_only_the_speed(people, answer, monkeypatch, model):
    def answers():
        model.set_params(max_epochs=4, hidden_layer_sizes=(16, 16), random_state=0)
        return answer(model.fit(people.X, people.y, sensitive_features=people.z), people.X)

    steps, backward = [], LeanEngine.backward
    monkeypatch.setattr(LeanEngine, "backward", lambda *given: steps.append(backward(*given)))
    lean = answers()
    assert len(steps) >= 4 * 16
    monkeypatch.setattr(LeanEngine, "suits", lambda *_: False)
    # The sums are taken in another order, and a few rows lie at a ReLU's kink.
    assert np.abs(answers() - lean).mean() < 1e-4


def test_the_fitted_weights_share_no_memory(people):
    model = DistanceCovarianceClassifier(max_gap=0.1, random_state=0)
    model.fit(people.X, people.y, sensitive_features=people.z)
    for weight in model.module_.parameters():
        assert weight.is_contiguous()
        assert weight.untyped_storage().nbytes() == 4 * weight.numel()


def test_printing_the_progress_changes_nothing(people, capsys):
    quiet, loud = (
        FairNetClassifier(max_gap=0.1, verbose=verbose, random_state=0).fit(
            people.X, people.y, sensitive_features=people.z
        )
        for verbose in (0, 2)
    )
    assert "train_loss" in capsys.readouterr().out
    assert_array_equal(quiet.predict_proba(people.X), loud.predict_proba(people.X))
