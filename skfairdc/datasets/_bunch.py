"""The form in which every data set is returned."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skfairdc.inputs import ImageFiles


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


def make_image_bunch(
    images: ImageFiles,
    target: pd.Series,
    sensitive: pd.Series | pd.DataFrame,
    frame: pd.DataFrame,
    parts: Sequence[np.ndarray],
) -> Bunch:
    """All the rows, and those of the training, validation and test ``parts``."""

    def take(rows: slice | np.ndarray) -> Bunch:
        return Bunch(
            data=images[rows],
            target=target.iloc[rows],
            sensitive_features=sensitive.iloc[rows],
            frame=frame.iloc[rows],
        )

    train, validation, test = map(take, parts)
    return Bunch(**take(slice(None)), train=train, validation=validation, test=test)
