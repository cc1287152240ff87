"""What every estimator that is told an attribute shares."""

from typing import Any, ClassVar

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skfairdc.estimators._sample import Sample
from skfairdc.estimators._saving import flatten, restore
from skfairdc.estimators._shift import HINT, check_same_scale
from skfairdc.inputs import Table, as_inputs, duplicating_columns, is_images
from skfairdc.steering import Report, warn

VALIDATED = dict.fromkeys(["sensitive_features", "X_val", "y_val", "sensitive_features_val"], True)


class BaseFair(BaseEstimator):
    """It keeps the attribute out of the inputs, checks later inputs, and saves a plain state."""

    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    def _require_attribute(self, sensitive_features: Any, otherwise: str = "") -> None:
        if sensitive_features is None:
            raise ValueError(
                "fit needs sensitive_features: the attribute's values, or the name of its column "
                "in X. In a Pipeline, turn on metadata routing or pass <step>__sensitive_features."
                + otherwise
            )

    def _learn_columns(self, sample: Sample) -> None:
        validate_data(self, sample.X, skip_check_array=True)
        self.sensitive_columns_, self._on_images = sample.sensitive_columns, is_images(sample.X)

    def _warn_of_duplicates(self, sample: Sample) -> None:
        assert sample.attribute is not None
        if not self._on_images and (names := duplicating_columns(sample.X, sample.attribute)):
            warn(
                f"The columns {names[:10]} of X duplicate sensitive_features, so the model reads "
                "the attribute when it predicts. Drop them, or pass their names as the attribute."
            )

    def _inputs(self, X: Any) -> Table:
        """``X`` without the attribute's columns, checked against what ``fit`` saw."""
        X = as_inputs(X)
        if self._on_images:
            return X  # which their encoder checks
        if is_images(X):
            raise ValueError(f"The model was fitted on a table, and X has the shape {X.shape}.")
        if self.sensitive_columns_ and isinstance(X, pd.DataFrame):
            X = X.drop(columns=self.sensitive_columns_, errors="ignore")
        return validate_data(self, X, reset=False, skip_check_array=True)

    def _check_validation(self, sample: Sample, validation: Sample | None) -> None:
        if validation is None or self._on_images:
            return
        if isinstance(validation.X, pd.DataFrame) != isinstance(sample.X, pd.DataFrame):
            raise ValueError(f"X and X_val must both be data frames, or neither. {HINT}")
        try:
            self._inputs(validation.X)
        except ValueError as error:
            raise ValueError(f"X_val does not have the columns of X. {HINT}") from error
        check_same_scale(sample.X, validation.X)

    def _record(self, report: Report | None) -> None:
        self._forget("gap_", "gap_interval_", "changed_share_", "validation_score_")
        if report is not None:
            self.gap_, self.gap_interval_ = report.estimate.gap, report.estimate.interval
            self.changed_share_, self.validation_score_ = report.changed_share, report.score

    def _forget(self, *names: str) -> None:
        for name in names:
            if hasattr(self, name):
                delattr(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return flatten(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(restore(state))
