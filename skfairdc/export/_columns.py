"""The graph's inputs, and from them one table of doubles: numbers, and the codes of categories."""

from typing import Any, NamedTuple

from onnx import TensorProto

from skfairdc.export._chunks import ChunkGraph
from skfairdc.export._codes import CodedColumn, are_numbers, category_codes
from skfairdc.export._graph import Graph
from skfairdc.inputs import ImageEncoder, TableEncoder
from skfairdc.inputs._categories import MISSING, Categories


class Read(NamedTuple):
    """Tables of doubles (columns, n), their number of columns, and the checks on them."""

    parts: list[str]
    width: int
    checks: list[str]


def read_table(graph: Graph, model: Any) -> Read:
    """The numeric columns of ``X``, and then the others."""
    width, names = model.n_features_in_, column_names(model)
    numeric, categories = list(range(width)), {}
    if is_encoded := isinstance(model.encoder_, TableEncoder):
        schema = model.encoder_.schema_
        numeric, categories = schema.numeric.tolist(), schema.categories
    if names is not None:
        columns = [_column(graph, name, categories.get(place)) for place, name in enumerate(names)]
    elif all(map(are_numbers, categories.values())):
        array = graph.input("X", TensorProto.DOUBLE, width)
    else:
        raise ValueError(
            "The model was fitted on an array that holds text, and one ONNX input cannot hold both "
            "text and numbers. Fit it on a data frame, whose columns become an input each."
        )

    def pick(places: list[int]) -> str:
        if names is not None:
            return graph.stacked([columns[place] for place in places])
        picked = array if len(places) == width else graph("Gather", array, places, axis=1)
        return graph("Transpose", picked)

    def one(place: int) -> str:
        return graph("Gather", array, [place], axis=1) if names is None else columns[place]

    parts, checks = [], []
    if numeric:
        parts.append(numbers := pick(numeric))
        checks.append(_require_finite(graph, numbers, allow_missing=is_encoded))
    if categories:
        coded = [CodedColumn(one(p), each, each.code(None)) for p, each in categories.items()]
        parts.append(graph("Cast", category_codes(graph, coded), to=TensorProto.DOUBLE))
    return Read(parts, width, checks)


def read_pixels(graph: Graph, encoder: ImageEncoder) -> Read:
    pixels = graph.input("X", TensorProto.FLOAT, *encoder.shape_)
    return Read([pixels], 0, [_require_finite(graph, pixels, allow_missing=False)])


def read_attribute(graph: ChunkGraph, model: Any, levels: dict[int, Categories | None]) -> Read:
    """The columns of the attribute that have ``levels``, in their order."""
    parts, checks = [], []
    for column, categories in levels.items():
        name = _attribute_name(graph.outer, model, column)
        values = _column(graph, name, categories)
        if categories is None:
            parts.append(graph.stacked([values]))
            is_missing = graph("IsNaN", values)
        else:
            codes = category_codes(graph, [CodedColumn(values, categories, MISSING)])
            parts.append(graph("Cast", codes, to=TensorProto.DOUBLE))
            is_missing = graph("Equal", codes, MISSING)
        if model.missing_attribute == "raise":
            checks.append(graph.refuse(is_missing, f"The attribute {name} has missing values."))
    return Read(parts, len(parts), checks)


def column_names(model: Any) -> list[str] | None:
    """Those of the frame that it was fitted on, if it was."""
    names = getattr(model, "feature_names_in_", model._column_names)
    return None if names is None else list(names)


def _column(graph: Graph, name: str, categories: Categories | None) -> str:
    is_text = categories is not None and not are_numbers(categories)
    return graph.input(name, TensorProto.STRING if is_text else TensorProto.DOUBLE, 1)


def _attribute_name(graph: Graph, model: Any, column: int) -> str:
    name = model._attribute_columns[column][0]
    if name is None:
        return "sensitive_features" + f"_{column}" * (len(model._attribute_columns) > 1)
    # Values that were passed beside X need not be those of its column of the same name.
    is_taken = any(each.name == str(name) for each in graph.inputs)
    return f"sensitive_features_{name}" if is_taken else str(name)


def _require_finite(graph: Graph, numbers: str, allow_missing: bool) -> str:
    if allow_missing:
        return graph.refuse(graph("IsInf", numbers), "X holds infinity.")
    is_unfit = graph("Or", graph("IsInf", numbers), graph("IsNaN", numbers))
    return graph.refuse(is_unfit, "X holds NaN or infinity.")
