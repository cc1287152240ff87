import copy
import math
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import EarlyStopping
from torch import nn

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.metrics import delta_dp


def fit(data, kind=FairScratchTicketClassifier, **parameters):
    model = kind(**{"fairness_weight": 1, "random_state": 0} | parameters)
    return model.fit(data.X, data.y, sensitive_features=data.z)


def weights_of(model):
    state = model.module_.state_dict()
    return {name: state[name].numpy() for name in model.masks_}


def assert_same_masks(first, second):
    assert first.masks_.keys() == second.masks_.keys()
    for name, mask in first.masks_.items():
        assert_array_equal(second.masks_[name], mask)


def test_on_adult_a_default_ticket_holds_the_gap_with_untouched_weights(adult):
    model = fit(adult, fairness_weight="auto", max_gap=0.01)
    decisions = model.predict(adult.X_test)
    assert np.mean(decisions == adult.y_test) > 0.843
    assert delta_dp(adult.y_test, decisions, sensitive_features=adult.z_test) < 0.025
    for name, weight in model.module_.named_parameters():
        mask = model.masks_.get(name, np.zeros(weight.shape, bool))
        size = math.sqrt(2 / (0.1 * weight.shape[-1]))
        assert_allclose(weight.detach().abs(), size * mask, rtol=1e-6)
    for mask in model.masks_.values():
        assert mask.sum((1, 2)).tolist() == [round(0.1 * mask[0].size)] * 4

    dense = 4 * sum(mask.size for mask in model.masks_.values())
    assert len(pickle.dumps(model)) < dense / 20
    with torch.no_grad():
        logits = model.module_(torch.tensor(model.encoder_.transform(adult.X_test)).double())
    assert_allclose(logits.softmax(1), model.predict_proba(adult.X_test), atol=1e-12)


def test_sparse_layers_predict_what_the_module_does(people):
    model = fit(
        people,
        fairness_weight="auto",
        max_gap=0.1,
        hidden_layer_sizes=(256, 256, 256),
        remaining_ratio=0.05,
        max_epochs=2,
    )
    assert all(hasattr(model._shrunk.members[place], "starts") for place in (0, 2))
    with torch.no_grad():
        logits = model.module_(torch.tensor(model.encoder_.transform(people.X)).double())
    assert_allclose(logits.softmax(1), model.predict_proba(people.X), atol=1e-12)


def test_a_thousandth_of_the_weights_still_learns(adult):
    model = fit(adult, fairness_weight=0, remaining_ratio=0.001)
    assert model.score(adult.X_test, adult.y_test) > 0.8
    assert model.masks_["2.weight"].sum() == 66


@pytest.mark.parametrize("init", ["kaiming_normal", "kaiming_uniform", "xavier_normal"])
def test_a_longer_search_changes_the_mask_and_no_weight(few, init):
    short, long = (fit(few, init=init, max_epochs=epochs) for epochs in (1, 10))
    assert long.score(few.X, few.y) > 0.8
    for name, weight in weights_of(long).items():
        shared = long.masks_[name] & short.masks_[name]
        assert 0 < shared.sum() < long.masks_[name].sum()
        assert_array_equal(weight[shared], weights_of(short)[name][shared])


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(3))
        self.convolution, self.norm = nn.Conv1d(1, 32, 3), nn.LayerNorm(32)
        self.attention, self.head = nn.MultiheadAttention(32, 2), nn.Linear(32, 1)

    def forward(self, inputs):
        hidden = self.norm(self.convolution((inputs * self.gain)[:, None]).flatten(1)).relu()[None]
        return self.head(hidden + self.attention(hidden, hidden, hidden)[0])[0]


def test_what_cannot_be_masked_is_frozen(few):
    module = Mixed()
    before = copy.deepcopy(module.state_dict())
    model = fit(few, module=module, encoding=None, remaining_ratio=0.5, max_epochs=15)
    assert list(model.masks_) == ["convolution.weight", "attention.out_proj.weight", "head.weight"]
    assert model.score(few.X, few.y) > 0.75
    for name in ("gain", "norm.weight", "norm.bias", "attention.in_proj_weight"):
        assert torch.equal(model.module_.state_dict()[name], before[name])
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_an_instance_keeps_trained_weights_and_loses_torchs_initial_ones(people):
    module = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 2))
    options = {"encoding": None, "max_epochs": 5}
    trained = fit(people, FairNetClassifier, module=module, learning_rate=0.03, **options).module_
    for given, init in [(trained, "auto"), (module, None)]:
        model = fit(people, module=given, init=init, **options)
        for name, weight in weights_of(model).items():
            assert_array_equal(weight, given.state_dict()[name].numpy() * model.masks_[name])
    drawn = fit(people, module=module, **options)
    assert len(np.unique(np.abs(weights_of(drawn)["0.weight"]))) == 2
    assert drawn.score(people.X, people.y) > 0.8


def test_fine_tuning_trains_the_kept_weights_of_the_same_ticket(few):
    scratch, inherited, redrawn, random = (
        fit(few, variant=variant, max_epochs=3, learning_rate=0.003)
        for variant in ("scratch", "fine_tuned", "redrawn", "random")
    )
    mask, signs = scratch.masks_["2.weight"], np.sign(weights_of(scratch)["2.weight"])
    for model, agreement in [(inherited, 1), (redrawn, 0.5)]:
        assert_same_masks(model, scratch)
        weight = weights_of(model)["2.weight"]
        assert not weight[~mask].any()
        assert len(np.unique(np.abs(weight))) > 100
        assert np.mean((np.sign(weight) == signs)[mask]) == pytest.approx(agreement, abs=0.05)
        assert model.history_[:, "epoch"] == [1, 2, 3, 4, 5, 6]
    assert_same_masks(random, fit(few, variant="random", max_epochs=1, fairness_weight=0))
    assert len(np.unique(np.abs(weights_of(random)["2.weight"]))) > 100


@pytest.mark.filterwarnings("ignore:The model is constant")  # it is hardly trained
def test_a_trained_ticket_is_drawn_from_the_dense_counterpart(few):
    options = {"hidden_layer_sizes": (32, 32), "max_epochs": 5}
    dense = fit(few, FairNetClassifier, **options).module_.state_dict()
    model = fit(few, variant="trained", **options)
    for name, weight in weights_of(model).items():
        assert_array_equal(weight, dense[name].numpy() * model.masks_[name])


@pytest.mark.parametrize(
    "aim", [{"fairness_weight": 1}, {"fairness_weight": "auto", "max_gap": 0.06}]
)
def test_transfer_keeps_the_masks_and_learns_the_new_task(people, draw, unseen, aim):
    source, other = fit(people, **aim), draw(3000, seed=5)
    before = source.predict_proba(people.X)
    y, y_unseen = (data.merit + 3 * data.X["noise"] > 0 for data in (other, unseen))
    tuned = source.transfer(other.X, y.astype(int), sensitive_features=other.z)
    assert_same_masks(tuned, source)
    assert tuned.score(unseen.X, y_unseen) > 0.85 > 0.7 > source.score(unseen.X, y_unseen)
    assert_array_equal(source.predict_proba(people.X), before)
    assert (tuned.variant, tuned.warm_start) == ("fine_tuned", False)


def test_a_warm_start_resumes_the_search(few):
    model = pickle.loads(pickle.dumps(fit(few, warm_start=True, max_epochs=3)))
    reached = copy.deepcopy(model)
    model.set_params(learning_rate=1e-12).fit(few.X, few.y, sensitive_features=few.z)
    assert_same_masks(model, reached)
    assert_array_equal(model.predict_proba(few.X), reached.predict_proba(few.X))
    with pytest.raises(ValueError, match="warm_start=True from its first fit"):
        fit(few, max_epochs=1).set_params(warm_start=True).fit(
            few.X, few.y, sensitive_features=few.z
        )


def test_early_stopping_restores_the_best_mask(few):
    stopper = EarlyStopping("train_loss", patience=2, threshold=0.99, load_best=True)
    stopped = fit(few, callbacks=[stopper], lr_schedule="constant")
    assert_same_masks(stopped, fit(few, max_epochs=1, lr_schedule="constant"))


@pytest.mark.parametrize(
    "options", [{}, {"init": "kaiming_normal"}, {"sparsity_pattern": "filter"}]
)
def test_a_pickle_is_whole_and_draws_nothing(few, options, monkeypatch):
    model = fit(few, max_epochs=2, **options)
    saved, state = pickle.dumps(model), torch.get_rng_state()
    with monkeypatch.context() as patch:
        patch.setattr(torch, "Generator", None)
        loaded = pickle.loads(saved)
    assert torch.equal(torch.get_rng_state(), state)
    assert_same_masks(loaded, model)
    torch.testing.assert_close(
        loaded.module_.state_dict(), model.module_.state_dict(), rtol=0, atol=0
    )
    assert_array_equal(loaded.predict_proba(few.X), model.predict_proba(few.X))


@pytest.mark.parametrize(
    "arguments",
    [{"remaining_ratio": 10}, {"init": "he"}, {"sparsity_pattern": "block"}, {"variant": "lucky"}],
)
def test_bad_parameters_are_named(few, arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must be"):
        fit(few, **arguments)
