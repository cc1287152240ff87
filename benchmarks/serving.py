"""An exported model in onnxruntime, beside ``predict``: the same answers, and how much sooner."""

import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from common import Data, acs, adult, fit_quietly, one_thread, seconds, show
from worlds import readmissions

from skfairdc import DistanceCovarianceClassifier
from skfairdc.export import to_onnx

SERVER = """
import pathlib, pickle, sys, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
batches = pickle.loads(pathlib.Path("batches.pkl").read_bytes())
answers = [session.run(None, batch) for batch in batches]
pathlib.Path("answers.pkl").write_bytes(pickle.dumps(answers))
assert not {"torch", "skfairdc"} & set(sys.modules)
"""


def as_inputs(session: Any, X: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        each.name: X[[each.name]].to_numpy(object, na_value="")
        if each.type == "tensor(string)"
        else X[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }


def on_edges(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Rows with a value on each bin's edge, and on the next double above it."""
    encoder = model.encoder_
    return pd.concat(
        X[: 2 * len(edges)].assign(
            **{X.columns[encoder.schema_.numeric[place]]: [*edges, *np.nextafter(edges, np.inf)]}
        )
        for place, edges in encoder.edges_.items()
    )


def served_apart(folder: Path, batches: list[dict[str, np.ndarray]]) -> list[Any]:
    (folder / "batches.pkl").write_bytes(pickle.dumps(batches))
    subprocess.run([sys.executable, "-c", SERVER], check=True, cwd=folder)
    return pickle.loads((folder / "answers.pkl").read_bytes())


def measure(name: str, data: Data, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    model = DistanceCovarianceClassifier(random_state=0)
    fit_quietly(model, data)
    to_onnx(model, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    many = data.X.sample(10**6, replace=True, random_state=0)

    batches = {"1 row": many[:1], "10⁵ rows": many[: 10**5], "On edges": on_edges(model, many)}
    answers = served_apart(folder, [as_inputs(session, X) for X in batches.values()])
    errors, n_other = {"Table": name}, 0
    for (label, X), (labels, probabilities) in zip(batches.items(), answers, strict=True):
        errors[label] = f"{np.abs(probabilities - model.predict_proba(X)).max():.0e}"
        n_other += np.count_nonzero(labels != model.predict(X))

    times: dict[str, Any] = {"Table": name}
    for label, X, repeats in [("1 row", many[:1], 100), ("10⁶ rows", many, 1)]:
        calls = partial(model.predict, X), partial(session.run, None, as_inputs(session, X))
        own, served = seconds(*calls, rounds=5, repeats=repeats)
        times[f"{label}, ms"] = " / ".join(
            f"{1000 * each:,.{2 if repeats > 1 else 0}f}" for each in (own, served)
        )
        times[f"{label}, ratio"] = own / served
    return errors | {"Other labels": n_other}, times


def main() -> None:
    one_thread()
    tables = {"Adult": adult, "ACS": acs, "Diabetes": readmissions}
    with TemporaryDirectory() as folder:
        rows = [measure(name, table(), Path(folder)) for name, table in tables.items()]
    for table in zip(*rows, strict=True):
        show(list(table), ".1f")


if __name__ == "__main__":
    main()
