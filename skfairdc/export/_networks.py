"""A network as plain containers and arrays, and back. A user's own module stays what it is."""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from skfairdc.export._packing import pack, unpack
from skfairdc.nn import MLP, ResNet18
from skfairdc.nn.networks import Autoencoder, Copies, Ensemble, StackedMLP

_NETWORKS = {
    "mlp": MLP,
    "stack": StackedMLP,
    "resnet18": ResNet18,
    "autoencoder": Autoencoder,
    "copies": Copies,
    "ensemble": Ensemble,
}
_NAMES = {kind: name for name, kind in _NETWORKS.items()}

Masks = dict[str, np.ndarray]


def flatten_module(module: Any, masks: Masks, built_in: bool) -> dict[str, Any]:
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
        name: flatten_module(part, _under(name, masks), built_in) for name, part in parts.items()
    }
    return {
        "kind": _NAMES[type(module)],
        "design": module.design,
        "parts": flattened,
        "weights": weights,
    }


def restore_module(state: dict[str, Any]) -> tuple[nn.Module, Masks]:
    masks: Masks = {}
    parts = []
    for prefix, flattened in state.get("parts", {}).items():
        part, own = restore_module(flattened)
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


def on_cpu(module: Any) -> Any:
    """The parameter ``module``. An instance on a GPU would not load on a machine without one."""
    if isinstance(module, nn.Module) and not all(each.is_cpu for each in module.parameters()):
        return copy.deepcopy(module).cpu()
    return module


def _parts(module: nn.Module) -> dict[str, nn.Module]:
    if type(module) is Ensemble:
        return {"members": module.members}
    return dict(module.named_children()) if type(module) is Copies else {}


def _under(prefix: str, masks: Masks) -> Masks:
    start = f"{prefix}."
    return {
        name.removeprefix(start): mask for name, mask in masks.items() if name.startswith(start)
    }
