"""Fair neural classifiers that behave like scikit-learn estimators."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from skfairdc._warnings import FairnessWarning
from skfairdc.inputs import ImageFiles

if TYPE_CHECKING:
    from skfairdc.estimators import (
        DistanceCovarianceClassifier,
        DistanceCovarianceRegressor,
        FairNetClassifier,
        FairProjectionClassifier,
        FairRepresentation,
        FairScratchTicketClassifier,
    )

__all__ = [
    "DistanceCovarianceClassifier",
    "DistanceCovarianceRegressor",
    "FairNetClassifier",
    "FairProjectionClassifier",
    "FairRepresentation",
    "FairScratchTicketClassifier",
    "FairnessWarning",
    "ImageFiles",
]
__version__ = version("skfairdc")


def __getattr__(name: str) -> Any:
    """Most of the package loads when first named, so that the metrics do not wait for torch."""
    if name in ("datasets", "metrics", "model_selection", "nn"):
        return import_module(f"skfairdc.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("skfairdc.estimators"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
