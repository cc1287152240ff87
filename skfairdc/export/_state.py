"""An estimator's state as plain containers and arrays, and back.

A change to what is written needs a new FORMAT, a migration and new saved models in the tests. A
user's own module, penalty or classifier stays the object that it is.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd

from skfairdc.constraints import Bound, Parity, Rate
from skfairdc.constraints._cells import Partition
from skfairdc.export._logit_correction import LogitCorrection
from skfairdc.export._migration import from_format_1, from_format_2
from skfairdc.inputs import (
    Dtypes,
    ImageEncoder,
    IntegerEncoder,
    PlainEncoder,
    Ranks,
    Schema,
    TableEncoder,
)
from skfairdc.metrics._payoff import Payoff
from skfairdc.steering import Correction, RankCorrection

FORMAT = 3


class Codec(NamedTuple):
    save: Callable[[Any], Any] = lambda value: value
    load: Callable[[Any], Any] = lambda value: value


_PLAIN = Codec()
_SCHEMA = Codec(Schema.to_dict, Schema.from_dict)
_CORRECTIONS = {"gains": Correction, "ranks": RankCorrection, "logits": LogitCorrection}
_KINDS = {kind: name for name, kind in _CORRECTIONS.items()}
_CORRECTION = Codec(
    lambda correction: {"kind": _KINDS[type(correction)], "fields": vars(correction)},
    lambda saved: _CORRECTIONS[saved["kind"]](**saved["fields"]),
)
_PAYOFF = Codec(
    lambda payoff: vars(payoff) if isinstance(payoff, Payoff) else payoff,
    lambda saved: Payoff(**saved) if isinstance(saved, dict) else saved,
)
_ENCODERS: dict[str, tuple[type, dict[str, Codec]]] = {
    "plain": (PlainEncoder, {}),
    "integer": (IntegerEncoder, {"padded": _PLAIN}),
    "image": (
        ImageEncoder,
        dict.fromkeys(["standardise", "shape_", "whole_", "mean_", "scale_"], _PLAIN),
    ),
    "table": (
        TableEncoder,
        dict.fromkeys(
            ["categorical_features", "mean_", "scale_", "farthest_", "edges_", "incomplete_"],
            _PLAIN,
        )
        | {"schema_": _SCHEMA, "ranks_": Codec(list, Ranks._make)},
    ),
}


def _save_encoder(encoder: Any) -> dict[str, Any]:
    kind, codecs = next(
        (kind, each[1]) for kind, each in _ENCODERS.items() if type(encoder) is each[0]
    )
    return {"kind": kind} | {
        name: codec.save(getattr(encoder, name)) for name, codec in codecs.items()
    }


def _load_encoder(saved: dict[str, Any]) -> Any:
    kind, codecs = _ENCODERS[saved["kind"]]
    encoder = kind()
    vars(encoder).update({name: codec.load(saved[name]) for name, codec in codecs.items()})
    return encoder


def _save_constraints(constraints: Any) -> Any:
    if isinstance(constraints, list | tuple):
        return type(constraints)(map(_save_constraints, constraints))
    if type(constraints) not in (Parity, Bound):
        return constraints
    return vars(constraints) | {"definition": vars(constraints.definition)}


def _load_constraints(saved: Any) -> Any:
    if isinstance(saved, list | tuple):
        return type(saved)(map(_load_constraints, saved))
    if not (isinstance(saved, dict) and "definition" in saved):
        return saved
    # Not through the constructor, since this process may have no entry for its rate.
    constraint = object.__new__(Parity if "within" in saved else Bound)
    vars(constraint).update(saved, definition=Rate(**saved["definition"]))
    return constraint


def _needing_torch(module: str, name: str) -> Any:
    return getattr(import_module(f"skfairdc.{module}"), name)


# Everything that a fit leaves on an estimator, and the parameters that are not plain as they are.
SCHEMA = dict.fromkeys(
    [
        # The columns.
        *("n_features_in_", "feature_names_in_", "sensitive_columns_", "_column_names"),
        *("_on_images", "_on_documents", "_n_features_out", "_attribute_columns"),
        # The targets and the operating point.
        *("classes_", "target_mean_", "target_scale_", "threshold_", "_favourable", "_tilt"),
        "_hurdle",
        # The evidence.
        *("gap_", "gap_interval_", "changed_share_", "validation_score_"),
        # A network, which ``flatten`` takes apart, and what a warm start needs.
        *(
            "module_",
            "masks_",
            "_network",
            "fairness_weight_",
            "_seed",
            "_design",
            "_rows",
            "_search",
            "_rung",
            "_n_members",
        ),
        # Other libraries' models.
        *(
            "estimators_",
            "group_estimators_",
            "_shapes",
            "_hidden",
            "estimator_",
            "_labels",
            "_groups",
            "_attribute_names",
            "_by_row",
        ),
    ],
    _PLAIN,
) | {
    "encoder_": Codec(_save_encoder, _load_encoder),
    "module": Codec(lambda module: _needing_torch("export._networks", "on_cpu")(module)),
    "_schema": _SCHEMA,
    "_dtypes": Codec(lambda dtypes: dtypes.described, Dtypes),
    "_correction": _CORRECTION,
    "objective": _PAYOFF,
    "_payoff": _PAYOFF,
    "_known": Codec(
        lambda known: [*map(list, known)], lambda saved: [*map(Partition._make, saved)]
    ),
    "constraints_": Codec(lambda table: table.to_dict("list"), pd.DataFrame),
    "history_": Codec(list, lambda saved: _needing_torch("training", "History")(saved)),
    "constraints": Codec(_save_constraints, _load_constraints),
    # As pairs, since skops gives a dict's keys False and True back as one.
    "class_weight": Codec(
        lambda weights: tuple(weights.items()) if isinstance(weights, dict) else weights,
        lambda weights: dict(weights) if isinstance(weights, tuple) else weights,
    ),
}


def flatten(attributes: dict[str, Any]) -> dict[str, Any]:
    state = dict(attributes)
    if "module_" in state:
        module, built_in = state["module_"], state.get("_network") != "given"
        flatten_module = _needing_torch("export._networks", "flatten_module")
        state["module_"] = flatten_module(module, state.pop("masks_", {}), built_in)
        if type(correction := getattr(module, "correction", None)) in _KINDS:
            state["_correction"] = correction
    return {"format": FORMAT} | {
        name: None if value is None else SCHEMA.get(name, _PLAIN).save(value)
        for name, value in state.items()
    }


def restore(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This model was saved in format {state['format']} by a newer skfairdc, and this one "
            f"reads formats up to {FORMAT}. Upgrade skfairdc."
        )
    for migrate in (from_format_1, from_format_2)[state["format"] - 1 :]:
        state = migrate(state)
    attributes = {
        name: None if value is None else SCHEMA.get(name, _PLAIN).load(value)
        for name, value in state.items()
        if name != "format"
    }
    if "module_" in attributes:
        module, masks = _needing_torch("export._networks", "restore_module")(attributes["module_"])
        if "_correction" in attributes:
            module.correction = attributes.pop("_correction")
        attributes |= {"module_": module.eval()} | ({"masks_": masks} if masks else {})
    return attributes
