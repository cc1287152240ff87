"""The arguments of ``fit``, checked against each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite, column_or_1d

from skfairdc.inputs import (
    Attribute,
    Groups,
    Table,
    as_inputs,
    check_length,
    check_same_order,
    known_rows,
    read_attribute,
    read_weights,
    split_named_columns,
)


@dataclass(frozen=True)
class Sample:
    """Rows of positive weight. ``X`` no longer has the attribute's named columns.

    ``frequencies`` weigh the rows in penalties and gaps. They are 0 where the attribute is missing,
    and there it holds another row's value.
    """

    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    attribute: Attribute | None
    sensitive_columns: list[str]
    frequencies: np.ndarray | None
    missing_attribute: str

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @cached_property
    def groups(self) -> Groups:
        assert self.attribute is not None
        return self.attribute.groups(self.frequencies)

    def coordinates(self) -> np.ndarray:
        """The attribute as a penalty sees it, free of units."""
        assert self.attribute is not None
        codes = self.groups.codes  # which refuses a single group, of any type
        if "continuous" not in self.attribute.types:
            return codes
        return self.attribute.coordinates(self.frequencies, standardise=True).astype(np.float32)

    def validation(self, penalised: bool, X: Any, y: Any, sensitive: Any) -> "Sample | None":
        """The validation rows that go with these, if there are any."""
        if X is None and y is None and sensitive is None:
            return None
        if sensitive is None and penalised and self.sensitive_columns:
            sensitive = self.sensitive_columns
        if X is None or y is None or (penalised and sensitive is None):
            raise ValueError("X_val, y_val and sensitive_features_val go together. Pass all three.")
        types = "auto" if self.attribute is None else self.attribute.types
        return read_sample(X, y, None, sensitive, types, self.missing_attribute, suffix="_val")


def read_sample(
    X: Any,
    y: Any,
    sample_weight: Any,
    sensitive: Any,
    sensitive_type: Any,
    missing_attribute: str = "raise",
    suffix: str = "",
) -> Sample:
    name = f"X{suffix}"
    X, sensitive, sensitive_columns = split_named_columns(as_inputs(X, name), sensitive)
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    check_same_order(y, f"y{suffix}", X, name)
    check_same_order(sample_weight, "sample_weight", X, name)
    # scikit-learn would turn pandas' nullable booleans and integers into floats.
    y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    check_length(len(y), f"y{suffix}", X.shape[0], name)
    if y.dtype.kind == "f":
        assert_all_finite(y, input_name=f"y{suffix}")
    elif pd.isna(y).any():
        raise ValueError(f"y{suffix} has missing values. Drop those rows.")
    weights, keep = read_weights(sample_weight, len(y))
    attribute, frequencies = None, weights
    if sensitive is not None:
        label, read = f"sensitive_features{suffix}", keep
        if missing_attribute == "ignore":
            known = known_rows(sensitive, label)
            check_length(len(known), label, len(y), name)
            rows = np.arange(len(y)) if keep is None else np.flatnonzero(keep)
            read = np.where(known[rows], rows, rows[known[rows].argmax()])
            frequencies = known[rows] * (1.0 if weights is None else weights)
        attribute = read_attribute(sensitive, sensitive_type, X, keep=read, name=label, other=name)
    if keep is not None:
        X, y = X[keep], y[keep]
    if len(y) == 1:
        raise ValueError(f"{name} has only one sample. Give at least two rows.")
    return Sample(X, y, weights, attribute, sensitive_columns, frequencies, missing_attribute)
