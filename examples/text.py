"""Fine-tune a Hugging Face text encoder under demographic parity. Needs the extra "text".

Adult's rows are written as sentences. They do not name the sex, though some words give it away.
"""

import argparse

from sklearn.model_selection import train_test_split
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

from skfairdc import FairNetClassifier, FairScratchTicketClassifier
from skfairdc.datasets import load_adult
from skfairdc.metrics import delta_dp

SENTENCE = (
    "{age} years old, {marital-status}, {relationship}. {education}. Works {hours-per-week} hours "
    "in {occupation}. Gains: {capital-gain}."
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--rows", type=int, default=6000, help="to train, to steer and to test on")
parser.add_argument("--ticket", action="store_true", help="search a mask, and train no weight")
options = parser.parse_args()

adult = load_adult()
people = adult.frame.sample(3 * options.rows, random_state=0)
texts = [SENTENCE.format_map(row) for row in people.to_dict("records")]
tokenizer = AutoTokenizer.from_pretrained(options.encoder)
ids = tokenizer(texts, padding=True, return_tensors="np")["input_ids"]
y, sex = adult.target[people.index], adult.sensitive_features[people.index]
X, X_test, y, y_test, sex, sex_test = train_test_split(
    ids, y, sex, test_size=options.rows, random_state=0
)
X, X_val, y, y_val, sex, sex_val = train_test_split(X, y, sex, test_size=0.5, random_state=0)

set_seed(0)  # for the new head
settings = {
    "module": AutoModelForSequenceClassification.from_pretrained(options.encoder, num_labels=2),
    "encoding": None,
    "max_gap": 0.05,
    "max_epochs": 2,
    "batch_size": 32,
    "device": "auto",
    "random_state": 0,
}
if options.ticket:
    model = FairScratchTicketClassifier(remaining_ratio=0.9, learning_rate=1e-4, **settings)
else:
    model = FairNetClassifier(learning_rate=1e-4, **settings)
# With validation rows to steer on, one copy of the encoder trains, and not four.
model.fit(X, y, sensitive_features=sex, X_val=X_val, y_val=y_val, sensitive_features_val=sex_val)

decisions = model.predict(X_test)
print(f"Accuracy: {(decisions == y_test).mean():.3f}")
print(f"Gap: {delta_dp(y_test, decisions, sensitive_features=sex_test):.3f}")
print(f"Gap in the labels: {delta_dp(y_test, y_test, sensitive_features=sex_test):.3f}")
