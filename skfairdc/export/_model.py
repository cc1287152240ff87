"""A network estimator's ``predict`` as one ONNX model."""

from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import nn

from skfairdc.export._attribute import Memberships, attribute_levels
from skfairdc.export._chunks import ChunkGraph
from skfairdc.export._columns import read_attribute, read_pixels, read_table
from skfairdc.export._graph import OPSETS, PREFIX, Graph
from skfairdc.export._layers import ImageInputs, PlainInputs, TableInputs
from skfairdc.export._tracing import Scorer, traced
from skfairdc.inputs import ImageEncoder, IntegerEncoder, TableEncoder

# At 1,024 rows, starting each operator measured as an eighth of the time on a table of 46 columns.
_CHUNK_ROWS, _CHUNK_IMAGES = 4096, 32
_EXAMPLE_ROWS = 5  # to trace with: torch takes a size of 0 or 1 for a constant


def onnx_model(model: Any) -> onnx.ModelProto:
    graph = Graph()
    answer = _decisions if hasattr(model, "classes_") else _quantity
    outputs = answer(graph, model, _outputs(graph, model))
    _check_names([each.name for each in (*graph.inputs, *outputs)])
    return helper.make_model(
        graph.finished(type(model).__name__, outputs),
        opset_imports=OPSETS,
        ir_version=helper.find_min_ir_version_for(OPSETS),
        producer_name="skfairdc",
        producer_version=version("skfairdc"),
    )


def _outputs(outer: Graph, model: Any) -> str:
    """Those of ``module_``, from the raw columns."""
    graph, encoder, levels = ChunkGraph(outer), model.encoder_, attribute_levels(model._known)
    on_images = isinstance(encoder, ImageEncoder)
    X = read_pixels(graph, encoder) if on_images else read_table(graph, model)
    attribute = read_attribute(graph, model, levels)
    operands, examples = [], []
    if on_images:
        operands.append(X.parts.pop())
        examples.append(torch.zeros(_EXAMPLE_ROWS, *encoder.shape_))
    if parts := X.parts + attribute.parts:
        operands.append(graph("Concat", *parts, axis=0))
        examples.append(torch.zeros(X.width + attribute.width, _EXAMPLE_ROWS).double())

    places = {column: place for place, column in enumerate(levels, X.width)}
    memberships = [Memberships(partition, places, levels) for partition in model._known]
    n_outputs = len(model.classes_) if hasattr(model, "classes_") else 1
    scorer = Scorer(_encoding(model), model.module_, memberships, n_outputs)
    outputs = graph.inline(traced(scorer, examples), operands)
    # A check gives 0. Added to the outputs, it cannot be dropped as unused.
    for check in X.checks + attribute.checks:
        outputs = graph("Add", outputs, graph("Cast", check, to=TensorProto.DOUBLE))
    return graph.for_all_rows(outputs, _CHUNK_IMAGES if on_images else _CHUNK_ROWS)


def _encoding(model: Any) -> nn.Module:
    if isinstance(model.encoder_, ImageEncoder):
        return ImageInputs(model.encoder_)
    if isinstance(model.encoder_, IntegerEncoder):
        return PlainInputs(model.n_features_in_, torch.int64)
    # Single precision is twice as fast, and good to about 1e-7 in a probability. A quantity may be
    # in units that need more, which only the built-in network is known to take.
    needs_double = model._network == "mlp" and not hasattr(model, "classes_")
    dtype = torch.float64 if needs_double else torch.float32
    if isinstance(model.encoder_, TableEncoder):
        return TableInputs(model.encoder_, dtype, getattr(model.module_, "takes_lookups", False))
    return PlainInputs(model.n_features_in_, dtype)


def _decisions(graph: Graph, model: Any, outputs: str) -> list[onnx.ValueInfoProto]:
    classes = _labels(model.classes_)
    logits = graph("Slice", outputs, [0], [len(classes)], [1])
    probabilities = graph("Softmax", logits, axis=1)
    if hasattr(model, "_payoff"):
        codes = _best_paid(graph, model, probabilities, outputs)
    elif hasattr(model, "threshold_"):
        favourable = graph("Gather", probabilities, model._favourable, axis=1)
        is_selected = graph("Greater", favourable, float(model.threshold_))
        codes = graph("Where", is_selected, model._favourable, 1 - model._favourable)
    else:
        codes = graph("ArgMax", probabilities, axis=1, keepdims=0)
    kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
    return [
        graph.output("label", graph("Gather", classes, codes), kind),
        graph.output("probabilities", probabilities, TensorProto.DOUBLE, len(classes)),
    ]


def _best_paid(graph: Graph, model: Any, probabilities: str, outputs: str) -> str:
    """The code of the decision with the greater expected payoff, with the correction's bonus."""
    doubles = [
        each.name for each in graph.inputs if each.type.tensor_type.elem_type == TensorProto.DOUBLE
    ]
    by_class = model._payoff.by_class(model._favourable)
    names = {worth for own in by_class for worth in own if isinstance(worth, str)}
    if texts := sorted(names - set(doubles)):
        raise ValueError(f"The payoff's columns {texts} held text. Convert them, and fit again.")
    # The sum of the bonus alone, or of no column where there is no correction.
    leads = graph("ReduceSum", graph("Slice", outputs, [2], [3], [1]), [1])
    for label, (first, second) in enumerate(by_class):
        probability = graph("Gather", probabilities, [label], axis=1)
        leads = graph("Add", leads, graph("Mul", probability, graph("Sub", second, first)))
    codes = graph("Cast", graph("Greater", leads, model._hurdle), to=TensorProto.INT64)
    for name in sorted(names):
        check = graph.refuse(
            graph("IsNaN", name), f"The payoff's column {name} has missing values."
        )
        codes = graph("Add", codes, check)
    return graph("Squeeze", codes, [1])


def _quantity(graph: Graph, model: Any, outputs: str) -> list[onnx.ValueInfoProto]:
    scaled = graph("Mul", graph("Squeeze", outputs, [1]), model.target_scale_)
    prediction = graph("Add", scaled, model.target_mean_)
    return [graph.output("prediction", prediction, TensorProto.DOUBLE)]


def _labels(classes: np.ndarray) -> np.ndarray:
    if classes.dtype.kind in "biuf":
        return classes
    if classes.dtype.kind in "OU" and all(isinstance(label, str) for label in classes):
        return classes.astype(object)
    raise ValueError(
        f"An ONNX label is a number, a boolean or text, and the classes are {classes[:10]}. "
        "Convert y, and fit again."
    )


def _check_names(names: list[str]) -> None:
    counts = Counter(names).items()
    if unfit := [name for name, n in counts if n > 1 or not name or name.startswith(PREFIX)]:
        raise ValueError(
            f"The columns {unfit} cannot name an ONNX input, which needs a name that no output or "
            "other value has. Rename them, and fit again."
        )
