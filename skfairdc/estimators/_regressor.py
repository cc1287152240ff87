"""What network regressors share: a standardised target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from skfairdc.estimators._base import BaseNetwork
from skfairdc.inputs import Sample
from skfairdc.steering import QuantityDecisions


@dataclass(kw_only=True, repr=False, eq=False)
class BaseNetworkRegressor(RegressorMixin, BaseNetwork):
    """The network sees the target in standard deviations, so that λ is free of its unit."""

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row. The attribute is not needed."""
        return self._forward(X)[:, 0].numpy() * self.target_scale_ + self.target_mean_

    def _fit_targets(self, sample: Sample) -> np.ndarray:
        y = _numbers(sample.y)
        self.target_mean_ = float(np.average(y, weights=sample.weights))
        variance = np.average((y - self.target_mean_) ** 2, weights=sample.weights)
        self.target_scale_ = float(np.sqrt(variance)) or 1.0
        return self._targets(sample)[0][:, None].astype(float)

    def _targets(self, sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
        standard = (_numbers(sample.y) - self.target_mean_) / self.target_scale_
        return standard.astype(np.float32), sample.weights

    def _decisions(self, targets: np.ndarray, costs: np.ndarray) -> QuantityDecisions:
        return QuantityDecisions(targets, costs, self.agg)

    def _n_outputs(self) -> int:
        return 1


def _numbers(y: np.ndarray) -> np.ndarray:
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers ({error}). For labels, use a classifier.") from error
