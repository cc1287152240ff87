"""A state that was saved in format 1, in the terms of format 2."""

from typing import Any

import numpy as np

from skfairdc.inputs import plain

# Format 1 did not record how often values were missing or rare, so little is held against a batch.
_UNKNOWN_RATE = 0.3


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    state = {"missing_attribute": "raise"} | old
    if "sensitive_columns_" in old:
        state |= {"_on_documents": False, "_column_names": None}
        if "estimator" in old:
            state["_schema"] = None
    if "_groups" in old:
        state |= {"_groups": list(old["_groups"]), "_by_row": False}
    if old.get("encoder_", {}).get("kind") == "table":
        state["encoder_"] = _table_encoder(dict(old["encoder_"]))
    return state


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
