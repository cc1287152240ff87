"""The arithmetic of a prediction, from a table of doubles on, through torch's exporter."""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

from skfairdc.export._graph import OPSET
from skfairdc.nn.networks import as_outputs, logits_of

_LOGGERS = "torch.onnx", "onnxscript", "onnx_ir"


class Scorer(nn.Module):
    """The outputs (n, outputs) of ``module`` as doubles, from a table (columns, n).

    It may be given pixels first. It then encodes those, and a table has only the attribute.
    """

    def __init__(
        self,
        encoding: nn.Module,
        module: nn.Module,
        memberships: Sequence[nn.Module],
        n_outputs: int,
    ) -> None:
        super().__init__()
        self.encoding, self.module = encoding, copy.deepcopy(module).cpu()
        self.memberships, self.n_outputs = nn.ModuleList(memberships), n_outputs

    def forward(self, *given: Tensor) -> Tensor:
        inputs = self.encoding(given[0])
        dtype = inputs.dtype if inputs.dtype.is_floating_point else torch.float32
        known = [each(given[-1], dtype) for each in self.memberships]
        outputs = self.module(inputs, known) if known else logits_of(self.module, inputs)
        return as_outputs(outputs, self.n_outputs).double()


def traced(scorer: Scorer, examples: Sequence[Tensor]) -> onnx.GraphProto:
    """Its graph, for any number of rows."""
    n_rows = torch.export.Dim("n")
    shapes = tuple({1 if each.ndim == 2 else 0: n_rows} for each in examples)
    try:
        with _quietly(), torch.no_grad():
            # On its own, since the ONNX exporter would settle for a fixed number of rows.
            program = torch.export.export(scorer.eval(), tuple(examples), dynamic_shapes=(shapes,))
            exported = torch.onnx.export(program, opset_version=OPSET, verbose=False)
    except Exception as error:  # the exporters' errors share no public class
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(
            f"torch cannot export the module for any number of rows: {cause} Its forward must not "
            "branch on its inputs' values or number, write len(inputs) for inputs.shape[0], or use "
            "an operator that ONNX lacks."
        ) from error
    assert exported is not None
    graph = exported.model_proto.graph
    for node in graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    return graph


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports its own deprecations and optimisations, and a missing torchvision."""
    levels = {each: each.level for each in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
