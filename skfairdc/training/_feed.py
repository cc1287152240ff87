"""From stored rows to a module's inputs, on the device that trains."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from skfairdc.inputs import ImageRows, read_chunks
from skfairdc.running import chunk_rows
from skfairdc.training._rows import Rows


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
