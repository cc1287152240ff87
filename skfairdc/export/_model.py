"""A network estimator's ``predict`` as one ONNX model."""

from collections import Counter
from functools import partial, reduce
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import nn

from skfairdc.export._attribute import Memberships, attribute_levels
from skfairdc.export._columns import read_attribute, read_pixels, read_table
from skfairdc.export._graph import OPSETS, PREFIX, Graph
from skfairdc.export._layers import ImageInputs, PlainInputs, TableInputs
from skfairdc.export._tracing import Scorer, traced
from skfairdc.inputs import ImageEncoder, TableEncoder

_CHUNK_ROWS, _CHUNK_IMAGES = 256, 32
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


def _outputs(graph: Graph, model: Any) -> str:
    """Those of ``module_``, from the raw columns."""
    encoder, levels = model.encoder_, attribute_levels(model._known)
    on_images = isinstance(encoder, ImageEncoder)
    X = read_pixels(graph, encoder) if on_images else read_table(graph, model)
    attribute = read_attribute(graph, model, levels)
    tables, examples = [], []
    if on_images:
        tables, examples = X.parts, [torch.zeros(_EXAMPLE_ROWS, *encoder.shape_)]
    if width := X.width + attribute.width:
        parts = attribute.parts if on_images else X.parts + attribute.parts
        tables.append(graph("Concat", *parts, axis=1) if len(parts) > 1 else parts[0])
        examples.append(torch.zeros(_EXAMPLE_ROWS, width, dtype=torch.float64))

    places = {column: place for place, column in enumerate(levels, X.width)}
    memberships = [Memberships(partition, places, levels) for partition in model._known]
    n_outputs = len(getattr(model, "classes_", [None]))
    step = traced(Scorer(_encoding(model), model.module_, memberships, n_outputs), examples)
    # A check gives 0. Added to the number of rows, it has to pass before any is scored.
    n_rows = graph("Gather", graph("Shape", tables[0]), 0)
    n_rows = reduce(partial(graph, "Add"), X.checks + attribute.checks, n_rows)
    return graph.by_chunks(step, tables, n_rows, _CHUNK_IMAGES if on_images else _CHUNK_ROWS)


def _encoding(model: Any) -> nn.Module:
    if isinstance(model.encoder_, ImageEncoder):
        return ImageInputs(model.encoder_)
    dtype = torch.float64 if model._network == "mlp" else torch.float32  # as in predict
    if isinstance(model.encoder_, TableEncoder):
        return TableInputs(model.encoder_, dtype)
    return PlainInputs(model.n_features_in_, dtype)


def _decisions(graph: Graph, model: Any, logits: str) -> list[onnx.ValueInfoProto]:
    classes, probabilities = _labels(model.classes_), graph("Softmax", logits, axis=1)
    if hasattr(model, "threshold_"):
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
