"""An estimator's state as plain containers and arrays, and back.

A change to what is written needs a new FORMAT, a migration in ``restore`` and new saved models in
the tests. A user's own module, penalty or classifier stays the object that it is.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from skfairdc.estimators._migration import from_format_1
from skfairdc.estimators._packing import pack, unpack
from skfairdc.inputs import ImageEncoder, PlainEncoder, Ranks, Schema, TableEncoder
from skfairdc.nn import MLP, ResNet18
from skfairdc.nn.networks import Autoencoder, Copies, Ensemble, StackedMLP
from skfairdc.training import History

FORMAT = 2
_ENCODERS = {"table": TableEncoder, "plain": PlainEncoder, "image": ImageEncoder}
_NETWORKS = {
    "mlp": MLP,
    "stack": StackedMLP,
    "resnet18": ResNet18,
    "autoencoder": Autoencoder,
    "copies": Copies,
    "ensemble": Ensemble,
}
_NAMES = {kind: name for name, kind in (_ENCODERS | _NETWORKS).items()}

Masks = dict[str, np.ndarray]


def flatten(attributes: dict[str, Any]) -> dict[str, Any]:
    state = {"format": FORMAT, **attributes}
    if "module_" in state:
        built_in = state.get("_network") != "given"
        state["module_"] = _flatten_module(state["module_"], state.pop("masks_", {}), built_in)
    for name, (save, _) in _CODECS.items():
        if state.get(name) is not None:
            state[name] = save(state[name])
    return state


def restore(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This model was saved in format {state['format']} by a newer skfairdc, and this one "
            f"reads formats up to {FORMAT}. Upgrade skfairdc."
        )
    attributes = dict(from_format_1(state) if state["format"] == 1 else state)
    del attributes["format"]
    if "module_" in attributes:
        module, masks = _restore_module(attributes["module_"])
        attributes |= {"module_": module.eval()} | ({"masks_": masks} if masks else {})
    for name, (_, load) in _CODECS.items():
        if attributes.get(name) is not None:
            attributes[name] = load(attributes[name])
    return attributes


def _flatten_encoder(encoder: Any) -> dict[str, Any]:
    saved = {"kind": _NAMES[type(encoder)], **vars(encoder)}
    if isinstance(encoder, TableEncoder):
        saved |= {"schema_": encoder.schema_.to_dict(), "ranks_": list(encoder.ranks_)}
    return saved


def _restore_encoder(saved: dict[str, Any]) -> Any:
    learnt = dict(saved)
    encoder = _ENCODERS[learnt.pop("kind")]()
    if isinstance(encoder, TableEncoder):
        learnt |= {"schema_": Schema.from_dict(saved["schema_"]), "ranks_": Ranks(*saved["ranks_"])}
    vars(encoder).update(learnt)
    return encoder


_CODECS: dict[str, tuple[Any, Any]] = {
    "encoder_": (_flatten_encoder, _restore_encoder),
    "_schema": (Schema.to_dict, Schema.from_dict),
    "history_": (list, History),
    # As pairs, since skops gives a dict's keys False and True back as one.
    "class_weight": (
        lambda weights: tuple(weights.items()) if isinstance(weights, dict) else weights,
        lambda weights: dict(weights) if isinstance(weights, tuple) else weights,
    ),
}


def _flatten_module(module: Any, masks: Masks, built_in: bool) -> dict[str, Any]:
    """``design`` has the constructor's arguments, and ``parts`` the modules that it is given."""
    parts = _parts(module)
    weights = {
        name: pack(value.numpy(), masks[name]) if name in masks else value.numpy()
        for name, value in module.state_dict().items()
        if (built_in or parts or name in masks) and name.split(".")[0] not in parts
    }
    if not (built_in or parts):
        given = copy.deepcopy(module) if masks else module
        for name in masks:
            given.get_parameter(name).data = torch.empty(0)
        return {"kind": "given", "module": given, "weights": weights}
    flattened = {
        name: _flatten_module(part, _under(name, masks), built_in) for name, part in parts.items()
    }
    return {
        "kind": _NAMES[type(module)],
        "design": module.design,
        "parts": flattened,
        "weights": weights,
    }


def _restore_module(state: dict[str, Any]) -> tuple[nn.Module, Masks]:
    masks: Masks = {}
    parts = []
    for prefix, flattened in state.get("parts", {}).items():
        part, own = _restore_module(flattened)
        parts.append(part)
        masks |= {f"{prefix}.{name}": mask for name, mask in own.items()}
    if state["kind"] == "given":
        module = state["module"]
    else:
        given = [parts] if state["kind"] == "copies" else parts
        with torch.device("meta"):  # so that nothing is drawn
            module = _NETWORKS[state["kind"]](*given, **state["design"])
    for name, weight in state["weights"].items():
        if isinstance(weight, dict):
            weight, masks[name] = unpack(weight)
        path, _, leaf = name.rpartition(".")
        layer, value = module.get_submodule(path), torch.tensor(weight)
        trained = isinstance(getattr(layer, leaf), nn.Parameter)
        setattr(layer, leaf, nn.Parameter(value) if trained else value)
    return module, masks


def _parts(module: nn.Module) -> dict[str, nn.Module]:
    if type(module) is Ensemble:
        return {"members": module.members}
    return dict(module.named_children()) if type(module) is Copies else {}


def _under(prefix: str, masks: Masks) -> Masks:
    start = f"{prefix}."
    return {
        name.removeprefix(start): mask for name, mask in masks.items() if name.startswith(start)
    }
