"""A graph that scores a few rows at a time, so that all it computes stays in cache."""

from onnx import TensorProto, helper

from skfairdc.export._graph import Graph


class ChunkGraph(Graph):
    """What is done with one chunk. An input is declared in the ``outer`` graph, and sliced here."""

    def __init__(self, outer: Graph) -> None:
        super().__init__(outer.numbering)
        self.outer, self._ends = outer, [self.new_name(), self.new_name()]
        self.inputs = [helper.make_tensor_value_info(e, TensorProto.INT64, [1]) for e in self._ends]

    def input(self, name: str, kind: int, *row_shape: int) -> str:
        return self("Slice", self.outer.input(name, kind, *row_shape), *self._ends)

    def for_all_rows(self, result: str, most_rows: int) -> str:
        """In the outer graph, the doubles (n, k) that ``result`` holds for each chunk."""
        graph = self.outer
        lengths = graph("Concat", *(graph("Shape", i.name, end=1) for i in graph.inputs), axis=0)
        n_rows = graph("ReduceMax", lengths)
        is_short = graph("Less", lengths, graph("Max", n_rows, 1))
        message = "Each input needs the same number of rows, and at least one."
        n_rows = graph("Add", n_rows, graph.refuse(is_short, message))

        n_chunks = graph("Div", graph("Add", n_rows, most_rows - 1), most_rows)
        size = graph("Div", graph("Add", n_rows, graph("Sub", n_chunks, 1)), n_chunks)
        # All chunks must have one size, so the last overlaps the one before it.
        last, numbers = graph("Sub", n_rows, size), graph("Range", 0, graph("Squeeze", n_chunks), 1)
        starts = graph("Min", graph("Mul", graph("Unsqueeze", numbers, [1]), size), last)
        body = self.as_body(result, TensorProto.DOUBLE)
        chunks = graph("Scan", starts, graph("Add", starts, size), body=body, num_scan_inputs=2)
        before_last = graph("Slice", graph("Flatten", chunks, axis=2), [0], last)
        return graph("Concat", before_last, graph("Gather", chunks, -1), axis=0)
