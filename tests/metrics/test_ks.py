from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from skfairdc.metrics import delta_ks

ROWS = st.lists(
    st.tuples(st.integers(-5, 5), st.integers(0, 3), st.integers(1, 3)), min_size=2, max_size=40
).filter(lambda rows: len({group for _, group, _ in rows}) > 1)


@given(ROWS, st.sampled_from(["mean", "max"]))
@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")  # about its p-values
def test_it_equals_scipy_on_repeated_rows(rows, agg):
    values, groups, weights = np.transpose(rows)
    samples = [np.repeat(values, weights * (groups == group)) for group in set(groups)]
    distances = [ks_2samp(*pair, method="asymp").statistic for pair in combinations(samples, 2)]
    gap = delta_ks(values, values / 4, sensitive_features=groups, sample_weight=weights, agg=agg)
    assert gap == pytest.approx(getattr(np, agg)(distances))
