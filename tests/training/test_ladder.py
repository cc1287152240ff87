"""What the built-in network's size and length come to, when they are left to it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from skfairdc import DistanceCovarianceClassifier


def free(**parameters):
    return DistanceCovarianceClassifier(fairness_weight=0, random_state=0, **parameters)


def test_an_easy_table_gets_one_short_training(people):
    assert len(free().fit(people.X, people.y).history_) == 8


def test_a_checkerboard_is_learnt_behind_twenty_other_columns(seed):
    rng = np.random.default_rng(seed)
    board, flags = rng.random((12_000, 2)), rng.random((12_000, 20)) < 0.02
    X, y = np.hstack([flags, board]), (4 * board).astype(int).sum(1) % 2
    assert free().fit(X[:8000], y[:8000]).score(X[8000:], y[8000:]) > 0.9


def test_wide_inputs_are_not_memorised(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(6000, 20)) @ rng.normal(size=(20, 300)))
    y = rng.normal(X[0] / X[0].std(), 1.5) > 0
    X += rng.normal(size=X.shape)
    chosen, pinned = (
        roc_auc_score(y[1500:], model.fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1])
        for model in (free(), free(hidden_layer_sizes=32, max_epochs=16))
    )
    assert chosen > pinned + 0.02


@pytest.mark.parametrize("encoding", ["auto", None])
def test_the_frequencies_of_words_get_a_linear_model_as_good_as_a_tuned_one(seed, encoding):
    rng, n_rows, n_words = np.random.default_rng(seed), 12_000, 3000
    words = (n_words * rng.random((n_rows, 20)) ** 3).astype(int)
    X = sparse.csr_array((np.ones(words.size), words.ravel(), range(0, words.size + 1, 20)))
    effects = rng.laplace(size=n_words) * (rng.random(n_words) < 0.2)
    merit, X = X @ effects + rng.logistic(size=n_rows), normalize(X)
    y = merit > np.median(merit)
    train, test = (X[:3000], y[:3000]), (X[3000:], y[3000:])
    model = free(encoding=encoding).fit(*train)
    best = max(LogisticRegression(alpha=a).fit(*train).score(*test) for a in (0.03, 0.1, 0.3, 1))
    assert len(model.module_) == 1
    # Two models that differ on a fifth of the rows, to two standard errors.
    assert model.score(*test) > best - 2 * np.sqrt(0.2 / 9000)


def test_a_value_that_is_given_is_kept_on_every_rung(seed):
    board = np.random.default_rng(seed).random((5000, 2))
    y = (4 * board).astype(int).sum(1) % 2
    sized, timed = free(hidden_layer_sizes=24).fit(board, y), free(max_epochs=5).fit(board, y)
    assert sized.module_[0].out_features == 4 * 24
    assert len(sized.history_) > 8
    assert len(timed.history_) == 5
