"""What analysts really pass, put through every public estimator."""

import datetime
import random
import signal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skorch.callbacks import Callback
from threadpoolctl import threadpool_info, threadpool_limits

from skfairdc import FairnessWarning
from skfairdc.metrics import make_fairness_scorer


def fit(estimator, data, X=None, y=None, z=None, weights=None, **given):
    X, y, z = data.X if X is None else X, data.y if y is None else y, data.z if z is None else z
    return clone(estimator).fit(X, y, weights, sensitive_features=z, **given)


def needs(estimator, *parameters):
    if not all(hasattr(estimator, name) for name in parameters):
        pytest.skip(f"it has no {parameters}")


def test_every_container_gives_the_same_model(estimator, few, answer, tmp_path):
    array = few.X.to_numpy()
    expected = answer(fit(estimator, few), few.X)
    np.save(tmp_path / "X.npy", array)
    frames = [
        pl.DataFrame(few.X.to_dict("list")),
        pa.table(few.X),
        few.X.astype("Float64"),
        few.X.astype(object),
    ]
    arrays = [array.tolist(), np.asfortranarray(array), np.load(tmp_path / "X.npy", mmap_mode="r")]
    for X in [
        *frames,
        *arrays,
        sparse.csr_matrix(array),
        sparse.csc_array(array),
        sparse.coo_array(array),
    ]:
        assert_allclose(answer(fit(estimator, few, X), X), expected, atol=1e-4)


def test_a_messy_table_works_as_it_is(estimator, few, answer):
    holes, kinds = np.arange(300) % 7 == 0, np.array(["a", "b", "c"])[np.arange(300) % 3]
    X = few.X.assign(
        count=pd.Series(np.arange(300) % 5, dtype="Int64").mask(holes),
        flag=pd.Series(few.X["noise"] > 0, dtype="boolean").mask(holes),
        text=pd.Series(kinds, dtype="string").mask(holes),
        kind=pd.Categorical(kinds),
        day=pd.Series(pd.date_range("2020", periods=300, tz="CET")).mask(holes),
        wait=pd.to_timedelta(np.arange(300), "h"),
        nothing=np.nan,
        same=1,
    ).set_axis(np.arange(300) // 2)
    model = fit(estimator, few, X)
    assert np.isfinite(answer(model, X[:3].assign(text="new", kind="new", skill=np.nan))).all()
    assert_allclose(answer(model, X.iloc[7:8]), answer(model, X)[7:8], atol=1e-9)
    with pytest.raises(ValueError, match="same order"):
        answer(model, X.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"z": [0, 1] * 75}, "150 rows, but X has 300"),
        ({"z": pd.Series(np.arange(300) % 2)[::-1]}, "in another order"),
        ({"z": ["a"] * 300}, "only one group"),
        ({"z": ["Male", "male", " Male"] * 100}, r"\['Male', 'male', ' Male'\]"),
        ({"z": np.arange(300) % 50}, "Set sensitive_type"),
        ({"z": [0.0, 1.0, np.nan] * 100}, "has missing values"),
        ({"z": ["a", "b", None] * 100}, "has missing values"),
        ({"z": pd.array([0, 1, pd.NA] * 100)}, "has missing values"),
        ({"z": pl.Series(["a", "b", None] * 100)}, "has missing values"),
        ({"z": ["a", "b", " "] * 100}, "has missing values"),
        ({"column": [np.inf, 0] * 150}, "'column' of X holds infinity"),
        ({"column": ["1,5", "12 "] * 150}, "'column' of X holds numbers written as text"),
        ({"column": [f"id{number}" for number in range(300)]}, "'column' of X .* like an ID"),
        ({"weights": [-1, 1] * 150}, "sample_weight must be"),
    ],
)
def test_bad_input_is_named(estimator, few, given, message):
    given = dict(given)
    X = few.X.assign(column=given.pop("column", 0))
    with pytest.raises(ValueError, match=message):
        fit(estimator, few, X, **given)


def test_labels_and_weights_are_checked_like_the_attribute(estimator, few):
    with pytest.raises(ValueError, match="sample_weight has the index of X in another order"):
        fit(estimator, few, weights=pd.Series(1 + few.y)[::-1])
    needs(estimator, "constraints")
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        fit(estimator, few, y=pd.Series(few.y)[::-1])
    with pytest.raises(ValueError, match=r"\['yes', 'Yes '\]"):
        fit(estimator, few, y=["no", "yes", "Yes "] * 100)
    for dtype, kind in [("boolean", "b"), ("Int64", "i")]:
        assert fit(estimator, few, y=pd.Series(few.y, dtype=dtype)).classes_.dtype.kind == kind


def test_no_attribute_is_an_error(estimator, few):
    with pytest.raises(ValueError, match="needs sensitive_features"):
        estimator.fit(few.X, few.y)


def test_limits_are_refused_before_any_training(estimator, monkeypatch):
    monkeypatch.setattr("skfairdc.training._net.Net.run", None)
    rows = np.arange(90_000)
    X, y = pd.DataFrame({"code": pd.Categorical(rows // 15)}), rows % 2
    with pytest.raises(ValueError, match=r"'code' of X has .* limit is 5,000"):
        estimator.fit(X, y, sensitive_features=rows % 3)
    with pytest.raises(ValueError, match=r"18,000 groups.* limit is 10,000"):
        estimator.fit(rows[:, None] % 7, y, sensitive_features=(rows // 5).astype(str))


def test_the_coding_of_labels_and_groups_changes_nothing(estimator, few, answer):
    expected = answer(fit(estimator, few), few.X)
    pairs = pd.DataFrame(np.array([("a,b", "c"), ("a", "b,c")])[few.z])
    for z in (
        10**9 + few.z,
        1.0 - few.z,
        pd.Categorical(few.z == 1),
        pl.Series(few.z),
        {"sex": few.z},
        pairs,
    ):
        assert_array_equal(answer(fit(estimator, few, z=z), few.X), expected)
    for labels in ([0, 2], [-1, 1], ["no", "yes"], [False, True]) * is_classifier(estimator):
        y = pd.Series(np.array(labels)[few.y], dtype="category")
        decisions = fit(estimator, few, y=y).predict(few.X)
        assert decisions.tolist() == np.array(labels)[expected.argmax(1)].tolist()


def test_a_weight_of_zero_is_a_dropped_row(estimator, few, answer):
    kept = np.arange(300) % 5 > 0
    dropped = fit(estimator, few, few.X[kept], few.y[kept], few.z[kept])
    weighted = fit(estimator, few, z=np.where(kept, few.z, np.nan), weights=kept)
    assert_allclose(answer(weighted, few.X), answer(dropped, few.X), atol=1e-3)


def test_rows_with_no_attribute_train_the_task_and_not_the_gap(estimator, draw, unseen):
    needs(estimator, "max_gap")
    data = draw(6000)
    # Only among the unknown rows does noise matter, and there it speaks for the other group.
    unknown = data.X["noise"].abs() > 1.2
    y = np.where(unknown, data.X["noise"] > 0, data.y)
    estimator.set_params(missing_attribute="ignore", max_gap=0.08)
    model = fit(estimator, data, y=y, z=pd.Series(data.z).mask(unknown))
    far = unseen.X["noise"].abs() > 1.2
    assert np.mean((model.predict(unseen.X[far]) > 0.5) == (unseen.X["noise"][far] > 0)) > 0.8
    metric = "delta_dp" if is_classifier(model) else "delta_ks"
    scorer = make_fairness_scorer(metric, sensitive_column="sex", missing_attribute="ignore")
    model.sensitive_columns_ = ["sex"]
    assert -scorer(model, unseen.X.assign(sex=pd.Series(unseen.z).mask(far)), unseen.y) < 0.125


def test_a_column_that_duplicates_the_attribute_is_named(estimator, few):
    frame = few.X.assign(sex=np.array(["f", "m"])[few.z])
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["sex"]), remainder="passthrough"
    )
    pipeline = Pipeline([("columns", columns.set_output(transform="pandas")), ("fair", estimator)])
    with pytest.warns(FairnessWarning, match=r"sex_f', '\w+sex_m'\] of X duplicate"):
        pipeline.fit(frame, few.y, fair__sensitive_features=frame["sex"])
    with pytest.warns(FairnessWarning) as caught:
        fit(estimator, few, few.X.assign(months=12 * few.merit), z=few.merit)
    assert "['months'] of X duplicate" in str(caught[0].message)


def test_a_pipeline_equals_scaling_by_hand(estimator, few, answer, request):
    scaled = StandardScaler().fit_transform(few.X)
    expected = answer(fit(estimator, few, scaled), scaled)
    pipeline = Pipeline([("scale", StandardScaler()), ("fair", estimator)])
    assert_array_equal(
        answer(pipeline.fit(few.X, few.y, fair__sensitive_features=few.z), few.X), expected
    )
    request.getfixturevalue("routing")
    assert_array_equal(
        answer(pipeline.fit(few.X, few.y, sensitive_features=few.z), few.X), expected
    )


def test_a_nested_search_needs_no_request(estimator, draw, routing):
    needs(estimator, "max_gap")
    data = draw(1600)
    scorer = make_fairness_scorer("delta_dp" if is_classifier(estimator) else "delta_ks")
    pipeline = Pipeline([("scale", StandardScaler()), ("fair", estimator)])
    search = GridSearchCV(
        pipeline, {"fair__max_gap": [0.2]}, scoring=scorer, cv=2, error_score="raise"
    )
    scores = cross_validate(
        search,
        data.X,
        data.y,
        scoring=scorer,
        params={"sensitive_features": data.z},
        cv=2,
        error_score="raise",
    )
    assert (scores["test_score"] > -0.3).all()


def test_unscaled_validation_rows_are_refused(estimator, few):
    needs(estimator, "max_gap")
    with pytest.raises(ValueError, match="transform_input"):
        fit(estimator, few, X_val=100 + 9 * few.X, y_val=few.y, sensitive_features_val=few.z)


def test_tiny_groups_are_named_and_the_model_is_still_useful(estimator, people):
    needs(estimator, "max_gap")
    z = people.z.astype(float)
    z[:12], z[12] = 8, 9
    with pytest.warns(FairnessWarning, match=r"8\.0 \(12 rows\), 9\.0 \(1 row\)"):
        model = fit(estimator, people, z=z)
    assert np.mean((model.predict(people.X) > 0.5) == people.y) > 0.75


@pytest.mark.parametrize("n_rows", [101, 102, 103])
def test_a_few_rows_past_a_batch(estimator, draw, answer, n_rows):
    data = draw(n_rows)
    estimator.set_params(**{"max_gap": 0.9} if hasattr(estimator, "max_gap") else {})
    assert np.isfinite(answer(fit(estimator, data), data.X)).all()


def test_a_second_fit_is_a_fresh_one_and_global_state_is_left_alone(estimator, few, answer):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002
        return generators, random.getstate(), torch.get_num_threads()

    narrow, before = few.X[["skill"]].to_numpy(), state()
    expected = answer(fit(estimator, few, narrow), narrow)
    assert state() == before
    torch.rand(3)
    model = fit(estimator, few).fit(narrow, few.y, sensitive_features=few.z)
    assert_array_equal(answer(model, narrow), expected)


def test_a_diverging_fit_says_so_and_leaves_no_model(estimator, few, answer):
    needs(estimator, "learning_rate")
    if hasattr(estimator, "variant"):
        estimator.set_params(variant="fine_tuned")  # a search alone cannot diverge
    model = fit(estimator, few).set_params(learning_rate=1e30)
    with pytest.raises(ValueError, match="diverged"):
        model.fit(few.X, few.y, sensitive_features=few.z)
    with pytest.raises(NotFittedError):
        answer(model, few.X)


class Interrupt(Callback):
    def on_epoch_end(self, net, **_):
        signal.raise_signal(signal.SIGINT)


def test_ctrl_c_stops_a_search(estimator, few):
    needs(estimator, "callbacks")
    search = GridSearchCV(estimator.set_params(callbacks=[Interrupt()]), {"max_epochs": [2, 3]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(few.X, few.y, sensitive_features=few.z)


def test_a_memory_map_is_not_copied_whole(estimator, few, answer, tmp_path):
    needs(estimator, "max_epochs")  # another library's classifier gets a copy of its folds
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (100_000, 250))
    X[:] = np.random.default_rng(0).random(X.shape, np.float32)
    y, z = X[:, 0] > 0.5, X[:, 1] + X[:, 2] > 1
    estimator.set_params(max_epochs=1, batch_size=2000)
    if hasattr(estimator, "method"):
        estimator.set_params(method="dist_fair", batch_size=256)
    fit(estimator, few, z=few.z)  # the imports of a first fit are not at issue
    tracemalloc.start()
    answer(estimator.fit(X, y, sensitive_features=z), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * X.nbytes


def test_categoricals_and_dates_of_other_libraries_are_those_of_pandas(estimator, few, answer):
    digits = np.array(["1", "2", "3"])[np.arange(300) % 3]
    days = [datetime.date(2020, 1, 1 + group) for group in few.z]
    frame = few.X.assign(code=pd.Categorical(digits))
    expected = answer(fit(estimator, few, frame, z=pd.to_datetime(days)), frame)
    polars = pl.DataFrame(few.X.to_dict("list"))
    for X, z in [
        (polars.with_columns(code=pl.Series(digits, dtype=pl.Categorical)), pl.Series(days)),
        (polars.with_columns(code=pl.Series(digits, dtype=pl.Enum(["3", "2", "1"]))), days),
        (pa.table(frame), pa.chunked_array([days])),
    ]:
        assert_array_equal(answer(fit(estimator, few, X, z=z), X), expected)


def test_an_attribute_of_many_dates_is_no_set_of_groups(estimator, few):
    days = [datetime.date(2000, 1, 1) + datetime.timedelta(day % 100) for day in range(300)]
    for z in (days, pd.Series(days, dtype=object), pd.to_datetime(days), pl.Series(days)):
        with pytest.raises(ValueError, match=r"100 distinct.*Set sensitive_type"):
            fit(estimator, few, z=z)


def test_the_far_dates_that_stand_for_never_and_always_work(estimator, few, answer):
    days = [datetime.date(2020, 1, 1 + row % 28) for row in range(298)]
    days += [datetime.date(9999, 12, 31), datetime.date(1600, 1, 1)]
    model = fit(estimator, few, few.X.assign(day=days))
    expected = answer(model, few.X.assign(day=days))
    for spelt in (np.array(days, "datetime64[s]"), list(map(str, days))):
        assert_allclose(answer(model, few.X.assign(day=spelt)), expected)


SPOILERS = {
    "one wild row": lambda X, rng: X.mask(np.outer(np.arange(len(X)) == 5, [1, 1, 1]) > 0, 1e9),
    "sentinels": lambda X, rng: X.mask(rng.random(X.shape) < 0.01, 9_999_999),
    "long tails": lambda X, rng: np.exp(3 * X),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_extreme_values_do_not_flatten_a_column(estimator, people, spoil):
    needs(estimator, "predict")
    X = spoil(people.X, np.random.default_rng(0))
    # No column tells of this label by itself, so no bins can stand in for its values.
    y = (people.X["skill"] * people.X["noise"] > 0).astype(int)
    larger = {"max_epochs": 10, "hidden_layer_sizes": 128}  # a ticket keeps a tenth of its weights
    estimator.set_params(**larger if hasattr(estimator, "max_epochs") else {})
    assert np.mean((fit(estimator, people, X, y).predict(X) > 0.5) == y) > 0.85


def test_integer_column_names_in_another_order_are_refused(estimator, few, answer):
    X = few.X.set_axis([5, 6, 7], axis=1)
    model = fit(estimator, few, X)
    with pytest.raises(ValueError, match="same order"):
        answer(model, X[[6, 5, 7]])


def test_validation_rows_must_be_of_the_training_rows_kind(estimator, people, draw):
    needs(estimator, "max_gap")
    new = draw(2000, seed=1)
    z, z_new = (np.where(data.X["noise"] > 1, "third", data.z) for data in (people, new))

    def validated(rows):
        given = {"X_val": new.X[rows], "y_val": new.y[rows], "sensitive_features_val": z_new[rows]}
        return fit(estimator, people, z=z, **given)

    with pytest.raises(ValueError, match=r"none of the groups \['third'\]"):
        validated(z_new != "third")
    with pytest.warns(FairnessWarning) as caught:
        validated(new.y == 1)
    assert "do not look like the training rows: y_val has no row of [0]" in str(caught[0].message)


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_modes_change_nothing(estimator, few, answer, mode):
    expected = answer(fit(estimator, few), few.X)
    with mode():
        assert_array_equal(answer(fit(estimator, few), few.X), expected)


def with_dropout():
    return torch.nn.Sequential(torch.nn.LazyLinear(64), torch.nn.Dropout(), torch.nn.Linear(64, 1))


def test_fits_in_threads_equal_serial_ones_and_restore_the_settings(estimator, few, answer):
    if hasattr(estimator, "module"):
        estimator.set_params(module=with_dropout, hidden_layer_sizes="auto")

    def run(seed):
        return answer(fit(clone(estimator).set_params(random_state=seed), few), few.X)

    with threadpool_limits(2, "blas"):
        before = threadpool_info(), torch.get_num_threads()
        threaded = Parallel(4, prefer="threads")(delayed(run)(seed) for seed in range(4))
        assert (threadpool_info(), torch.get_num_threads()) == before
    assert_allclose(threaded, [run(seed) for seed in range(4)], atol=1e-6)


def test_a_model_that_hardly_ever_selects_gets_a_warning(estimator, draw):
    needs(estimator, "constraints")
    data, rng = draw(8000), np.random.default_rng(5)
    y = (rng.random(8000) < 0.12) | (data.X["noise"] > 2.6)  # only 0.5% can be told
    with pytest.warns(FairnessWarning, match="constant"):
        fit(estimator, data, y=y)
    if hasattr(estimator, "fairness_weight"):
        with pytest.warns(FairnessWarning, match="constant"):
            fit(estimator.set_params(fairness_weight=1, max_gap=0.02), data, y=y)
