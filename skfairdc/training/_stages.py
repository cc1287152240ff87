"""One stage of training, from a module and its objective to what the next stage starts from."""

import copy
import zlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from skfairdc.nn.networks import Ensemble
from skfairdc.running import as_lookups
from skfairdc.training._checkpoints import Checkpoints
from skfairdc.training._configuration import Configuration
from skfairdc.training._engines import LeanEngine
from skfairdc.training._ladder import Rung
from skfairdc.training._lessons import Lessons
from skfairdc.training._net import training
from skfairdc.training._objective import Objective
from skfairdc.training._penalising import Penalising
from skfairdc.training._rows import Batches, Feed, Rows
from skfairdc.training._tickets import Arrays

_MOST_KEPT = 2**23  # inputs and targets, in batches that every epoch uses again: up to 200 MB
_PRICED_RATE = 0.5  # of the first stage's learning rate


class Trained(NamedTuple):
    module: Any
    history: Any
    fairness_weight: float
    rung: Rung
    masks: Arrays | None = None
    search: Arrays | None = None

    def inferring(self, shapes: list[list[int]], generator: Any = None) -> Trained:
        """A copy of an ensemble, which infers these sets of groups."""
        if shapes == self.module.shapes:
            return self._replace(module=copy.deepcopy(self.module))
        members, widths = copy.deepcopy(self.module.members), self.module.design["widths"]
        masks, search = (
            each and {name: array for name, array in each.items() if name.startswith("members.")}
            for each in (self.masks, self.search)
        )
        module = Ensemble(members, widths, shapes, generator).eval()
        return self._replace(module=module, masks=masks, search=search)


class Stages:
    """A fit's stages, on its ``rows``. A later stage's length is a share of the first one's.

    ``max_epochs`` is divided among them in those proportions.
    """

    def __init__(
        self,
        rows: Rows,
        validation: Rows | None,
        penalising: Penalising,
        lengths: list[float],
        checkpoints: Checkpoints,
        device: torch.device,
        seed: int,
        past_epochs: int,
    ) -> None:
        self.rows, self.validation, self.penalising = rows, validation, penalising
        self.lengths, self.device, self.seed = lengths, device, seed
        self.past_epochs, self.n_outputs = past_epochs, penalising.plan.request.n_outputs
        self.checkpoints = checkpoints
        self._batches: dict[Any, tuple[Batches, Batches | None]] = {}

    def train(
        self,
        module: nn.Module,
        configuration: Configuration,
        weight: float,
        start: Trained | None = None,
        stage: int = 0,
        lessons: Lessons | None = None,
    ) -> Trained:
        """``module`` is new, or a copy of that of ``start``."""
        generator = torch.Generator().manual_seed(self.seed + 2**31)
        history = list(start.history) if start and stage else []
        weight = start.fairness_weight if start and configuration.dual_step else weight
        # The ladder's trials have no callbacks, and so no checkpoints.
        checkpoints = self.checkpoints if configuration.callbacks else Checkpoints(configuration)
        for searching in self._trainings(module, configuration, generator, start):
            settings = configuration.settings(self.rows, self.device, searching)
            later = settings.penalised_rate if lessons is None else _PRICED_RATE
            rate = settings.learning_rate * (later if stage else 1)
            settings = replace(settings, learning_rate=rate, callbacks=checkpoints.others)
            penalty = self.penalising.penalty() if weight or settings.dual_step else None
            objective = Objective(module, penalty, weight, self.n_outputs, settings)
            objective.lessons = [torch.tensor(each).to(self.device) for each in lessons or ()]
            if penalty:
                objective.prepare(self.rows, generator, self.penalising.names[0])
            batches, validation = self._batches_for(module, configuration, objective, settings)
            is_budget = configuration.max_epochs != "auto"
            steps = self._steps(settings.epochs, len(batches), is_budget)[stage]
            with training(module, objective, batches, validation, settings, steps) as net:
                name = f"{stage}_{weight}_{lessons and zlib.crc32(lessons.values.tobytes())}"
                if checkpoints.begin(net, name, history):
                    net.run()
                    checkpoints.end(net, is_needed_later=bool(self.lengths))
            history = list(net.history)
        for each in module.parameters():
            each.data = each.data.contiguous()
        masks = configuration.ticket.finish(module) if configuration.ticket else ()
        weight = objective.fairness_weight.item()
        return Trained(module, history, weight, configuration.rung, *masks)

    def _steps(self, epochs: int, per_epoch: int, is_budget: bool) -> list[range]:
        """Each stage's. They are whole epochs, unless the budget has too few to go round."""
        shares = np.array([1, *self.lengths])
        unit, count = per_epoch, epochs
        if is_budget and epochs < len(shares):
            unit, count = 1, epochs * per_epoch
        lengths = np.rint(count * shares / (shares.sum() if is_budget else 1)).clip(1).astype(int)
        if is_budget:
            lengths[0] = max(count - lengths[1:].sum(), 1)
        ends = np.cumsum([0, *lengths]).clip(max=count if is_budget else lengths.sum())
        return [range(*each) for each in pairwise(self.past_epochs * per_epoch + unit * ends)]

    def _trainings(
        self, module: nn.Module, configuration: Configuration, generator: Any, start: Trained | None
    ) -> Iterable[bool]:
        """For each training of a stage in turn, whether it searches a mask."""
        if (ticket := configuration.ticket) is None:
            return [False]
        if start is None:
            return ticket.stages(module, self.rows.sample(), generator)
        masks = start.masks or {}
        return [ticket.resume(module, self.rows.sample(), generator, masks, start.search)]

    def _batches_for(
        self, module: Any, configuration: Configuration, objective: Objective, settings: Any
    ) -> tuple[Batches, Batches | None]:
        """Of the training rows and of the validation rows. Stages and rungs share them."""
        size, is_lean = settings.batch_size, isinstance(objective.engine, LeanEngine)
        leaves_out = isinstance(module, Ensemble) and module.n_members == 1
        if (key := (size, is_lean, leaves_out, objective.n_members)) in self._batches:
            return self._batches[key]
        feed = Feed(module, self.rows, self.device, configuration.augmentations)

        def stored(rows: Rows) -> Rows:
            inputs = as_lookups(rows.inputs, module, size) if is_lean else rows.inputs
            return feed.store(replace(rows, inputs=inputs))

        places = np.flatnonzero(self.rows.folds) if leaves_out else np.arange(len(self.rows))
        is_built_in = configuration.module is None
        batches = Batches(stored(self.rows), places, size, feed, self.seed, fixed=is_built_in)
        width = batches.rows.inputs.shape[1] + objective.n_members * sum(objective.sizes)
        if is_built_in and len(places) * width <= _MOST_KEPT:
            batches.keep()
        validation = self.validation and Batches(
            stored(self.validation), np.arange(len(self.validation)), size, feed
        )
        return self._batches.setdefault(key, (batches, validation))
