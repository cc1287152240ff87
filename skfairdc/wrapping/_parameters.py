"""The keywords of a wrapped classifier's ``fit``, such as the rows on which it stops early."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from skfairdc.inputs import take_rows
from skfairdc.wrapping._fitting import is_search


def for_estimator(estimator: Any, given: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Those ``given``, named as with routing off. With it on, it may request the ``shared`` too."""
    if given and isinstance(estimator, FrozenEstimator):
        raise TypeError(f"fit got {sorted(given)}, and a frozen estimator is not fitted.")
    if not get_config()["enable_metadata_routing"]:
        return {name.removeprefix("estimator__"): value for name, value in given.items()}
    if unrequested := sorted(set(given) - get_routing_for_object(estimator).consumes("fit", given)):
        raise TypeError(
            f"fit got {unrequested}, which estimator does not request. Call its "
            f"set_fit_request({unrequested[0]}=True)."
        )
    return _routed(estimator, {k: v for k, v in shared.items() if v is not None} | given)


def _routed(estimator: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    """What ``estimator`` requests of the ``metadata``, under the names it has with routing off."""
    if isinstance(estimator, Pipeline):
        steps = [(step, part) for step, part in estimator.steps if hasattr(part, "fit")]
        return {f"{s}__{k}": v for s, part in steps for k, v in _routed(part, metadata).items()}
    if is_search(estimator):
        return _routed(estimator.estimator, metadata)
    router = MetadataRouter(owner="FairProjectionClassifier").add(
        estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )
    requested = {name: metadata[name] for name in router.consumes("fit", metadata)}
    return dict(router.route_params(caller="fit", params=requested)["estimator"]["fit"])


def with_tables(value: Any, columns: Any, prepare: Callable[[Any], Any]) -> Any:
    """Each table in it with these ``columns``, as in an ``eval_set``, is prepared like ``X``."""
    if type(value) in (list, tuple):
        return type(value)(with_tables(each, columns, prepare) for each in value)
    names = getattr(value, "column_names", getattr(value, "columns", ()))
    return prepare(value) if len(columns) and {*columns} <= {*names} else value


def of_rows(parameters: Mapping[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    def is_by_row(value: Any) -> bool:
        lengths = [len(value)] if isinstance(value, list) else getattr(value, "shape", ())
        return list(lengths[:1]) == [n_rows]

    return {
        name: take_rows(np.asarray(value) if isinstance(value, list) else value, rows)
        if is_by_row(value)
        else value
        for name, value in parameters.items()
    }
