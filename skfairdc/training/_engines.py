"""A module's forward and backward pass: by autograd, or written out for the built-in network.

Both give the same numbers. Rows are the last axis of all that they give and take.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from skfairdc.nn import MLP, forward_with_features
from skfairdc.nn.masks import is_masked
from skfairdc.nn.networks import Ensemble, StackedMLP, as_outputs, logits_of
from skfairdc.running import mixed_precision
from skfairdc.training._settings import Settings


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
        self.has_head = isinstance(module, Ensemble)
        self.layers = layers_of(module) + ([module.head] if self.has_head else [])
        self.n_members = module.n_members if self.has_head else 1
        self.is_masked = is_masked(module)
        if not self.is_masked:
            # Lookups read the first layer's weights input by input, so they are stored that way.
            first = self.layers[0].weight
            first.data = first.data.flatten(0, -2).T.contiguous().T.view(first.shape)
            self._read_layers()

    @staticmethod
    def suits(module: nn.Module, settings: Settings) -> bool:
        network = module.members if isinstance(module, Ensemble) else module
        is_built_in = type(network) in (MLP, StackedMLP) and settings.feature_layer is None
        return is_built_in and settings.is_elementwise and settings.device.type == "cpu"

    def _read_layers(self) -> None:
        self.parameters = [each for layer in self.layers for each in (layer.weight, layer.bias)]
        self.addresses = [each.data_ptr() for each in self.parameters]
        weights, biases = self.parameters[::2], self.parameters[1::2]
        self.weights = [each.detach().view(self.n_members, *each.shape[-2:]) for each in weights]
        pairs = zip(biases, self.weights, strict=True)
        self.biases = [bias.detach().view(*weight.shape[:2], 1) for bias, weight in pairs]

    def forward(self, inputs: Any) -> tuple[Tensor, None]:
        # A ticket works its weights out anew each time, and a callback may replace any tensor.
        if self.is_masked or self.addresses != [each.data_ptr() for each in self.parameters]:
            self._read_layers()
        weights, biases = self.weights, self.biases
        if self.has_head:  # it reads what the last layer reads, so they are one product
            weights = [*weights[:-2], torch.cat(weights[-2:], 1)]
            biases = [*biases[:-2], torch.cat(biases[-2:], 1)]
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
            found[:0] = torch.bmm(gradient, features.mT), gradient.sum(2, keepdim=True)
            # Laid out as the features are, and those of the first layer lie row by row.
            below = weight.mT.bmm(gradient) if self._features else gradient.mT.bmm(weight).mT
            # A ReLU's derivative is the sign of its output, which is needed no more.
            gradient = features.sign_().mul_(below)
        inputs, by_row, shape = self._inputs, gradient.flatten(0, 1).T, self._weights[0].shape
        is_dense = isinstance(inputs, Tensor)
        by_input, by_bias = (
            (inputs.T @ by_row, by_row.sum(0)) if is_dense else inputs.gradients(by_row)
        )
        found[:0] = by_input.T.view(shape), by_bias.view(*shape[:2], 1)
        if self.has_head:
            n_outputs = [self.weights[-2].shape[1]]
            weights, biases = (each.tensor_split(n_outputs, 1) for each in found[-2:])
            found[-2:] = weights[0], biases[0], weights[1], biases[1]
        _pass_back(self.parameters, found)


def layers_of(module: Any) -> list[Any]:
    """The linear layers of the built-in network, or of its members."""
    network: Any = module.members if isinstance(module, Ensemble) else module
    return list(network)[::2]


def _pass_back(tensors: Sequence[Any], gradients: Sequence[Any]) -> None:
    """A parameter takes its gradient as it is. Any other tensor hands it on through autograd."""
    computed, their_gradients = [], []
    for tensor, gradient in zip(tensors, gradients, strict=True):
        if gradient is None or not tensor.requires_grad:
            continue
        gradient = gradient if gradient.ndim == tensor.ndim else gradient.view_as(tensor)
        if not tensor.is_leaf:
            computed.append(tensor)
            their_gradients.append(gradient)
        elif gradient.stride() == tensor.stride():
            tensor.grad = gradient
        else:  # a fused optimiser walks through both in the order of their memory
            tensor.grad = torch.empty_like(tensor).copy_(gradient)
    if computed:
        torch.autograd.backward(computed, their_gradients)
