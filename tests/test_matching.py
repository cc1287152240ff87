"""Rows are matched by position, and arguments whose indexes say otherwise are refused."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, train_test_split

from skfairdc import metrics
from skfairdc.inputs import check_same_order
from skfairdc.model_selection import compare


def one_pair_out_of_order(arguments):
    """For each two, the arguments with only those indexed, and the second in another order."""
    for first, second in combinations(arguments, 2):
        given = {name: np.asarray(values) for name, values in arguments.items()}
        yield given | {first: arguments[first], second: arguments[second].sample(frac=1)}


def indexed(data):
    return data.X, pd.Series(data.y), pd.Series(data.z), pd.Series(1 + data.y)


def test_fit_refuses_any_two_arguments_in_different_orders(estimator, few):
    X, y, z, weights = indexed(few)
    arguments = {"X": X, "y": y, "sensitive_features": z, "sample_weight": weights}
    for given in one_pair_out_of_order(arguments):
        with pytest.raises(ValueError, match="in another order"):
            estimator.fit(**given)
    validation = {"X_val": X, "y_val": y, "sensitive_features_val": z}
    for given in one_pair_out_of_order(validation) if hasattr(estimator, "max_gap") else ():
        with pytest.raises(ValueError, match=r"_val has the index of \w+_val in another order"):
            estimator.fit(X, y, sensitive_features=z, **given)


@pytest.mark.parametrize("name", ["delta_dp", "delta_eo", "delta_ks", "signed_ddp", "group_report"])
def test_metrics_refuse_them_too(few, name):
    _, y, z, weights = indexed(few)
    arguments = {"y_true": y, "y_pred": y, "sensitive_features": z, "sample_weight": weights}
    for given in one_pair_out_of_order(arguments):
        with pytest.raises(ValueError, match="in another order"):
            getattr(metrics, name)(**given)


def test_so_do_statistics_scorers_and_comparisons(few, routing):
    X, y, z, _ = indexed(few)
    model, shuffled = LogisticRegression().fit(X, y), z.sample(frac=1)
    for call in [
        lambda: metrics.distance_covariance(X, sensitive_features=shuffled),
        lambda: metrics.make_fairness_scorer("delta_dp")(
            model, X, few.y, sensitive_features=shuffled
        ),
        lambda: compare({"model": model}, X.to_numpy(), y, sensitive_features={"sex": shuffled}),
    ]:
        with pytest.raises(ValueError, match="in another order"):
            call()


@pytest.mark.parametrize("labels", [range(1000), [f"id{row}" for row in range(1000)]])
def test_a_mismatch_is_still_seen_after_a_split(labels):
    z = pd.Series(0, index=labels)
    for X, z_part in np.reshape(np.array(train_test_split(z.sample(frac=1), z), object), (2, 2)).T:
        with pytest.raises(ValueError, match="in another order"):
            check_same_order(X=X, z=z_part)


def test_an_index_that_was_reset_is_no_mismatch_even_within_a_search():
    table = pd.Series(np.arange(1000))
    for kept in (train_test_split(table)[0], table[table % 50 > 0], table[300:]):
        reset = kept.reset_index(drop=True)
        for rows, _ in [(slice(None), None), *KFold(shuffle=True).split(kept)]:
            assert check_same_order(X=kept.iloc[rows], z=reset.iloc[rows]) is None
