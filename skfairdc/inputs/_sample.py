"""The arguments of ``fit``, checked against each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite, column_or_1d

from skfairdc.inputs._containers import Table, split_named_columns
from skfairdc.inputs._images import as_inputs
from skfairdc.inputs._matching import check_length, check_same_order
from skfairdc.inputs._sensitive import Attribute, Groups, known_rows, read_attribute
from skfairdc.inputs._targets import read_weights


@dataclass(frozen=True)
class Sample:
    """Rows of positive weight. ``X`` no longer has the attribute's named columns.

    ``frequencies`` weigh the rows in penalties and gaps. They are 0 where the attribute is missing,
    and there it holds another row's value. Validation rows have the ``training`` rows that they go
    with, whose codes of groups they share.
    """

    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    attribute: Attribute | None
    sensitive_columns: list[str]
    frequencies: np.ndarray | None
    missing_attribute: str
    training: "Sample | None" = None

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @cached_property
    def sorted_groups(self) -> Groups:
        """Coded in the order of their names, which is how a penalty knows them."""
        assert self.attribute is not None
        groups = self.attribute.groups(self.frequencies)
        if self.training is None or self.training.attribute is None:
            return groups
        is_binned = "continuous" in self.attribute.types
        return groups if is_binned else groups.like(self.training.sorted_groups.names)

    @cached_property
    def groups(self) -> Groups:
        """Coded from the largest down, so that renaming them changes no fold and no model."""
        codes, names = self.sorted_groups
        sizes = np.bincount(codes, self.frequencies, len(names))
        return self.sorted_groups.in_order(np.argsort(-sizes, kind="stable"))

    def coordinates(self) -> np.ndarray:
        """The attribute as a penalty sees it, free of units."""
        assert self.attribute is not None
        codes = self.sorted_groups.codes  # which refuses a single group, of any type
        if "continuous" not in self.attribute.types:
            return codes
        return self.attribute.coordinates(self.frequencies, standardise=True).astype(np.float32)


def read_sample(
    X: Any,
    y: Any,
    sample_weight: Any,
    sensitive: Any,
    sensitive_type: Any,
    missing_attribute: str = "raise",
    *,
    documents: bool = False,
    training: Sample | None = None,
) -> Sample:
    suffix = "" if training is None else "_val"
    name, label = f"X{suffix}", f"sensitive_features{suffix}"
    check_same_order(**{name: X, f"y{suffix}": y, label: sensitive}, sample_weight=sample_weight)
    X, sensitive, sensitive_columns = split_named_columns(as_inputs(X, name, documents), sensitive)
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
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
        read = keep
        if missing_attribute == "ignore":
            known = known_rows(sensitive, label)
            check_length(len(known), label, len(y), name)
            rows = np.arange(len(y)) if keep is None else np.flatnonzero(keep)
            read = np.where(known[rows], rows, rows[known[rows].argmax()])
            frequencies = known[rows] * (1.0 if weights is None else weights)
        attribute = read_attribute(
            sensitive, sensitive_type, len(y), keep=read, name=label, other=name
        )
    if keep is not None:
        X, y = X[keep], y[keep]
    if len(y) == 1:
        raise ValueError(f"{name} has only one sample. Give at least two rows.")
    return Sample(
        X, y, weights, attribute, sensitive_columns, frequencies, missing_attribute, training
    )
