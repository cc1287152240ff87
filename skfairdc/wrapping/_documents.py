"""What infers the group from documents."""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from skfairdc.inputs import Table, is_documents, is_free_text, is_quantity


def document_model(X: Table) -> Pipeline | None:
    """A classifier for documents, or for a frame that has a column of them; or else None."""
    classifier = LogisticRegression(max_iter=1000)
    if is_documents(X):
        words = (
            [DictVectorizer(), MaxAbsScaler()] if isinstance(X[0], dict) else [TfidfVectorizer()]
        )
        return make_pipeline(*words, classifier)
    columns = dict(X.items()) if isinstance(X, pd.DataFrame) else {}
    texts = [
        name for name, values in columns.items() if is_free_text(values) and not values.hasnans
    ]
    if not texts:
        return None
    numbers = [name for name, values in columns.items() if values.dtype.kind in "iuf"]
    others = [name for name in columns if name not in texts and not is_quantity(columns[name])]
    encoder = make_column_transformer(
        *((TfidfVectorizer(), name) for name in texts),
        (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), others),
    )
    return make_pipeline(encoder, classifier)
