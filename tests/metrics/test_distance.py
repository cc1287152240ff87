import dcor
import numpy as np
import pandas as pd
import pytest

from skfairdc.metrics import distance_correlation, distance_covariance

RNG = np.random.default_rng(0)
CODES, AGES = RNG.integers(3, size=80), RNG.integers(18, 90, size=80)
VALUES = RNG.random(80) + CODES / 4 + AGES / 99


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize(
    ("attribute", "kind", "points"),
    [
        (np.array(list("abc"))[CODES], "auto", np.eye(3)[CODES]),
        (AGES / 7, "auto", AGES / 7),
        (AGES + 10**9, "continuous", AGES * 1.0),
        (
            pd.DataFrame({"race": CODES, "age": AGES}),
            ["categorical", "continuous"],
            np.column_stack([np.eye(3)[CODES], AGES]),
        ),
    ],
)
def test_statistics_equal_dcor(attribute, kind, points, unbiased):
    expected = (dcor.u_distance_stats_sqr if unbiased else dcor.distance_stats_sqr)(
        VALUES, points, method="naive"
    )
    options = {"sensitive_features": attribute, "sensitive_type": kind, "unbiased": unbiased}
    assert distance_covariance(VALUES, **options) == pytest.approx(expected.covariance_xy)
    assert distance_correlation(VALUES, **options) == pytest.approx(expected.correlation_xy)


@pytest.mark.parametrize("statistic", [distance_covariance, distance_correlation])
def test_weights_are_frequencies_and_constants_give_zero(statistic):
    rows = np.repeat(np.arange(80), AGES % 3)
    assert statistic(VALUES, sensitive_features=CODES, sample_weight=AGES % 3) == pytest.approx(
        statistic(VALUES[rows], sensitive_features=CODES[rows])
    )
    assert statistic(np.full(80, 0.3), sensitive_features=CODES) == 0


def test_a_million_rows_work_in_one_column_and_are_refused_in_two():
    groups = np.arange(10**6) % 2
    assert distance_correlation(groups, sensitive_features=groups) == pytest.approx(1)
    assert distance_covariance(groups, sensitive_features=groups + 0.5) == pytest.approx(0.25)
    with pytest.raises(ValueError, match="limit is 200,000"):
        distance_covariance(np.eye(2)[groups], sensitive_features=groups)
