"""The form in which every table is returned."""

from collections.abc import Sequence

import pandas as pd
from sklearn.utils import Bunch


def make_bunch(frame: pd.DataFrame, target: str, sensitive: str | Sequence[str]) -> Bunch:
    names = [sensitive] if isinstance(sensitive, str) else list(sensitive)
    features = frame.drop(columns=target)
    if not set(names) <= set(features):
        raise ValueError(f"sensitive must name some of {list(features)}; got {sensitive!r}.")
    return Bunch(
        data=features.drop(columns=names),
        target=frame[target],
        sensitive_features=frame[sensitive if isinstance(sensitive, str) else names],
        frame=frame,
    )
