"""A module's forward and backward pass: by autograd, or written out for the built-in network.

Both give the same numbers. Rows are the last axis of all that they give and take.
"""

from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn import MLP, forward_with_features
from skfairdc.nn.networks import Ensemble, StackedMLP, as_outputs, logits_of
from skfairdc.running import mixed_precision


class AutogradEngine:
    """For any module, on any device."""

    def __init__(
        self, module: Any, n_outputs: int, needs_features: bool, feature_layer: str | None
    ) -> None:
        self.module, self.n_outputs = module, n_outputs
        self.needs_features, self.feature_layer = needs_features, feature_layer

    def forward(self, inputs: Tensor) -> tuple[Tensor, Any]:
        """Logits (members, outputs + cells, n), and features (members, d, n) if they are needed."""
        module, features = self.module, None
        with mixed_precision(inputs):
            if isinstance(module, Ensemble):
                outputs, features = module.members(inputs)
                logits = torch.cat([outputs.float(), module.head(features).float()], 1)
            else:
                if self.needs_features:
                    outputs, features = forward_with_features(module, inputs, self.feature_layer)
                    features = features.T[None]
                else:
                    outputs = logits_of(module, inputs)
                logits = as_outputs(outputs.float(), self.n_outputs).T[None]
        self._results = logits, features
        return logits.detach(), None if features is None else features.detach()

    def backward(self, by_logits: Tensor, by_features: Tensor | None) -> None:
        """Give the parameters their gradients, from those of what ``forward`` last gave."""
        _pass_back(self._results, (by_logits, by_features))
        del self._results


class LeanEngine:
    """The built-in network is so small that autograd would take longer than its arithmetic."""

    def __init__(self, module: Any) -> None:
        is_ensemble = isinstance(module, Ensemble)
        self.layers = layers_of(module)
        self.head = module.head if is_ensemble else None
        self.n_members = module.n_members if is_ensemble else 1

    @staticmethod
    def suits(module: nn.Module, feature_layer: str | None) -> bool:
        network = module.members if isinstance(module, Ensemble) else module
        return type(network) in (MLP, StackedMLP) and feature_layer is None

    def forward(self, inputs: Any) -> tuple[Tensor, None]:
        layers = self.layers if self.head is None else [*self.layers, self.head]
        # Read once, since a ticket's layer works its weight out anew each time.
        self._parameters = [each for layer in layers for each in (layer.weight, layer.bias)]
        weights = [each.detach() for each in self._parameters[::2]]
        weights = [each.view(self.n_members, *each.shape[-2:]) for each in weights]
        biases = [
            each.detach().view(*weight.shape[:2], 1)
            for each, weight in zip(self._parameters[1::2], weights, strict=True)
        ]
        if self.head is not None:  # it reads what the last layer reads, so they are one product
            weights[-2:], biases[-2:] = [torch.cat(weights[-2:], 1)], [torch.cat(biases[-2:], 1)]

        first = weights[0].flatten(0, 1), biases[0].flatten()
        is_dense = isinstance(inputs, Tensor)
        by_row = nn.functional.linear(inputs, *first) if is_dense else inputs.linear(*first)
        values = by_row.T.view(self.n_members, -1, len(by_row))
        self._inputs, self._weights, self._features = inputs, weights, []
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            self._features.append(values.relu_())
            values = torch.baddbmm(bias, weight, values)
        return values.contiguous(), None

    def backward(self, by_logits: Tensor, by_features: None) -> None:
        gradient, found = by_logits, list[Tensor]()
        for weight in self._weights[:0:-1]:
            features = self._features.pop()
            found[:0] = torch.bmm(gradient, features.mT), gradient.sum(2)
            # Laid out as the features are, and those of the first layer lie row by row.
            below = weight.mT.bmm(gradient) if self._features else gradient.mT.bmm(weight).mT
            # A ReLU's derivative is the sign of its output, which is needed no more.
            gradient = features.sign_().mul_(below)
        inputs, by_unit, shape = self._inputs, gradient.flatten(0, 1), self._weights[0].shape
        is_dense = isinstance(inputs, Tensor)
        by_weight = by_unit.mm(inputs) if is_dense else inputs.weight_gradient(by_unit.T)
        found[:0] = by_weight.reshape(shape), by_unit.sum(1).view(shape[:2])

        if self.head is not None:
            n_outputs = [self._parameters[-4].shape[1]]
            weights, biases = (each.tensor_split(n_outputs, 1) for each in found[-2:])
            found[-2:] = weights[0], biases[0], weights[1], biases[1]
        pairs = zip(found, self._parameters, strict=True)
        _pass_back(self._parameters, [each.contiguous().view_as(own) for each, own in pairs])


def layers_of(module: Any) -> list[Any]:
    """The linear layers of the built-in network, or of its members."""
    network: Any = module.members if isinstance(module, Ensemble) else module
    return list(network)[::2]


def _pass_back(tensors: Any, gradients: Any) -> None:
    """A parameter takes its gradient as it is. Any other tensor hands it on through autograd."""
    computed = []
    for tensor, gradient in zip(tensors, gradients, strict=True):
        if gradient is None or not tensor.requires_grad:
            continue
        if tensor.is_leaf:
            tensor.grad = gradient
        else:
            computed.append((tensor, gradient))
    if computed:
        torch.autograd.backward([each[0] for each in computed], [each[1] for each in computed])
