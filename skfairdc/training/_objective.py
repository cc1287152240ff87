"""What training lowers: the task's loss, that of the group heads, and λ times the penalty."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from skfairdc.nn import Batch, Penalty, Task
from skfairdc.nn.networks import Ensemble, as_outputs, logits_of
from skfairdc.nn.penalties import as_penalty
from skfairdc.training._engines import AutogradEngine, LeanEngine, layers_of
from skfairdc.training._rows import Rows
from skfairdc.training._settings import Settings


class LossTarget(NamedTuple):
    """What some outputs should be, and the weight of each row for each member.

    Among classes the loss is ``−Σ values · log(softmax(outputs))``, where the ``values`` are
    probabilities times the weights. Its gradient is ``softmax(outputs) · weights − values``.
    """

    values: Tensor
    weights: Tensor
    is_quantity: bool

    @classmethod
    def among_classes(cls, probabilities: Tensor, weights: Tensor) -> LossTarget:
        """The classes are the last axis but one. A row with no class has no weight."""
        values = probabilities * weights
        return cls(values, values.sum(-2, keepdim=True), False)

    @classmethod
    def of_task(cls, labels: Tensor, weights: Tensor, n_outputs: int) -> LossTarget:
        """From a quantity, from class codes or from the classes' probabilities."""
        if n_outputs == 1:
            return cls(labels, weights, True)
        is_coded = not labels.is_floating_point()
        return cls.among_classes(_one_hot(labels, n_outputs) if is_coded else labels, weights)

    def loss(self, outputs: Tensor) -> Tensor:
        if self.is_quantity:
            return ((outputs - self.values).square() * self.weights).sum()
        return -torch.vdot(self.values.flatten(), outputs.log_softmax(-2).flatten())

    def gradient(self, outputs: Tensor) -> Tensor:
        if self.is_quantity:
            return 2 * (outputs - self.values) * self.weights
        probabilities = outputs.view(self.values.shape).softmax(-2)
        return probabilities.mul_(self.weights).sub_(self.values).view(outputs.shape)


# For as long as a batch lives, since the built-in network's come again in each epoch and stage.
_kept_targets: WeakKeyDictionary[Rows, list[LossTarget]] = WeakKeyDictionary()


class BaseObjective(nn.Module):
    """skorch's. In training, a call also gives the module its gradients.

    λ is a buffer, so that checkpoints hold it.
    """

    fairness_weight: Tensor

    def __init__(self, fairness_weight: float, n_outputs: int) -> None:
        super().__init__()
        self.first_weight, self.n_outputs = fairness_weight, n_outputs
        self.register_buffer("fairness_weight", torch.tensor(fairness_weight, dtype=torch.float64))


class Objective(BaseObjective):
    """The sum over the members of each one's loss on the rows outside its fold.

    A module that is no ensemble counts as one member. ``lessons``, the values and the anchor of
    a ``Lessons``, stand in for the labels and the groups.
    """

    lessons: Sequence[Tensor] = ()

    def __init__(
        self,
        module: Any,
        penalty: Penalty | None,
        fairness_weight: float,
        n_outputs: int,
        settings: Settings,
    ) -> None:
        super().__init__(fairness_weight, n_outputs)
        self.n_members: int = module.n_members if isinstance(module, Ensemble) else 1
        self.shapes: list[list[int]] = module.shapes if isinstance(module, Ensemble) else []
        self.sizes = [n_outputs, *map(math.prod, self.shapes)]
        self.lasso, self.ridge = settings.lasso, settings.ridge
        self.has_callbacks = bool(settings.callbacks)
        copies = [as_penalty(penalty) for _ in range(self.n_members)] if penalty else []
        self.penalties: Any = nn.ModuleList(copies)
        self.needs_features = penalty is not None and penalty.needs_features
        needs_more = self.needs_features or (penalty is not None and penalty.needs_inputs)
        self.engine: Any = (
            LeanEngine(module)
            if LeanEngine.suits(module, settings) and not needs_more
            else AutogradEngine(module, n_outputs, self.needs_features, settings.feature_layer)
        )

    def prepare(self, rows: Rows, generator: torch.Generator, groups: Sequence[Any]) -> None:
        """Tell the penalties what they will be shown, with the names of the ``groups``."""
        n_features, attribute = 0, rows.attribute
        if self.needs_features:
            with torch.no_grad():
                self.engine.module.eval()
                n_features = self.engine.forward(rows.sample())[1].shape[1]
        n_groups = int(attribute.max()) + 1 if attribute.ndim == 1 else 0
        n_coordinates = 0 if n_groups else attribute.shape[1]
        task = Task(self.n_outputs, n_groups, n_coordinates, n_features, generator, groups)
        for penalty in self.penalties:
            penalty.prepare(task)

    def forward(self, module: Any, rows: Rows, step: int) -> dict[str, Tensor]:
        logits, features = self.engine.forward(rows.inputs)
        outputs, *heads = logits.split_with_sizes(self.sizes, 1)
        outputs = outputs - self.lessons[1] if self.lessons and self.training else outputs
        task, *cells = self._targets_of(rows)
        results = {"loss": task.loss(outputs) / self.n_members}
        if self.has_callbacks:
            results["y_pred"] = outputs.mean(0).T
        by_outputs, by_features = task.gradient(outputs), None
        if self.penalties:
            # Members take turns under the penalty: the same pull on average, for the cost of one.
            member = step % self.n_members
            batch = self._batch(module, rows, member, outputs, features)
            penalty = self.penalties[member](batch)
            if penalty.requires_grad:
                penalty.backward((self.n_members * self.fairness_weight).to(penalty.dtype))
            if batch.logits.grad is not None:
                by_outputs[member] += batch.logits.grad.T
            if batch.features is not None and batch.features.grad is not None:
                by_features = torch.zeros_like(features)
                by_features[member] = batch.features.grad.T
            # Epochs are compared by their loss, so it must not grow with a λ that is raised.
            results["penalty"] = penalty = penalty.detach()
            results["loss"] = results["loss"].add(penalty, alpha=self.first_weight)
        if self.training:
            by_heads = (
                map(LossTarget.gradient, cells, heads, strict=True)
                if cells
                else map(torch.zeros_like, heads)
            )
            self.engine.backward(torch.cat([by_outputs, *by_heads], 1), by_features)
            self._regularise(module)
        return results

    def _targets_of(self, rows: Rows) -> list[LossTarget]:
        """The task's and, in training, each group head's."""
        if self.lessons and self.training:
            # Lessons have the classes' weights in them already.
            weights = _weighted(self._shares(rows), rows.frequencies)
            return [LossTarget.of_task(self.lessons[0][..., rows.places], weights, self.n_outputs)]
        if rows not in _kept_targets:
            shares = self._shares(rows)
            weights = _weighted(shares, rows.loss_weights)
            _kept_targets[rows] = [LossTarget.of_task(rows.targets, weights, self.n_outputs)]
            weights = _weighted(shares, rows.frequencies)[:, None]
            for place, shape in enumerate(self.shapes if self.training else ()):
                cells = _one_hot(rows.cells[:, place], math.prod(shape)).view(*shape, -1)
                _kept_targets[rows].append(LossTarget.among_classes(cells, weights))
        return _kept_targets[rows]

    def _shares(self, rows: Rows) -> Tensor:
        """(members, 1, n): each row's in each member's mean."""
        if self.n_members == 1 or rows.folds is None:
            size = self.n_members, 1, len(rows)
            return torch.full(size, 1 / len(rows), device=rows.targets.device)
        members = torch.arange(self.n_members, device=rows.folds.device)[:, None, None]
        return (rows.folds != members) * (self.n_members / (self.n_members - 1) / len(rows))

    def _batch(self, module: Any, rows: Rows, member: int, outputs: Tensor, features: Any) -> Batch:
        """What a member's penalty sees. Its gradients stop at the outputs and the features."""

        def network(inputs: Tensor) -> Tensor:
            if isinstance(module, Ensemble):
                return module.members(inputs)[0][member].T
            return as_outputs(logits_of(module, inputs), self.n_outputs)

        def own(values: Tensor) -> Tensor:
            return values[member].T.float().detach().requires_grad_(self.training)

        weights = rows.weights
        if self.n_members > 1 and rows.folds is not None:
            weights = _weighted(rows.folds != member, weights)
        return Batch(
            logits=own(outputs),
            attribute=rows.attribute,
            labels=rows.targets,
            features=own(features) if self.needs_features else None,
            weights=weights,
            inputs=rows.inputs if isinstance(rows.inputs, Tensor) else None,
            network=network,
        )

    @torch.no_grad()
    def _regularise(self, module: Any) -> None:
        """A group lasso on the layers that read the inputs, and a ridge on those that give logits.

        Lessons have no noise to be restrained against.
        """
        if not (self.lasso or self.ridge) or self.lessons:
            return
        *hidden, last = layers_of(module)
        tops: list[Any] = [last, module.head] if isinstance(module, Ensemble) else [last]
        for weight in (each.weight for each in hidden[:1] or tops if each.weight.requires_grad):
            norms = weight.square().sum(-2, keepdim=True).add_(1e-12).sqrt_()
            weight.grad.addcdiv_(weight, norms, value=self.lasso)
        for weight in (each.weight for each in tops if each.weight.requires_grad):
            weight.grad.add_(weight, alpha=self.ridge)

    def __getstate__(self) -> dict[str, Any]:
        """For a checkpoint that pickles the net, which has the module already."""
        return vars(self) | {"engine": None}


def _one_hot(codes: Tensor, n_classes: int) -> Tensor:
    """(classes, n), with none for a code of -1."""
    return codes == torch.arange(n_classes, device=codes.device)[:, None]


def _weighted(values: Tensor, weights: Tensor | None) -> Tensor:
    return values if weights is None else values * weights
