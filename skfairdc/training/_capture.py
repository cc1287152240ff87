"""A forward and backward pass, replayed as a CUDA graph."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from skfairdc.training._rows import Rows

Results = dict[str, Tensor]
_WARM_UP = 3  # eager passes, in which kernels are chosen and lazy state is made


class _Graph(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    batch: Rows
    results: Results
    gradients: list[Tensor | None]


class Captured:
    """Calls ``backward(batch, kind)``, through one graph for each size of batch and each kind.

    A pass that waits for the GPU cannot be captured, and stays eager. The optimiser is left out
    of the graph, so that any optimiser, schedule and callback works as it does on a CPU.
    """

    def __init__(
        self, backward: Callable[[Rows, int], Results], parameters: Iterable[nn.Parameter]
    ) -> None:
        self.backward, self.parameters, self.eager = backward, list(parameters), False
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.passes: Counter[tuple[int, int]] = Counter()
        self.graphs: dict[tuple[int, int], _Graph] = {}

    def __call__(self, batch: Rows, kind: int) -> Results:
        if self.eager:
            return self.backward(batch, kind)
        key = len(batch), kind
        self.passes[key] += 1
        if self.passes[key] <= _WARM_UP:
            return self._warm_up(batch, kind, last=self.passes[key] == _WARM_UP)
        if key not in self.graphs:
            try:
                self.graphs[key] = self._capture(batch, kind)
            except RuntimeError:
                self.eager = True
                for parameter in self.parameters:
                    parameter.grad = None
                return self.backward(batch, kind)
        graph, held, results, gradients = self.graphs[key]
        for place, part in zip(vars(held).values(), vars(batch).values(), strict=True):
            if part is not None:
                place.copy_(part)
        graph.replay()
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        return {name: value.clone() for name, value in results.items()}

    def _warm_up(self, batch: Rows, kind: int, last: bool) -> Results:
        self.stream.wait_stream(torch.cuda.current_stream())
        mode = torch.cuda.get_sync_debug_mode()
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                results = self.backward(batch, kind)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        torch.cuda.current_stream().wait_stream(self.stream)
        self.eager = last and any("called a synchronizing" in str(each.message) for each in caught)
        return results

    def _capture(self, batch: Rows, kind: int) -> _Graph:
        graph, held = torch.cuda.CUDAGraph(), batch.map(torch.clone)
        # Graphs can share memory, since what one gives is used up before the next runs.
        with torch.cuda.graph(graph, self.pool, self.stream):
            results = self.backward(held, kind)
        return _Graph(graph, held, results, [parameter.grad for parameter in self.parameters])
