"""Rows on their way to a module, sliced in bulk and never one by one."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, batched, pairwise
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset
from torch import Tensor, nn

from skfairdc.inputs import ImageRows, read_chunks
from skfairdc.running import (
    chunk_rows,
    to_device,
)


@dataclass(frozen=True, eq=False)
class Rows(Dataset):
    """Arrays with a row each, or in a batch the same as tensors.

    ``inputs`` is anything with a ``shape`` that gives an array when indexed by rows.
    ``loss_weights`` have a mean of 1; ``weights`` are the frequencies that a penalty sees. An
    ensemble also needs ``cells``, with a column for each set of groups that it infers, and
    ``folds``: the member that leaves each row out.
    """

    inputs: Any
    targets: Any
    attribute: Any = None
    weights: Any = None
    loss_weights: Any = None
    cells: Any = None
    folds: Any = None
    frequencies: Any = None  # with a mean of 1, for the loss on ``cells``
    places: Any = None  # among all the training rows

    # What skorch's scoring callbacks read from a data set.
    X = property(lambda self: self)
    y = property(lambda self: self.targets)

    def __len__(self) -> int:
        return self.inputs.shape[0] if self.targets is None else len(self.targets)

    def __getitem__(self, rows: Any) -> Rows:
        return self.map(lambda part: part[rows])

    def to(self, device: torch.device) -> Rows:
        return self.map(lambda part: to_device(part, device))

    def map(self, change: Callable[[Any], Any]) -> Rows:
        return Rows(*(None if part is None else change(part) for part in vars(self).values()))

    def sample(self) -> Tensor:
        """A few inputs, to try a module on."""
        return torch.from_numpy(self.inputs[:2])


class Batches:
    """The rows at some ``places``, spread evenly so that no batch is a noisy handful.

    Without a ``seed`` they come in order. With one they are shuffled for each epoch; or, if they
    are ``fixed``, only once, after which each epoch takes the same batches in another order.
    Making a batch costs half as much as a step of the built-in network, so that one keeps them.
    """

    def __init__(
        self,
        rows: Rows,
        places: np.ndarray,
        batch_size: int,
        feed: Feed,
        seed: int | None = None,
        fixed: bool = False,
    ) -> None:
        self.rows, self.places, self.feed, self.seed, self.fixed = rows, places, feed, seed, fixed
        self.count = math.ceil(len(places) / batch_size)
        self.per_chunk = max(1, chunk_rows(rows.inputs) // batch_size)
        self._kept: list[Rows] | None = None

    def __len__(self) -> int:
        return self.count

    def keep(self) -> None:
        self._kept = list(self._read(self._cut(0)))

    def of_epoch(self, epoch: int, skipped: int = 0) -> Generator[Rows]:
        """Close it to stop early, since threads may be decoding files ahead."""
        order = np.arange(self.count)
        if self.fixed:
            order = np.random.default_rng([self.seed or 0, epoch, 1]).permutation(order)
        if self._kept is not None:
            return (self._kept[each] for each in order[skipped:])
        batches = self._cut(0 if self.fixed else epoch)
        return self._read([batches[each] for each in order[skipped:]])

    def _cut(self, epoch: int) -> list[np.ndarray]:
        places = self.places
        if self.seed is not None:
            places = np.random.default_rng([self.seed, epoch, 2]).permutation(places)
        return np.array_split(places, self.count)

    def _read(self, batches: list[np.ndarray]) -> Generator[Rows]:
        device, others = self.feed.device, replace(self.rows, inputs=None)
        groups = list(batched(batches, self.per_chunk, strict=False))
        picks: list[Any] = [np.concatenate(group) for group in groups]
        if isinstance(self.rows.inputs, Tensor):
            picks = [to_device(each, device) for each in picks]
        with closing(read_chunks(self.rows.inputs, picks)) as chunks:
            for group, picked, inputs in zip(groups, picks, chunks, strict=True):
                chunk = replace(others[picked], inputs=inputs).to(device)
                for start, stop in pairwise(accumulate(map(len, group), initial=0)):
                    yield self.feed(chunk[start:stop], training=self.seed is not None)


class Feed:
    """Images travel as they are stored, and become floats a batch at a time."""

    def __init__(
        self,
        module: nn.Module,
        rows: Rows,
        device: torch.device,
        augmentations: Sequence[Callable[[Tensor], Tensor]],
    ) -> None:
        self.device, self.augmentations = device, augmentations
        self.images = None
        if isinstance(images := rows.inputs, ImageRows):
            mean, scale = torch.from_numpy(np.stack([images.mean, images.scale])).to(device)
            self.images = ImageRows(None, mean, scale)
        self.layout = _layout(module, rows.sample())

    def store(self, rows: Rows) -> Rows:
        """The rows as batches are taken from them: on the GPU, if they leave most of it free."""
        if self.images is not None:
            rows = replace(rows, inputs=rows.inputs.pixels)
        if not (room := _room(self.device)):
            return rows
        shape, dtype = rows.inputs.shape, torch.from_numpy(rows.inputs[:1]).dtype
        if math.prod(shape) * dtype.itemsize > room:
            return rows
        inputs, step = torch.empty(shape, dtype=dtype, device=self.device), chunk_rows(rows.inputs)
        spans = [slice(start, start + step) for start in range(0, len(rows), step)]
        with closing(read_chunks(rows.inputs, spans)) as chunks:
            for span, chunk in zip(spans, chunks, strict=True):
                inputs[span] = torch.from_numpy(chunk)
        return replace(rows, inputs=inputs).to(self.device)

    def __call__(self, batch: Rows, training: bool) -> Rows:
        if self.images is None:
            return batch
        inputs = self.images.standardised(batch.inputs)
        for augment in self.augmentations if training else ():
            inputs = augment(inputs)
        return replace(batch, inputs=inputs.contiguous(memory_format=self.layout))


def _room(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] // 3 if device.type == "cuda" else 0


@torch.no_grad()
def _layout(module: nn.Module, sample: Tensor) -> torch.memory_format:
    """Convolutions are faster with the channels last, but a module that calls ``view`` fails."""
    if sample.ndim != 4:
        return torch.contiguous_format
    try:
        module.eval()(sample.contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last
