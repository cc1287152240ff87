"""A state that was saved in an earlier format, in the terms of the next."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from skfairdc.inputs import plain

# Format 1 did not record how often values were missing or rare, so little is held against a batch.
_UNKNOWN_RATE = 0.3
_MOVED = {
    f"skfairdc.estimators._{name}": f"skfairdc.estimators.{name}"
    for name in ("distance_covariance", "net", "projection", "representation", "ticket")
} | {"skfairdc.model_selection._fairlearn": "skfairdc.estimators.adapter"}


def alias_format_1_modules() -> None:
    """A pickle names the module of its class. These stand in, and import only when asked."""
    for old, new in _MOVED.items():
        sys.modules[old] = _Alias(old, new)


class _Alias(ModuleType):
    def __init__(self, old: str, new: str) -> None:
        super().__init__(old)
        self.new = new

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(self.new), name.removeprefix("_"))


def from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    state = dict(old)
    if "_schema" in old:
        state["_dtypes"] = None
    if "max_gap" in old:
        # A module of any size had four members, as a warm start of it must still have.
        has_folds = old.get("_design", [])[:1] == [True]
        state["cv"] = 4 if has_folds and old["module"] is not None else "auto"
    if "estimators_" in old:
        state["_hidden"] = []
    if "_design" in old:
        state["_rung"] = (32,), 250, 100, 0.02, 0.0, 0.0, 16, 0.5
        state["_design"] = [4 * each for each in old["_design"][:1]] + old["_design"][1:]
    if "_groups" in old:
        state["_attribute_names"] = []
    if "constraints" in old:
        state |= {"objective": None, "constraints": _with_no_reference(old["constraints"])}
    if old.get("_correction"):
        state["_correction"] = {"kind": "logits", "fields": old["_correction"]}
    return state


def _with_no_reference(constraints: Any) -> Any:
    if isinstance(constraints, list | tuple):
        return type(constraints)(map(_with_no_reference, constraints))
    is_parity = isinstance(constraints, dict) and "within" in constraints
    return constraints | {"reference": None, "side": "both"} if is_parity else constraints


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    state = _new_parameters(old) | old
    if "sensitive_columns_" in old:
        state |= {"_on_documents": False, "_column_names": None}
        state |= {"_known": [], "_attribute_columns": []} if "max_gap" in old else {}
        state |= {"_schema": None} if "estimator" in old else {}
    if "_groups" in old:
        state |= {"_groups": list(old["_groups"]), "_by_row": False}
    if old.get("encoder_", {}).get("kind") == "table":
        state["encoder_"] = _table_encoder(dict(old["encoder_"]))
    if "gap_" in old:
        state["constraints_"] = _constraints(old)
    if "multipliers_" in old:
        multipliers = state.pop("multipliers_")
        state["_correction"] = _correction(multipliers, state.pop("temperature_"))
        state["_shapes"] = [list(state.pop("_shape"))]
        state |= {"_tilt": np.zeros(len(multipliers)), "_seed": 0}
    if "_design" in old:
        state["_design"] = []
    if old.get("module_", {}).get("kind") == "ensemble":
        state |= _ensemble(old["module_"], has_folds=old["_design"][2])
    return state


def _new_parameters(old: dict[str, Any]) -> dict[str, Any]:
    parameters: dict[str, Any] = {"missing_attribute": "raise"}
    if "max_gap" in old:
        parameters |= {"confidence": None, "correction": True}
    if "constraints" in old:
        parameters |= {"selection_rate": None, "threshold": None, "class_weight": None}
    return parameters


def _ensemble(module: dict[str, Any], has_folds: bool) -> dict[str, Any]:
    design, weights = module["design"], dict(module["weights"])
    shapes = [[design["n_strata"], design["n_groups"]]] if design["n_groups"] else []
    correction = _correction(weights.pop("multipliers"), float(weights.pop("temperature")))
    module = module | {"design": {"widths": design["widths"], "shapes": shapes}, "weights": weights}
    return {"module_": module, "_correction": correction, "_design": [has_folds, shapes]}


def _correction(multipliers: np.ndarray, temperature: float) -> dict[str, Any]:
    knots, n_outputs = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0), len(multipliers)
    if n_outputs > 1:
        by_basis = multipliers.reshape(n_outputs, 3, -1)
    else:
        by_basis = multipliers.reshape(1, -1, len(knots)).swapaxes(1, 2)
    return {
        "multipliers": [by_basis] if multipliers.size else [],
        "shift": np.zeros(n_outputs),
        "anchor": np.zeros(n_outputs),
        "temperature": temperature,
        "knots": knots,
        "unlikely": 0.01,
        "per_member": False,
    }


def _constraints(old: dict[str, Any]) -> dict[str, list[Any]]:
    name, (low, high) = old.get("constraints", "equal distributions"), old["gap_interval_"]
    gap, max_gap = old["gap_"], old["max_gap"]
    row = {"constraint": f"{name} with max_gap={max_gap}", "asked": max_gap, "expected": gap}
    row |= {"low": low, "high": high, "holds": gap <= max_gap + max(0.002, max_gap / 20)}
    return {column: [value] for column, value in (row | {"rows_needed": np.nan}).items()}


def _table_encoder(encoder: dict[str, Any]) -> dict[str, Any]:
    numeric, categories = encoder.pop("numeric_"), encoder.pop("categories_")
    had_missing = [*np.isin(range(len(numeric)), encoder["incomplete_"])]
    had_missing += [None in names for names in categories.values()]
    unbounded = np.full(len(numeric), np.inf)
    schema = {
        "numeric": numeric,
        "times": None,
        "categories": [
            {
                "position": position,
                "names": [plain(name) for name in names],
                "rare": np.empty(0, np.uint16),
                "unseen_rate": _UNKNOWN_RATE,
                "open_ended": True,
                "by_meaning": False,
            }
            for position, names in categories.items()
        ],
        "usual": {
            "missing_rates": _UNKNOWN_RATE * np.array(had_missing),
            "low": -unbounded,
            "high": unbounded,
            "has_blank_rows": all(had_missing),
        },
    }
    no_ranks = [np.empty(0, int), np.empty((2, 0)), np.empty((2, 0))]
    return encoder | {"schema_": schema, "ranks_": no_ranks, "farthest_": 10}
