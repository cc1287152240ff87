"""Catching validation rows that missed a Pipeline's transformers."""

import numpy as np
import pandas as pd

from skfairdc.inputs import Table, as_dense

HINT = 'A Pipeline transforms X_val only if it is made with transform_input=["X_val"].'
_ROWS, _COLUMNS = 2000, 100  # that are compared


def check_same_scale(X: Table, X_val: Table) -> None:
    """Refuse columns that are far apart, or mostly unlike. A mere shift of population passes."""
    unlike, far = [], []
    samples = _numeric_sample(X), _numeric_sample(X_val)
    for name in samples[0].columns.intersection(samples[1].columns):
        trained, given = (np.sort(sample[name].dropna().to_numpy(float)) for sample in samples)
        if not len(given) or len(np.unique(trained)) < 3:
            continue
        levels = np.concatenate([trained, given])
        below = [values.searchsorted(levels, "right") / len(values) for values in (trained, given)]
        chance = 2 * min(len(trained), len(given)) ** -0.5
        unlike.append(np.abs(below[0] - below[1]).max() > 0.3 + chance)
        if np.median(np.abs(given - trained.mean())) > 5 * np.ptp(trained):
            far.append(name)
    if far or 2 * sum(unlike) > len(unlike):
        where = f"in the columns {far[:10]}" if far else "in most columns"
        raise ValueError(f"X_val is not on the scale of X {where}. Prepare both alike. {HINT}")


def _numeric_sample(X: Table) -> pd.DataFrame:
    rows = slice(None, None, max(1, X.shape[0] // _ROWS))
    if isinstance(X, pd.DataFrame):
        frame = X.iloc[rows, :_COLUMNS].set_axis(range(min(X.shape[1], _COLUMNS)), axis=1)
    else:
        frame = pd.DataFrame(as_dense(X[rows, :_COLUMNS]))
    return frame.select_dtypes("number", exclude="timedelta")
