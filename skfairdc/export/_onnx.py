"""The way to ONNX, which imports onnx and torch only when it is taken."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted network estimator as an ONNX model that takes its raw columns.

    The graph holds the encoding, the members, the correction and the operating point, and takes any
    number of rows. It needs the extra "onnx".

    A model that was fitted on a frame has an input of shape (n, 1) for each column, named after it:
    strings for text, with "" where it is missing, and otherwise doubles, with NaN. Dates are
    seconds since 1970. Any other model has one input, ``X``. Under ``correction="known"`` the
    attribute's columns are inputs too. The outputs are ``label`` and ``probabilities``, or a
    regressor's ``prediction``.

    Parameters
    ----------
    model : estimator
        A fitted network classifier, ticket or regressor.
    path : str or path
    """
    if not (hasattr(model, "module") and hasattr(model, "max_gap")):
        raise TypeError(
            f"to_onnx takes skfairdc's network classifiers and its regressor, and a "
            f"{type(model).__name__} is none. Only they are one torch module from the encoded "
            "columns to the answer. Fit one of them on the raw columns, or serve this from Python."
        )
    check_is_fitted(model)
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise ImportError('to_onnx needs onnx and onnxscript. Install skfairdc\'s extra "onnx".')
    exported = import_module("skfairdc.export._model").onnx_model(model)
    Path(path).write_bytes(exported.SerializeToString())
