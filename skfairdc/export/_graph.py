"""An ONNX graph, written one operator at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 20  # the first with RegexFullMatch
OPSETS = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 4)]
PREFIX = "skfairdc/"  # of inner values, which share one namespace with the user's columns


@dataclass
class Graph:
    """A value is known by its name. An operand that is not a ``str`` becomes a constant."""

    numbering: Iterator[int] = field(default_factory=count)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add an operator, and return its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = self._new_name()
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, kind: int, *row_shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["n", *row_shape]))
        return name

    def look_up(self, keys: str, table: dict[Any, int], default: int) -> str:
        """What ``table`` has for each of the texts or doubles ``keys``."""
        is_text = isinstance(next(iter(table)), str)
        return self(
            "LabelEncoder",
            keys,
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(np.array([*table], object if is_text else float)),
            values_tensor=numpy_helper.from_array(np.array([*table.values()], np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def amended(self, codes: str, condition: str, amend: Callable[["Graph"], str]) -> str:
        """``codes``, or if the condition is true what ``amend`` computes, which runs only then."""
        then, otherwise = Graph(self.numbering), Graph(self.numbering)
        return self(
            "If",
            condition,
            then_branch=then._body(amend(then), TensorProto.INT64),
            else_branch=otherwise._body(otherwise("Identity", codes), TensorProto.INT64),
        )

    def refuse(self, mask: str, message: str) -> str:
        """An int64 zero, which fails to compute if any of the ``mask`` is true.

        ONNX has no assertion. So an index goes out of range, in a node that is named for the cause.
        """
        index = self("Cast", self("ReduceMax", mask, keepdims=0), to=TensorProto.INT64)
        return self("Gather", [0], index, name=message)

    def stacked(self, columns: Sequence[str]) -> str:
        """From columns of shape (n, 1) to (columns, n), which copies each in one piece."""
        return self("Reshape", self("Concat", *columns, axis=0), [len(columns), -1])

    def by_chunks(self, step: onnx.GraphProto, axes: dict[str, int], n_rows: str, most: int) -> str:
        """The doubles (n, k) that ``step`` gives for tensors that have their rows along ``axes``.

        It takes ``most`` rows at a time, so hidden layers stay in cache and take little memory.
        """
        n_chunks = self("Div", self("Add", n_rows, most - 1), most)
        size = self("Div", self("Add", n_rows, self("Sub", n_chunks, 1)), n_chunks)
        # All chunks must have one size, so the last is filled up with zeros.
        filler = self("Mul", self("Sub", self("Mul", n_chunks, size), n_rows), [0, 1])

        step = onnx.compose.add_prefix_graph(step, self._new_name() + "/")
        body, start = Graph(self.numbering), self._new_name()
        body.inputs.append(helper.make_tensor_value_info(start, TensorProto.INT64, [1]))
        stop = body("Add", start, size)
        for (tensor, axis), given in zip(axes.items(), step.input, strict=True):
            chunk = body("Slice", self("Pad", tensor, filler, "", [axis]), start, stop, [axis])
            body.nodes.append(helper.make_node("Identity", [chunk], [given.name]))
        body.nodes += step.node
        body.constants += step.initializer
        results = self(
            "Scan",
            self("Unsqueeze", self("Mul", self("Range", 0, n_chunks, 1), size), [1]),
            body=body._body(step.output[0].name, TensorProto.DOUBLE),
            num_scan_inputs=1,
        )
        return self("Slice", self("Flatten", results, axis=2), [0], self("Unsqueeze", n_rows, [0]))

    def output(self, name: str, value: str, kind: int, *row_shape: int) -> onnx.ValueInfoProto:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return helper.make_tensor_value_info(name, kind, ["n", *row_shape])

    def finished(self, name: str, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, name, self.inputs, outputs, self.constants)

    def _body(self, result: str, kind: int) -> onnx.GraphProto:
        return self.finished(self._new_name(), [helper.make_tensor_value_info(result, kind, None)])

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), self._new_name()))
        return self.constants[-1].name

    def _new_name(self) -> str:
        return f"{PREFIX}{next(self.numbering)}"
