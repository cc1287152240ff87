"""Wide, mostly zero inputs reach the first layer as lookups, which must change no result."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skorch.callbacks import EpochScoring

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.inputs import PlainEncoder, TableEncoder
from skfairdc.nn import MLP
from skfairdc.nn.networks import StackedMLP
from skfairdc.running._lookups import Lookups, as_lookups

N = 4000


@pytest.fixture
def coded(people):
    rng = np.random.default_rng(0)
    X = people.X.assign(town=pd.Categorical(rng.zipf(1.1, N) % 400), kind=rng.choice(["a", "b"], N))
    return X.mask(rng.random(X.shape) < 0.02)


@pytest.fixture
def words(people):
    X = sparse.random_array((N, 300), density=0.02, format="lil", rng=0)
    X[:, :2] = people.X[["skill", "proxy"]].to_numpy()
    X[5, 9] = 1000  # beyond the clipping
    return X.tocsr()


@pytest.fixture
def holed(words):
    words.data[np.random.default_rng(0).random(words.nnz) < 0.05] = np.nan
    return words


@pytest.fixture
def counts(words):
    return abs(3 * words).minimum(9).astype(np.uint8)


ENCODED = [
    ("coded", TableEncoder),
    ("words", TableEncoder),
    ("holed", TableEncoder),
    ("words", PlainEncoder),
    ("counts", PlainEncoder),
]


@pytest.mark.parametrize(("table", "encoder"), ENCODED)
@pytest.mark.parametrize("stacked", [False, True])
def test_outputs_and_gradients_equal_the_dense_ones(request, people, table, encoder, stacked):
    X = request.getfixturevalue(table)
    encoded = encoder().fit(X, np.eye(2)[people.y], np.ones(N)).rows(X)
    sizes, rows = [encoded.shape[1], 8, 2], np.random.default_rng(0).permutation(N)[:500]
    module = StackedMLP(3, sizes) if stacked else MLP(sizes)
    lookups = as_lookups(encoded, module, 1000)[rows][100:400]
    assert isinstance(lookups, Lookups)
    assert lookups.numbers.shape[1] == 1 or table == "coded"

    dense, by_outputs = torch.tensor(encoded[rows[100:400]]), torch.randn(300, 8) / 10
    torch.testing.assert_close(module(lookups), module(dense))
    gradients = dense.T @ by_outputs, by_outputs.sum(0)
    torch.testing.assert_close(lookups.gradients(by_outputs), gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [FairNetClassifier, FairScratchTicketClassifier])
@pytest.mark.parametrize("table", ["coded", "words"])
def test_a_row_alone_gets_the_answer_that_it_gets_among_many(request, people, kind, table):
    X = request.getfixturevalue(table)
    scoring = EpochScoring("accuracy", on_train=True)
    model = kind(max_gap=0.2, max_epochs=4, batch_size=500, callbacks=[scoring], random_state=0)
    model.fit(X, people.y, sensitive_features=people.z)
    assert model.history_[-1, "accuracy"] > 0.6
    assert_allclose(model.predict_proba(X[5:6]), model.predict_proba(X)[5:6], rtol=1e-10)


@pytest.mark.parametrize(
    ("table", "encoding"), [("words", "auto"), ("holed", "auto"), ("words", None)]
)
def test_a_sparse_matrix_trains_exactly_as_its_dense_twin(request, people, table, encoding):
    words = request.getfixturevalue(table)
    model = FairNetClassifier(fairness_weight=1, max_epochs=2, batch_size=500, random_state=0)
    model.set_params(encoding=encoding)
    answers = [
        model.fit(X, people.y, sensitive_features=people.z).predict_proba(X)
        for X in (words, words.toarray())
    ]
    assert_array_equal(*answers)


def test_a_function_of_the_batch_still_sees_the_inputs(people, words):
    def penalty(batch):
        return batch.network(batch.inputs * 2).square().mean()

    model = FairNetClassifier(penalty=penalty, fairness_weight=1, max_epochs=1, batch_size=500)
    assert model.fit(words, people.y, sensitive_features=people.z).history_[-1, "penalty"] > 0
