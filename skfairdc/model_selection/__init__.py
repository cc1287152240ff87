"""Choosing among models that trade accuracy against a gap."""

from skfairdc.estimators.adapter import FairlearnAdapter
from skfairdc.model_selection._compare import compare
from skfairdc.model_selection._history import HistoryDisplay
from skfairdc.model_selection._path import FairnessPath, fairness_path
from skfairdc.model_selection._refit import best_within
from skfairdc.model_selection._tradeoff import TradeoffDisplay

__all__ = [
    "FairlearnAdapter",
    "FairnessPath",
    "HistoryDisplay",
    "TradeoffDisplay",
    "best_within",
    "compare",
    "fairness_path",
]
