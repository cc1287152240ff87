import json
import pickle
import signal

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from skorch.callbacks import (
    BatchScoring,
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    Freezer,
    LoadInitState,
    LRScheduler,
    Unfreezer,
)

from skfairdc import DistanceCovarianceClassifier, FairnessWarning, FairScratchTicketClassifier
from skfairdc.audit import before_and_after
from skfairdc.metrics import delta_dp, distance_covariance
from skfairdc.training._rows import Batches, Feed, Rows


def fit(data, validation=None, **parameters):
    given = {}
    if validation is not None:
        given = {
            "X_val": validation.X,
            "y_val": validation.y,
            "sensitive_features_val": validation.z,
        }
    model = DistanceCovarianceClassifier(**{"fairness_weight": 1, "random_state": 0} | parameters)
    return model.fit(data.X, data.y, sensitive_features=data.z, **given)


class RecordOptimizer(Callback):
    def on_grad_computed(self, net, **_):
        net.history.record("lr", net.optimizer_.param_groups[0]["lr"])
        net.history.record("momentum", net.optimizer_.param_groups[0].get("momentum"))


def test_the_papers_recipe(few):
    recipe = {"optimizer": "sgd", "lr_schedule": "step", "max_epochs": 40, "batch_size": 256}
    history = fit(few, callbacks=[RecordOptimizer()], **recipe).history_
    assert_allclose(history[:, "lr"], [0.1] * 15 + [0.01] * 15 + [0.001] * 10)
    assert history[-1, "momentum"] == 0.9


@pytest.mark.parametrize("optimizer", ["adamw", torch.optim.RMSprop])
def test_a_scheduler_callback_replaces_the_schedule(few, optimizer):
    callbacks = [RecordOptimizer(), LRScheduler("StepLR", step_size=1, gamma=0.5)]
    model = fit(few, callbacks=callbacks, optimizer=optimizer, learning_rate=0.04, max_epochs=3)
    assert_allclose(model.history_[:, "lr"], [0.04, 0.02, 0.01])


def test_scoring_callbacks_see_the_validation_rows(few, people):
    callbacks = [EpochScoring("accuracy"), ("auc", EpochScoring("roc_auc"))]
    model = fit(few, people, callbacks=callbacks, max_epochs=3)
    assert model.history_[-1, "accuracy"] == pytest.approx(
        model.score(people.X, people.y), abs=1e-3
    )
    assert model.history_[-1, "roc_auc"] > 0.8


def test_early_stopping_ends_the_fit_and_the_callers_callback_is_untouched(few, people):
    stopper = EarlyStopping(patience=2, threshold=0.9, load_best=True)
    model = fit(few, people, callbacks=[stopper], max_epochs=30)
    assert len(model.history_) == 3
    assert stopper.misses_ == 0
    with pytest.raises(ValueError, match="X_val"):
        fit(few, callbacks=[stopper])


def test_a_checkpoint_holds_the_weights_and_the_multiplier(few, tmp_path):
    model = fit(few, callbacks=[Checkpoint(None, dirname=tmp_path)], dual_step=1, max_epochs=2)
    torch.testing.assert_close(torch.load(tmp_path / "params.pt"), model.module_.state_dict())
    assert torch.load(tmp_path / "criterion.pt")["fairness_weight"] == model.fairness_weight_


class PressCtrlC(Callback):
    def on_epoch_end(self, net, **_):
        signal.raise_signal(signal.SIGINT)


def test_ctrl_c_is_not_swallowed(few):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    with pytest.raises(KeyboardInterrupt):
        fit(few, callbacks=[EarlyStopping("train_loss"), PressCtrlC()])
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_only_verbose_fits_print(few, capsys):
    fit(few, max_epochs=2)
    assert capsys.readouterr() == ("", "")
    fit(few, max_epochs=2, batch_size=100, verbose=1)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize("n_rows", [1, 64, 65, 9001])
@pytest.mark.parametrize("fixed", [False, True])
def test_an_epoch_has_each_row_once_in_even_batches(n_rows, fixed):
    rows = Rows(np.arange(n_rows, dtype=np.float32)[:, None], np.arange(n_rows))
    feed = Feed(None, rows, torch.device("cpu"), [])
    batches = Batches(rows, np.arange(n_rows), 64, feed, seed=0, fixed=fixed)
    epoch = [batch.targets.tolist() for batch in batches.of_epoch(1)]
    assert max(map(len, epoch)) <= min(64, min(map(len, epoch)) + 1)
    assert sorted(row for batch in epoch for row in batch) == list(range(n_rows))
    if fixed:
        batches.keep()
    assert [batch.inputs[:, 0].tolist() for batch in batches.of_epoch(1, skipped=1)] == epoch[1:]


class PowerCut(Callback):
    def __init__(self, after):
        self.after = after

    def on_epoch_begin(self, net, **_):
        if len(net.history) > self.after:
            raise OSError


@pytest.mark.filterwarnings("ignore::skfairdc.FairnessWarning")  # it is hardly trained
@pytest.mark.parametrize(
    ("kind", "aim", "after"),
    [
        (DistanceCovarianceClassifier, {"fairness_weight": 1, "dual_step": 50}, 4),
        (FairScratchTicketClassifier, {"fairness_weight": 1, "dual_step": 50}, 4),
        *((DistanceCovarianceClassifier, {"max_gap": 0.2}, each) for each in (4, 8, 9)),
        (FairScratchTicketClassifier, {"max_gap": 0.2}, 9),
        *(
            (DistanceCovarianceClassifier, {"max_gap": 0.1, "correction": False}, each)
            for each in (3, 6, 9)
        ),
        (FairScratchTicketClassifier, {"max_gap": 0.1, "correction": False}, 4),
    ],
)
def test_a_resumed_fit_equals_one_that_was_never_cut(few, tmp_path, kind, aim, after):
    def run(*callbacks):
        model = kind(**aim, max_epochs=10, callbacks=callbacks, random_state=0)
        return model.fit(few.X, few.y, sensitive_features=few.z)

    checkpoint = Checkpoint(None, dirname=tmp_path)
    with pytest.raises(OSError):  # noqa: PT011
        run(checkpoint, LoadInitState(checkpoint), PowerCut(after))
    saved = json.loads((tmp_path / "history.json").read_text())
    whole, resumed = run(), run(checkpoint, LoadInitState(checkpoint))
    assert resumed.history_[:after, "dur"] == [each["dur"] for each in saved]
    assert resumed.history_[:, "fairness_weight"] == whole.history_[:, "fairness_weight"]
    assert_allclose(resumed.predict_proba(few.X), whole.predict_proba(few.X), atol=1e-6)
    assert len(list(tmp_path.iterdir())) == 4
    if aim.get("correction", True):
        assert len(run(LoadInitState(checkpoint)).history_) == 20


def test_what_cannot_be_resumed_is_refused(few, tmp_path):
    callbacks = [LoadInitState(Checkpoint(None, dirname=tmp_path))]
    with pytest.raises(ValueError, match="needs a random_state"):
        fit(few, fairness_weight="auto", callbacks=callbacks, random_state=None)
    with pytest.raises(ValueError, match="trains twice"):
        FairScratchTicketClassifier(variant="fine_tuned", callbacks=callbacks).fit(
            few.X, few.y, sensitive_features=few.z
        )


@pytest.mark.parametrize("keeper", [EarlyStopping, Checkpoint])
def test_keeping_the_best_epoch_does_not_undo_the_penalty(draw, people, tmp_path, keeper):
    options = {"dirname": tmp_path} if keeper is Checkpoint else {"patience": 2}
    callbacks = [keeper(load_best=True, **options)]
    aim = {"fairness_weight": "auto", "max_gap": 0.05, "max_epochs": 20}
    model = fit(draw(4000, seed=1), people, callbacks=callbacks, **aim)
    before = before_and_after(model, people.X)["decision_before"]
    given = {"sensitive_features": people.z}
    assert delta_dp(people.y, before, **given) < delta_dp(people.y, people.y, **given) / 2


def test_a_checkpoint_of_other_rows_or_settings_is_not_resumed(draw, tmp_path):
    checkpoint = Checkpoint(None, dirname=tmp_path)
    resuming = {"callbacks": [checkpoint, LoadInitState(checkpoint)], "max_epochs": 2}
    fit(draw(300), **resuming)
    for settings in ({}, {"fairness_weight": 2}):
        other = draw(300, seed=1)
        with pytest.warns(FairnessWarning, match="of other rows or settings"):
            model = fit(other, **resuming, **settings)
        afresh = fit(other, max_epochs=2, **settings)
        assert_allclose(model.predict_proba(other.X), afresh.predict_proba(other.X))


class Snapshots(Callback):
    def on_epoch_end(self, net, **_):
        first = next(each for each in net.get_all_learnable_params() if "0." in each[0])[1]
        net.history.record("first", first.detach().abs().sum().item())


def sequential():
    return torch.nn.Sequential(torch.nn.LazyLinear(64), torch.nn.ReLU(), torch.nn.Linear(64, 2))


@pytest.mark.filterwarnings("ignore:The model is constant")
@pytest.mark.parametrize("kind", [DistanceCovarianceClassifier, FairScratchTicketClassifier])
@pytest.mark.parametrize("module", [None, sequential])
@pytest.mark.parametrize("aim", [{"fairness_weight": 1}, {"max_gap": 0.9}], ids=str)
def test_a_layer_is_frozen_and_unfrozen_by_its_own_name(few, kind, module, aim):
    callbacks = [Freezer("0.*", at=2), Unfreezer("0.*", at=4), Snapshots()]
    model = kind(module=module, max_epochs=4, random_state=0, **aim)
    model.set_params(callbacks=callbacks).fit(few.X, few.y, sensitive_features=few.z)
    assert (np.diff(model.history_[:, "first"]) != 0).tolist() == [False, False, True]


def test_a_layer_that_came_frozen_can_be_unfrozen(few):
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    module[0].requires_grad_(False)
    callbacks = [Unfreezer("0.weight", at=3), Snapshots()]
    model = fit(
        few, module=module, encoding=None, callbacks=callbacks, learning_rate=0.03, max_epochs=3
    )
    assert (np.diff(model.history_[:, "first"]) != 0).tolist() == [False, True]


def test_early_stopping_under_dual_ascent_reports_the_weight_of_the_epoch_it_kept(few, people):
    stopper = EarlyStopping(patience=3, load_best=True)
    model = fit(few, people, callbacks=[stopper], fairness_weight=2, dual_step=300, max_epochs=40)
    best = min(model.history_, key=lambda epoch: epoch["valid_loss"])
    assert best["epoch"] < len(model.history_)
    assert model.fairness_weight_ == best["fairness_weight"] > 2
    probabilities = model.predict_proba(people.X)
    penalty = distance_covariance(probabilities[:, 1] * 2**0.5, sensitive_features=people.z)
    # Batches of 18 rows add about 0.01 to the penalty. At the risen weight that would be 0.1 more.
    assert best["valid_loss"] == pytest.approx(
        log_loss(people.y, probabilities) + 2 * penalty, abs=0.04
    )


@pytest.mark.parametrize("weight", [1, "auto"])
def test_scoring_callbacks_need_no_cache(few, people, weight):
    callbacks = [
        (
            f"{kind.__name__} {cached}",
            kind("accuracy", name=f"{kind.__name__} {cached}", use_caching=cached),
        )
        for kind in (EpochScoring, BatchScoring)
        for cached in (True, False)
    ]
    callbacks.append(("on_train", BatchScoring("accuracy", on_train=True, use_caching=False)))
    options = {"fairness_weight": weight, "max_gap": 0.2, "max_epochs": 2, "batch_size": 100}
    model = fit(few, people, callbacks=callbacks, **options)
    scores = [model.history_[-1, name] for name, _ in callbacks[:4]]
    assert scores == pytest.approx([scores[0]] * 4)
    assert_allclose(model.predict_proba(few.X), fit(few, people, **options).predict_proba(few.X))


def test_a_checkpoint_can_pickle_a_ticket(few, tmp_path, monkeypatch):
    # skorch asks torch for a restricted load, which torch refuses for the pickle of any net.
    load = torch.load
    monkeypatch.setattr(torch, "load", lambda file, **_: load(file, weights_only=False))
    checkpoint = Checkpoint(None, f_pickle="net.pkl", dirname=tmp_path)
    model = FairScratchTicketClassifier(penalty="adversarial", fairness_weight=0.1, max_epochs=9)
    model.set_params(callbacks=[checkpoint]).fit(few.X, few.y, sensitive_features=few.z)
    net = pickle.loads((tmp_path / "net.pkl").read_bytes())
    torch.testing.assert_close(net.module_.state_dict(), model.module_.state_dict())


class StopAtTwo(Callback):
    def on_epoch_end(self, net, **_):
        if len(net.history) == 2:
            raise KeyboardInterrupt


def test_a_users_own_stopper_ends_the_training_and_not_the_program(few):
    assert len(fit(few, callbacks=[StopAtTwo()]).history_) == 2
