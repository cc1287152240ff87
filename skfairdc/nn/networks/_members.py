"""Several networks of one design, run side by side on the same rows.

Rows are the last axis of all that members return, which keeps small softmaxes vectorised.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn.networks._features import forward_with_features, unknown_layer
from skfairdc.nn.networks._mlp import MLP, initial_weight
from skfairdc.nn.networks._outputs import as_outputs


class StackedLinear(nn.Module):
    """A linear layer for each member, from (in, n) or (members, in, n) to (members, out, n)."""

    def __init__(
        self, n_members: int, n_inputs: int, n_outputs: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial_weight((n_members, n_outputs, n_inputs), generator))
        self.bias = nn.Parameter(torch.zeros(n_members, n_outputs, 1))

    def forward(self, inputs: Any) -> Tensor:
        weight, bias = self.weight.to(inputs.dtype), self.bias.to(inputs.dtype)
        if not isinstance(inputs, Tensor):
            outputs = inputs.linear(weight.flatten(0, 1), bias.flatten()).T
        elif inputs.ndim == 2:
            outputs = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), inputs)
        else:
            return torch.baddbmm(bias, weight, inputs)
        return outputs.unflatten(0, weight.shape[:2])


class StackedMLP(nn.ModuleList):
    """Members of the built-in network, in one product for each layer."""

    def __init__(
        self,
        n_members: int,
        sizes: Sequence[int],
        feature_layer: str | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        layers: list[nn.Module] = []
        for n_inputs, n_outputs in pairwise(sizes):
            # In place, unless the features may be what it would overwrite.
            activation = nn.ReLU(inplace=feature_layer is None)
            layers += [StackedLinear(n_members, n_inputs, n_outputs, generator), activation]
        super().__init__(layers[:-1])
        self.design = {"n_members": n_members, "sizes": list(sizes), "feature_layer": feature_layer}
        names = [str(place) for place in range(len(self))]
        if feature_layer not in (None, *names):
            raise unknown_layer(feature_layer, names)
        self.feature_place = len(self) - 1 if feature_layer is None else int(feature_layer) + 1
        self.takes_lookups = True

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs (members, outputs, n) and features (members, d, n)."""
        values = [inputs.T if isinstance(inputs, Tensor) else inputs]
        for layer in self:
            values.append(layer(values[-1]))
        outputs, features = values[-1], values[self.feature_place]
        if isinstance(
            features, Tensor
        ):  # with no hidden layer they are the inputs, which all share
            features = features.expand(len(outputs), -1, -1)
        return outputs, features

    def last_layers(self, sample: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each member's weight and bias from its features to its outputs, if that is one layer."""
        last: Any = self[-1]
        is_last = self.feature_place == len(self) - 1
        return [(last.weight[m], last.bias[m]) for m in range(len(last.bias))] if is_last else []

    def joined(self) -> MLP:
        """One wider network, whose output is the members' mean."""
        layers: list[Any] = list(self)[::2]
        *hidden, last = (layer.weight.detach() for layer in layers)
        weights = [each.flatten(0, 1) for each in hidden[:1]]
        weights += [torch.block_diag(*each) for each in hidden[1:]]
        weights.append(torch.cat(list(last), 1) / len(last) if hidden else last.mean(0))
        biases = [layer.bias.detach().flatten() for layer in layers[:-1]]
        biases.append(layers[-1].bias.detach().mean(0)[:, 0])
        network = MLP([weights[0].shape[1], *map(len, weights)], torch.Generator())
        for layer, weight, bias in zip(list(network)[::2], weights, biases, strict=True):
            layer.load_state_dict({"weight": weight, "bias": bias})
        return network.eval()


class Copies(nn.ModuleList):
    """Members of any module, one after another."""

    def __init__(
        self, modules: Sequence[nn.Module], n_outputs: int, feature_layer: str | None = None
    ) -> None:
        super().__init__(modules)
        self.n_outputs, self.feature_layer = n_outputs, feature_layer
        self.design = {"n_outputs": n_outputs, "feature_layer": feature_layer}

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs (members, outputs, n) and features (members, d, n)."""
        results = [forward_with_features(member, inputs, self.feature_layer) for member in self]
        return (
            torch.stack([as_outputs(outputs, self.n_outputs).T for outputs, _ in results]),
            torch.stack([features.T for _, features in results]),
        )

    def last_layers(self, sample: Tensor) -> list[tuple[Tensor, Tensor]]:
        """As for ``StackedMLP``. The layers are known by what they make of a ``sample``."""
        found: list[tuple[Tensor, Tensor]] = []
        for member in self.eval():
            outputs, features = forward_with_features(member, sample, self.feature_layer)
            found += [
                (layer.weight, layer.bias)
                for layer in member.modules()
                if isinstance(layer, nn.Linear)
                and layer.bias is not None
                and layer.weight.shape == (outputs[0].numel(), features.shape[1])
                and torch.allclose(layer(features).flatten(), outputs.flatten())
            ][-1:]
        return found if len(found) == len(self) else []
