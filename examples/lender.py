"""
From raw rows to a served model
===============================

A lender approves a fifth of applicants, under the four-fifths rule for sex and for race, with 90%
confidence. Adult stands in for its book, and a high income for a loan that was repaid.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import onnxruntime
import pandas as pd
import shap
from sklearn.model_selection import train_test_split

from skfairdc import DistanceCovarianceClassifier
from skfairdc.audit import before_and_after, check_batch
from skfairdc.constraints import Parity
from skfairdc.datasets import load_adult
from skfairdc.export import to_onnx
from skfairdc.metrics import GroupChangesDisplay

adult = load_adult()
book = adult.frame.drop(columns="income")
book["race"] = book["race"].eq("White").map({True: "White", False: "Other"})
X, X_later, y, y_later = train_test_split(book, adult.target, random_state=0)

rules = [Parity("selection_rate", by=column, min_ratio=0.8) for column in ("sex", "race")]
model = DistanceCovarianceClassifier(
    constraints=rules, selection_rate=0.2, confidence=0.9, random_state=0
).fit(X, y, sensitive_features=["sex", "race"])
print(model.constraints_.round(3).to_string())

# %%
# Who gains and who pays
# ----------------------
# The baseline is an unconstrained model with the same budget.

inputs = X_later.drop(columns=["sex", "race"])
plain = DistanceCovarianceClassifier(constraints=[], selection_rate=0.2, random_state=0)
GroupChangesDisplay.from_predictions(
    y_later,
    model.predict(inputs),
    baseline=plain.fit(X[inputs.columns], y).predict(inputs),
    sensitive_features=X_later[["sex", "race"]],
    rates=["selection_rate", "tpr", "accuracy"],
)
plt.show()

# %%
# Why was this applicant declined?
# --------------------------------
# These rows were approved on their risk alone, and declined by the correction. SHAP shares out the
# first one's final score among its raw columns.

table = before_and_after(model, inputs)
declined = table.query("decision_before == 1 and decision_after == 0")
print(declined.head(3).round(3).to_string())


def approval(rows):
    return model.predict_proba(pd.DataFrame(rows, columns=inputs.columns))[:, 1]


explainer = shap.KernelExplainer(approval, inputs.sample(50, random_state=0))
applicant = inputs.loc[declined.index[0]]
shares = pd.Series(explainer.shap_values(applicant, l1_reg=False), inputs.columns)
shares = shares.rename(lambda name: f"{name} = {applicant[name]}").sort_values()
_, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
ax.barh(shares.index, shares)
ax.set_xlabel(f"Added to the average score of {explainer.expected_value:.2f}")
plt.show()

# %%
# Serving
# -------
# onnxruntime takes the raw columns, and needs neither torch nor skfairdc.

with TemporaryDirectory() as folder:
    to_onnx(model, Path(folder, "model.onnx"))
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
columns = {
    each.name: inputs[[each.name]].to_numpy(object, na_value="")
    if each.type == "tensor(string)"
    else inputs[[each.name]].to_numpy(float)
    for each in session.get_inputs()
}
labels, probabilities = session.run(None, columns)
print(f"Largest difference: {abs(probabilities - model.predict_proba(inputs)).max():.0e}")

# %%
# A later batch
# -------------
# A campaign has brought in only applicants under 30. The check needs no labels.

check = check_batch(model, X_later.query("age < 30"), reference=X)
print(check.constraints.round(3).to_string())
print(check.drift.query("drifted").round(3).to_string())
