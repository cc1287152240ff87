"""What must not change a metric."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skfairdc import metrics

CELLS = [(label, label, group, 1) for label in (0, 1) for group in (0, 1, 2)]  # none is empty
ROW = st.tuples(st.integers(0, 1), st.integers(0, 1), st.integers(0, 2), st.integers(0, 3))
ROWS = st.lists(ROW, max_size=25).map(lambda rows: np.transpose(CELLS + rows))
CONTAINERS = st.sampled_from(
    [
        list,
        pd.Series,
        pl.Series,
        partial(pd.Series, dtype="Int64"),
        partial(np.array, dtype=np.float32),
        partial(np.array, dtype=np.uint8),
        partial(np.array, dtype=object),
    ]
)


def on_decisions(statistic):
    return lambda y, decisions, **given: statistic(decisions, **given)


def report(*labels, **given):
    return metrics.group_report(*labels, n_resamples=100, **given).loc["(gap)", "accuracy"]


every_metric = pytest.mark.parametrize(
    "metric",
    [
        metrics.delta_dp,
        metrics.delta_eo,
        metrics.delta_eopp,
        metrics.delta_ks,
        on_decisions(metrics.distance_covariance),
        on_decisions(metrics.distance_correlation),
        report,
    ],
)


def measure(metric, y, decisions, groups, weights=None, **options):
    return metric(y, decisions, sensitive_features=groups, sample_weight=weights, **options)


@every_metric
@settings(max_examples=25)
@given(ROWS, st.permutations(["b", "$a$", "1"]), st.randoms(use_true_random=False))
def test_the_names_of_groups_and_the_order_of_rows(metric, rows, names, random):
    y, decisions, groups, weights = rows[:, random.sample(range(rows.shape[1]), rows.shape[1])]
    renamed = measure(metric, y, decisions, np.array(names)[groups], weights)
    assert renamed == pytest.approx(measure(metric, *rows), abs=1e-9)


@every_metric
@settings(max_examples=25)
@given(ROWS)
def test_weights_against_repeated_rows(metric, rows):
    repeated = measure(metric, *np.repeat(rows[:3], rows[3], axis=1))
    assert repeated == pytest.approx(measure(metric, *rows), abs=1e-9)


@every_metric
@settings(max_examples=25)
@given(ROWS, st.lists(CONTAINERS, min_size=4, max_size=4))
def test_the_container_and_dtype_of_each_argument(metric, rows, containers):
    held = [container(row.tolist()) for container, row in zip(containers, rows, strict=True)]
    assert measure(metric, *held) == pytest.approx(measure(metric, *rows), abs=1e-9)


@pytest.mark.parametrize("metric", [metrics.delta_dp, metrics.delta_eo, metrics.delta_eopp, report])
@settings(max_examples=25)
@given(ROWS, st.sampled_from([[0, 2], [1, -1], ["yes", "no"], [True, False]]))
def test_the_names_of_labels(metric, rows, labels):
    options = {"pos_label": labels[1]} if metric in (metrics.delta_eopp, report) else {}
    renamed = measure(metric, *np.array(labels)[rows[:2]], *rows[2:], **options)
    assert renamed == pytest.approx(measure(metric, *rows), abs=1e-9)
