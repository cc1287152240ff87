"""Fair neural classifiers that behave like scikit-learn estimators."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from skfairdc._warnings import FairnessWarning
from skfairdc.inputs import ImageFiles

if TYPE_CHECKING:
    from skfairdc.estimators.distance_covariance import (
        DistanceCovarianceClassifier,
        DistanceCovarianceRegressor,
    )
    from skfairdc.estimators.net import FairNetClassifier
    from skfairdc.estimators.projection import FairProjectionClassifier
    from skfairdc.estimators.representation import FairRepresentation
    from skfairdc.estimators.score_column import ScoreColumn
    from skfairdc.estimators.ticket import FairScratchTicketClassifier
    from skfairdc.metrics._payoff import Payoff

__all__ = [
    "DistanceCovarianceClassifier",
    "DistanceCovarianceRegressor",
    "FairNetClassifier",
    "FairProjectionClassifier",
    "FairRepresentation",
    "FairScratchTicketClassifier",
    "FairnessWarning",
    "ImageFiles",
    "Payoff",
    "ScoreColumn",
]
__version__ = version("skfairdc")
_MODULES = {
    "DistanceCovarianceClassifier": "estimators.distance_covariance",
    "DistanceCovarianceRegressor": "estimators.distance_covariance",
    "FairNetClassifier": "estimators.net",
    "FairProjectionClassifier": "estimators.projection",
    "FairRepresentation": "estimators.representation",
    "FairScratchTicketClassifier": "estimators.ticket",
    "Payoff": "metrics._payoff",
    "ScoreColumn": "estimators.score_column",
}


def __getattr__(name: str) -> Any:
    """Most of the package loads when first named, so that only the networks wait for torch."""
    if name in ("audit", "constraints", "datasets", "export", "metrics", "model_selection", "nn"):
        return import_module(f"skfairdc.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"skfairdc.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
