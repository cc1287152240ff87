"""The UCI Adult table, bundled with the package."""

from collections.abc import Sequence
from importlib.resources import as_file, files

import pandas as pd
from sklearn.utils import Bunch

from skfairdc.datasets._bunch import make_bunch

_FOLDER = files("skfairdc.datasets") / "data"


def load_adult(*, sensitive: str | Sequence[str] = "sex") -> Bunch:
    """Load Adult: does a person in the 1994 US census earn over $50,000? Needs no network.

    All 48,842 rows are there. The survey weight ``fnlwgt`` is not, and unknown cells are missing
    values. By Barry Becker and Ronny Kohavi (1996), UCI Machine Learning Repository, CC BY 4.0.

    Parameters
    ----------
    sensitive : str or list of str, default="sex"
        The columns that are the attribute, and are left out of ``data``.

    Returns
    -------
    Bunch
        ``data`` (DataFrame of integers and categories), ``target`` (Series, 1 for over $50,000),
        ``sensitive_features`` (Series, or DataFrame for a list) and ``frame`` (all three).

    Examples
    --------
    >>> adult = load_adult()
    >>> adult.data.shape, int(adult.target.sum())
    ((48842, 12), 11687)
    """
    text = ["workclass", "education", "marital-status", "occupation", "relationship", "race", "sex"]
    with as_file(_FOLDER / "adult.csv.xz") as path:
        frame = pd.read_csv(path, dtype=dict.fromkeys([*text, "native-country"], "category"))
    return make_bunch(frame, "income", sensitive)
