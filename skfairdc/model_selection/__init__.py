"""Choosing among models that trade accuracy against a gap."""

from skfairdc.model_selection._path import FairnessPath, fairness_path
from skfairdc.model_selection._refit import best_within

__all__ = ["FairnessPath", "best_within", "fairness_path"]
