import numpy as np
import pytest
from numpy.testing import assert_allclose

from skfairdc import DistanceCovarianceRegressor
from skfairdc.metrics import delta_ks, make_fairness_scorer


def fit(data, *, y=None, z=None, **parameters):
    model = DistanceCovarianceRegressor(random_state=0, **parameters)
    y, z = data.merit if y is None else y, data.z if z is None else z
    return model.fit(data.X, y, sensitive_features=z)


@pytest.mark.parametrize(
    "attribute",
    [lambda data: data.z, lambda data: data.z + np.sin(np.arange(len(data.z)))],
    ids=["groups", "continuous"],
)
def test_max_gap_bounds_the_ks_distance(draw, unseen, attribute):
    crowd = draw(20_000, seed=2)
    free, fair = (
        fit(crowd, z=attribute(crowd), fairness_weight=weight, max_gap=0.06)
        for weight in (0, "auto")
    )
    free_gap, gap = (
        delta_ks(unseen.y, model.predict(unseen.X), sensitive_features=attribute(unseen), agg="max")
        for model in (free, fair)
    )
    assert free_gap > 0.25
    assert 0.03 < gap < 0.08
    assert fair.score(unseen.X, unseen.merit) > free.score(unseen.X, unseen.merit) - 0.15


def test_the_weight_is_free_of_the_targets_unit(few):
    small, large = (fit(few, y=y, fairness_weight=3) for y in (few.merit, 1e6 + 1e3 * few.merit))
    assert_allclose((large.predict(few.X) - 1e6) / 1e3, small.predict(few.X), atol=1e-3)


def test_the_scorer_sees_the_penalty_close_the_gap(people, unseen):
    scorer = make_fairness_scorer("delta_ks", sensitive_column="sex")
    people.X["sex"], X_new = people.z, unseen.X.assign(sex=unseen.z)
    free, fair = (
        scorer(fit(people, z="sex", fairness_weight=weight), X_new, unseen.merit)
        for weight in (0, 30)
    )
    assert free / 3 < fair < 0


def test_labels_are_refused(few):
    with pytest.raises(ValueError, match="use a classifier"):
        fit(few, y=["no", "yes"] * 150)
